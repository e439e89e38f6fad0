const tasks = [...new Set(data.boards.map(board => board.task))];
const requested = location.hash.slice(1);
let task = tasks.includes(requested) ? requested : tasks[0];
let sorting = null;

const metricLabel = metric => metric.name + (metric.unit ? ` (${metric.unit})` : "");

function columnsOf(board, metricIndex) {
  const {decimals} = board.metrics[metricIndex];
  const text = (title, value, shown = value, kind = () => "") =>
    ({title, value, text: true, cell: row => html("td", {class: `text ${kind(row)}`}, shown(row))});
  const score = column => ({
    title: column,
    descending: true,
    value: row => row.scores[column]?.[metricIndex][0],
    cell(row) {
      if (!row.scores[column]) return html("td", {}, "–");
      const [mean, half] = row.scores[column][metricIndex];
      const rank = metricIndex === 0 && row.ranks[column];
      const detail = [half != null && `±${half.toFixed(decimals)}`, rank && `(${rank})`];
      return html("td", {class: rank === 1 ? "best" : null}, mean.toFixed(decimals),
        html("small", {}, detail.filter(Boolean).join(" ")));
    },
  });
  const [overall, ...others] = board.columns.map(score);
  return [
    {title: "rank", value: row => row.ranks.overall, cell: row => html("td", {}, row.ranks.overall ?? "–")},
    text("method", row => row.name, undefined, () => "name"),
    overall,
    text("tier", row => row.tier, undefined, row => row.tier),
    text("size", row => row.parameters, row => row.size),
    ...others,
    text(`time at ${board.timedCondition}`, row => row.seconds, row => row.time),
    text("training", row => row.hours, row => row.training),
  ];
}

function drawTable(rows, columns) {
  const column = columns.find(each => each.title === sorting?.title);
  if (column) {
    // Entries with no value go last, whichever way the column is sorted.
    rows = [...rows].sort((first, second) => {
      const a = column.value(first), b = column.value(second);
      if (a == null || b == null) return (a == null) - (b == null);
      return (typeof a === "string" ? a.localeCompare(b) : a - b) * (sorting.descending ? -1 : 1);
    });
  }
  const heading = each => html("th",
    {class: each.text ? "text" : null, scope: "col",
      "aria-sort": each === column ? (sorting.descending ? "descending" : "ascending") : null},
    html("button", {onclick() {
      sorting = {title: each.title, descending: each === column ? !sorting.descending : !!each.descending};
      drawTable(rows, columns);
    }}, each.title));
  $("board").replaceChildren(
    html("thead", {}, html("tr", {}, ...columns.map(heading))),
    html("tbody", {}, ...rows.map(row => html("tr", {}, ...columns.map(each => each.cell(row))))));
}

function drawPlots(board, rows, metricIndex) {
  const mean = (row, column) => row?.scores[column]?.[metricIndex][0];
  const reference = rows.find(row => row.name === board.reference);
  const label = metricLabel(board.metrics[metricIndex]);
  const series = points => rows.slice(0, COLOURS.length).map((row, index) =>
    ({name: row.name, colour: COLOURS[index], points: points(row).filter(p => p.every(Number.isFinite))}));
  const cost = (title, xLabel, value) => plot({
    title, xLabel, yLabel: `${label} at ${board.timedCondition}`, logX: true,
    series: series(row => value(row) > 0 ? [[value(row), mean(row, board.timedCondition)]] : []),
  });
  const sweep = board.sweep[0]?.axis;
  $("plots").replaceChildren(
    ...plot({
      title: `Gain over ${board.reference}`, xLabel: sweep, yLabel: label, logX: sweep === "scale",
      series: series(row => board.sweep.map(({x, column}) => [x, mean(row, column) - mean(reference, column)])),
    }),
    ...cost("Quality against time", "seconds, each on its own hardware", row => row.seconds),
    ...cost("Quality against size", "parameters", row => row.parameters));
}

function drawUnranked(board) {
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell, i) => html(tag, {class: i ? null : "text"}, cell)));
  $("reported").replaceChildren(...board.reported.flatMap(table => [
    html("h3", {}, table.title),
    html("div", {class: "scroll"}, html("table", {}, line("th", table.header), ...table.rows.map(row => line("td", row)))),
  ]));
  $("apart").replaceChildren(...(board.apart.length ? [html("h3", {}, "Not ranked")] : []),
    ...board.apart.map(reason => html("p", {class: "note"}, reason)));
}

function drawBoard() {
  $("tasks").replaceChildren(...tasks.map(name => html("button", {"aria-pressed": name === task, onclick() {
    location.hash = task = name;
    // Another task is ranked by another metric.
    $("metric").replaceChildren();
    drawBoard();
  }}, name)));
  const boards = data.boards.filter(board => board.task === task);
  const split = offer($("split"), boards.map(board => board.split));
  const board = boards.find(each => each.split === split);
  offer($("metric"), board.metrics.map(metricLabel));
  const metricIndex = $("metric").selectedIndex;
  const subset = offer($("subset"), Object.keys(board.standings), "", name => name || "all");
  $("subset-label").hidden = !board.subsetName;
  $("subset-name").textContent = board.subsetName;
  $("summary").textContent = board.summary;
  const rows = board.standings[subset].map(standing => ({...board.entries[standing.entry], ...standing}));
  const metric = board.metrics[metricIndex];
  $("legend").textContent = `${metric.name}: ${metric.description}. The split has ${board.targets} targets, and is ` +
    `ranked by ${board.metrics[0].name}.` + (rows.length > COLOURS.length ? ` Plots show the best ${COLOURS.length}.` : "");
  drawTable(rows, columnsOf(board, metricIndex));
  drawPlots(board, rows, metricIndex);
  drawUnranked(board);
}

for (const id of ["split", "metric", "subset"]) $(id).onchange = drawBoard;
drawBoard();
