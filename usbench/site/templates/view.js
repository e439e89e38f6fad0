// The address holds the whole view, as #TASK&split=lite&metric=ssim. Whatever it leaves out, or gets wrong, is the default.
const tasks = [...new Set(data.boards.map(board => board.task))];

function readAddress() {
  const pairs = [...new URLSearchParams(location.hash.slice(1))];
  return {...Object.fromEntries(pairs.slice(1)), task: pairs[0]?.[0]};
}

function addressWith(changes) {
  const {task, ...rest} = {...readAddress(), task: view.board.task, ...changes};
  const query = String(new URLSearchParams(Object.entries(rest).filter(([, value]) => value)));
  return `#${encodeURIComponent(task)}${query && "&"}${query}`;
}

function go(changes) {
  history.pushState(null, "", addressWith(changes));
  draw();
}

const named = (items, name, fallback = items[0]) => items.find(item => item.name === name) ?? fallback;

function currentView() {
  const asked = readAddress();
  const task = tasks.includes(asked.task) ? asked.task : tasks[0];
  const boards = data.boards.filter(board => board.task === task);
  const board = named(boards, asked.split, boards.find(each => each.entries.length) ?? boards[0]);
  const metric = named(board.metrics, asked.metric);
  const subset = named(board.subsets, asked.subset);
  const verified = Boolean(asked.verified);
  const {standings, own} = subset.tables[metric.name];
  const cell = values => values && {mean: values[0], text: values[1], half: values[2], rank: values[verified ? 4 : 3]};
  const rows = standings
    .map(([entry, cells]) => ({...board.entries[entry], cells: cells.map(cell)}))
    .filter(row => row.verified || !verified);
  const a = named(rows, asked.a);
  const b = named(rows, asked.b, rows.find(row => row !== a));
  return {asked, boards, board, metric, subset, verified, rows, own, a, b};
}

const metricLabel = metric => metric.name + (metric.unit ? ` (${metric.unit})` : "");
