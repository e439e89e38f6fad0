let view;
const drawnFor = new Map();

const tableKey = ({board, metric, subset, verified}) => [board.task, board.name, metric.name, subset.name, verified];

// Draws a part again only if what it depends on has changed.
function part(drawPart, ...inputs) {
  const key = JSON.stringify(inputs);
  if (drawnFor.get(drawPart) !== key) drawPart();
  drawnFor.set(drawPart, key);
}

const rewindBoard = () => $("board-scroll").scrollTo(0, 0);

function draw() {
  const focused = document.activeElement.id, width = document.body.clientWidth;
  view = currentView();
  const {asked, board} = view, table = tableKey(view), pair = pairKey(view);
  part(drawAbout, board.task, board.name);
  part(drawControls, table, asked.all);
  part(drawBoard, table, asked.all, asked.sort, asked.reversed, asked.open);
  part(rewindBoard, table);
  part(drawPair, pair);
  part(drawGains, pair, asked.over, asked.top, asked.single, width);
  part(drawViewer, board.task, asked.sample, asked.left, asked.right, asked.single, width);
  placeDivider(asked.at ?? 50);
  $(focused)?.focus({preventScroll: true});
}

for (const select of document.querySelectorAll("select")) select.onchange = () => go({[select.id]: select.value});
for (const id of ["verified", "all"]) $(id).onchange = () => go({[id]: $(id).checked ? 1 : null});
// A link names both of a pair, so that it still shows them once other entries lead the board.
for (const id of ["a", "b"]) $(id).onchange = () => go({a: $("a").value, b: $("b").value});
for (const button of document.querySelectorAll("[data-section]")) button.onclick = () => {
  $(button.dataset.section).scrollIntoView();
  $(button.dataset.section).focus({preventScroll: true});
};
onhashchange = onresize = draw;
draw();
