function drawViewer() {
  const {asked, board} = view, {samples, credit} = data.tasks[board.task];
  $("credit").textContent = credit;
  $("pictured").hidden = !samples.length;
  if (!samples.length) {
    const others = tasks.filter(task => data.tasks[task].samples.length);
    if (others.length) $("credit").append(" These tasks have pictures:", ...others.flatMap(task =>
      [" ", html("button", {class: "link", onclick: () => goToTask(task)}, task)]));
    return;
  }
  const {name, views} = named(samples, asked.sample);
  offer("sample", samples.map(sample => sample.name), name);
  const halves = {left: named(views, asked.left), right: named(views, asked.right, views[1])};
  for (const [side, half] of Object.entries(halves)) {
    offer(side, views.map(each => each.name), half.name);
    Object.assign($(`${side}-picture`), {src: half.picture, alt: half.name});
    $(`${side}-name`).textContent = half.name;
  }
  const drawn = [...new Set([...Object.values(halves), views.at(-1)])];
  drawPlots($("curves"), views[0].curves.map(({title, axis}, index) => ({
    title, xLabel: axis, yLabel: "dB from the target's peak", markers: false,
    series: drawn.map(each => ({name: each.name, points: each.curves[index].points})),
  })));
}

function placeDivider(percent) {
  $("at").value = percent;
  $("pictures").style.setProperty("--at", `${$("at").value}%`);
}

function dragDivider(event) {
  const {left, width} = $("pictures").getBoundingClientRect();
  placeDivider(100 * (event.clientX - left) / width);
}

// A drag is no step for Back to retrace.
const keepDivider = () => history.replaceState(null, "", addressWith({at: $("at").value}));

Object.assign($("pictures"), {
  onpointerdown(event) {
    $("pictures").setPointerCapture(event.pointerId);
    if (event.pointerType === "mouse") dragDivider(event);
  },
  onpointermove: event => $("pictures").hasPointerCapture(event.pointerId) && dragDivider(event),
  onpointerup(event) {
    dragDivider(event);
    keepDivider();
  },
});
$("at").oninput = () => placeDivider($("at").value);
$("at").onchange = keepDivider;
