function drawViewer() {
  offer($("sample"), data.gallery.map(sample => sample.label));
  const {views} = data.gallery[$("sample").selectedIndex];
  const names = views.map(view => view.name);
  const shown = [["left", names[0]], ["right", names[1]]].map(([side, fallback]) => {
    const view = views[names.indexOf(offer($(side), names, fallback))];
    Object.assign($(`${side}-picture`), {src: view.picture, alt: view.name});
    return view;
  });
  const drawn = [...new Set([...shown, views.at(-1)])];
  $("curves").replaceChildren(...Object.keys(views[0].curves).flatMap(key => {
    const [title, xLabel] = key.split("|");
    const series = drawn.map((view, index) => ({name: view.name, colour: COLOURS[index], points: view.curves[key]}));
    return plot({title, xLabel, yLabel: "dB re the target's peak", series, dots: false});
  }));
}

$("viewer").hidden = !data.gallery.length;
if (data.gallery.length) {
  for (const id of ["sample", "left", "right"]) $(id).onchange = drawViewer;
  $("slider").oninput = () => $("slider").parentElement.style.setProperty("--at", `${$("slider").value}%`);
  drawViewer();
}
