const BLANK = "–";

function scoreColumn({name, description, unranked}, index) {
  const withInterval = index === 0 || view.asked.all;
  return {
    name, description, index,
    remark: unranked ? "unranked" : "",
    bestFirst: view.metric.better === "lower" ? 1 : -1,
    value: row => row.cells[index]?.mean,
    cell: row => scoreCell(row.cells[index], withInterval, index > 0),
  };
}

function scoreCell(cell, withInterval, withRank) {
  if (!cell) return html("td", {}, BLANK);
  const detail = [withInterval && cell.half && `±${cell.half}`, withRank && cell.rank && `#${cell.rank}`];
  return html("td", {class: cell.rank === 1 ? "best" : null}, cell.text, " ",
    html("small", {}, detail.filter(Boolean).join(" ")));
}

function nameCell(row) {
  const open = view.asked.open === row.name;
  const button = html("button", {id: `entry-${row.index}`, "aria-expanded": open,
    onclick: () => go({open: open ? null : row.name})}, row.name);
  const tick = html("span", {class: "verified", role: "img", "aria-label": "verified", title: "verified"}, "✓");
  return html("td", {class: "name"}, button, ...(row.verified ? [tick] : []));
}

function shownColumns() {
  const {board, asked} = view;
  const plain = (name, value, text) => ({name, value, bestFirst: 1, cell: row => html("td", {}, text(row))});
  const rank = row => row.cells[0]?.rank;
  return [
    {...plain("rank", rank, row => rank(row) ?? BLANK), kind: "rank"},
    {name: "method", kind: "name", bestFirst: 1, value: row => row.name, cell: nameCell},
    ...board.columns.map(scoreColumn).filter(({index}) => asked.all || board.columns[index].main),
    ...(asked.all ? [
      plain("size", row => row.parameters, row => row.size),
      plain("training time", row => row.hours, row => row.trainingTime),
      plain(`time at ${board.timedCondition}`, row => row.seconds, row => row.time),
    ] : []),
  ];
}

// Entries with no value go last, whichever way the column is sorted.
function sorted(rows, column, direction) {
  return [...rows].sort((first, second) => {
    const a = column.value(first), b = column.value(second);
    if (a == null || b == null) return (a == null) - (b == null);
    return (typeof a === "string" ? a.localeCompare(b) : a - b) * direction;
  });
}

function details(row, span) {
  const {board} = view;
  const score = (cell, index) => cell && `${board.columns[index].name}: ${cell.text}${cell.half ? ` ±${cell.half}` : ""}`;
  const facts = {
    Tier: row.verified ? "verified" : "self-reported",
    Parameters: row.size,
    Training: row.training,
    [`Time for one ${board.timedCondition} row`]: row.time,
    [metricLabel(view.metric)]: row.cells.map(score).filter(Boolean).join(" · "),
  };
  const terms = Object.entries(facts).flatMap(([term, fact]) => [html("dt", {}, term), html("dd", {}, fact)]);
  return html("tr", {class: "details"}, html("td", {colspan: span}, html("dl", {}, ...terms)));
}

function drawBoard() {
  const {asked, own} = view, columns = shownColumns();
  const sortedBy = named(columns, asked.sort, null);
  const direction = sortedBy && sortedBy.bestFirst * (asked.reversed ? -1 : 1);
  const rows = sortedBy ? sorted(view.rows, sortedBy, direction) : view.rows;
  const heading = column => html("th",
    {class: column.kind, scope: "col", title: column.description,
      "aria-sort": column === sortedBy ? (direction > 0 ? "ascending" : "descending") : null},
    html("button", {id: `sort-${column.name}`,
      onclick: () => go({sort: column.name, reversed: column === sortedBy && !asked.reversed ? 1 : null})}, column.name),
    html("small", {}, column.remark ?? ""));
  const lines = rows.flatMap(row => [
    html("tr", {}, ...columns.map(column => column.cell(row))),
    ...(asked.open === row.name ? [details(row, columns.length)] : []),
  ]);
  const ownCell = ({kind, index}) => html("td", {class: kind}, kind === "name" ? "the target itself" : own[index] ?? "");
  $("board").replaceChildren(
    html("thead", {}, html("tr", {}, ...columns.map(heading)), ...(own ? [html("tr", {class: "own"}, ...columns.map(ownCell))] : [])),
    html("tbody", {}, ...lines),
    ...(rows.length ? [] : [html("caption", {}, "No entries yet.")]));
  drawGlossary(columns);
}

// What is on show is explained at once, and so is each condition of a mean on show, other than overall.
function drawGlossary(shown) {
  const all = view.board.columns, onShow = all.filter(column => named(shown, column.name, null));
  const members = onShow.slice(1).flatMap(column => column.conditions);
  const atOnce = column => onShow.includes(column) || members.includes(column.name);
  const terms = columns => columns.flatMap(column => [html("dt", {}, column.name), html("dd", {}, column.description)]);
  $("glossary").replaceChildren(...terms(all.filter(atOnce)));
  $("other-columns").replaceChildren(...terms(all.filter(column => !atOnce(column))));
  $("more").hidden = all.every(atOnce);
}

function drawControls() {
  const {board, boards, metric, subset} = view;
  const names = items => items.map(item => item.name);
  $("tasks").replaceChildren(...tasks.map(task => html("button",
    {id: `task-${task}`, "aria-pressed": task === board.task, onclick: () => goToTask(task)}, task)));
  offer("split", names(boards), board.name, name => named(boards, name).label);
  offer("metric", names(board.metrics), metric.name, name => metricLabel(named(board.metrics, name)));
  offer("subset", names(board.subsets), subset.name, name => name || "all");
  $("subset-label").hidden = board.subsets.length < 2;
  $("subset-name").textContent = board.subsetName;
  $("verified").checked = view.verified;
  $("all").checked = Boolean(view.asked.all);
  const direction = metric.better ? `${metric.better} is better, and ranks here are by it`
    : "neither higher nor lower is better, so it ranks nothing";
  $("about-metric").replaceChildren(html("b", {}, metric.name), `: ${metric.description}; ${direction}.`,
    metric.name === board.rankedBy ? "" : ` The benchmark ranks by ${board.rankedBy}.`);
  $("about-split").replaceChildren(html("b", {}, board.label), `: ${board.description} Here ${subset.sample}.`);
}

// Of the present view, only what means the same on every task goes along.
function goToTask(task) {
  const {split, verified, all} = view.asked;
  go({...Object.fromEntries(Object.keys(view.asked).map(key => [key, null])), task, split, verified, all});
}

function drawAbout() {
  const {board} = view, about = data.tasks[board.task];
  document.title = `${board.task} ${board.label} · usbench`;
  $("summary").textContent = `${about.summary}. ${about.purpose}`;
  for (const node of document.querySelectorAll(".task-name")) node.textContent = board.task;
  for (const node of document.querySelectorAll(".split-name")) node.textContent = board.split;
  const list = (title, items) => items.length ? [html("h3", {}, title), html("ul", {}, ...items.map(item => html("li", {}, item)))] : [];
  $("about-task").replaceChildren(html("p", {}, `${about.provenance} Licence: ${about.licence}`),
    ...list("Limits", about.limits), ...list("Papers and data to cite", about.citations));
  $("reported").replaceChildren(...board.reported.flatMap(table => [
    html("h3", {}, table.title),
    html("div", {class: "scroll fitted"}, html("table", {}, ...plainTable(table.header, table.rows))),
  ]));
  $("apart").replaceChildren(...board.apart.map(reason => note(`Not ranked: ${reason}`)));
}
