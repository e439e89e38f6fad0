const PLOTTED = ["3", "5", "10", "20"];

function drawGains() {
  const {board, metric, rows, asked, a, b} = view;
  const over = named(rows, asked.over, named(rows, board.reference));
  const top = PLOTTED.includes(asked.top) ? asked.top : "10";
  offer("over", rows.map(row => row.name), over?.name);
  offer("top", PLOTTED, top, count => `the best ${count}, and the pair`);
  const shown = rows.filter((row, place) => place < top || row === a || row === b);
  const sign = metric.better === "lower" ? -1 : 1;
  const gain = (row, index) => sign * (row.cells[index]?.mean - over.cells[index]?.mean);
  const yLabel = `${sign < 0 ? "fall" : "rise"} in ${metricLabel(metric)} from ${over?.name}`;
  const series = points => shown.map(row => ({name: row.name, points: points(row)}));

  const swept = board.columns.map((column, index) => ({...column, index})).filter(column => column.sweep);
  swept.sort((first, second) => first.sweep[1] - second.sweep[1]);
  const axisName = swept[0]?.sweep[0];
  const timed = board.columns.findIndex(column => column.name === board.timedCondition);
  const cost = (title, xLabel, value) => ({
    title: `Gain at ${board.timedCondition} against ${title}`, xLabel, yLabel, xAxis: {log: true},
    series: series(row => value(row) > 0 ? [[value(row), gain(row, timed)]] : []),
  });
  drawPlots($("plots"), [
    {title: `Gain by ${axisName}`, xLabel: axisName, yLabel, xAxis: {given: swept.map(column => column.sweep[1])},
      series: series(row => swept.map(column => [column.sweep[1], gain(row, column.index)]))},
    cost("time", "seconds, each on its own processor", row => row.seconds),
    cost("size", "parameters", row => row.parameters),
  ]);
}
