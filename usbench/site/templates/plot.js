const COLOURS = ["#0b7bd6", "#e8710a", "#1a9e5c", "#d1365a", "#8a5cd6", "#a3762b", "#d655b5", "#13a3b0",
  "#8a9a12", "#7a8796"];
const MARKERS = ["M-4 0a4 4 0 1 0 8 0a4 4 0 1 0-8 0", "M-3.5-3.5h7v7h-7z", "M0-5l5 8.5h-10z", "M0-5l5 5-5 5-5-5z",
  "M0 5l5-8.5h-10z", "M-1.5-5h3v3.5h3.5v3h-3.5v3.5h-3v-3.5h-3.5v-3h3.5z", "M-3.5-5l8.5 5-8.5 5z"];
const LABEL_HEIGHT = 20, LONGEST_LABEL = 17;

// A name has one look on the whole site. The two lists' lengths share no factor, which makes seventy looks.
const lookNumbers = new Map([...new Set(data.boards.flatMap(board => board.entries.map(entry => entry.name)))]
  .map((name, number) => [name, number]));

function lookOf(name) {
  const number = lookNumbers.get(name);
  return number == null ? {colour: "currentColor", dashes: name === "target" ? "1 4" : "6 3"}
    : {colour: COLOURS[number % COLOURS.length], marker: MARKERS[number % MARKERS.length]};
}

const tickLabel = value => value.toLocaleString("en",
  {notation: Math.abs(value) < 1e4 ? "standard" : "compact", maximumSignificantDigits: 6}).replace(/^-0$/, "0");

// Gives `at`, from a value to a place between `from` and `to`, and the `ticks`. `given` ticks are evenly spaced.
function axis(values, from, to, {log = false, given = null} = {}) {
  const forward = given ? value => given.indexOf(value) : log ? Math.log10 : value => value;
  let low = Math.min(...(given ?? values).map(forward)), high = Math.max(...(given ?? values).map(forward));
  const margin = (high - low) * 0.05 || 0.5;
  low -= margin;
  high += margin;
  const ticks = given ?? (log ? logTicks(low, high) : linearTicks(low, high));
  return {
    at: value => from + (forward(value) - low) / (high - low) * (to - from),
    ticks: ticks.filter(tick => forward(tick) >= low && forward(tick) <= high),
  };
}

function logTicks(low, high) {
  if (high - low < 0.8) return linearTicks(10 ** low, 10 ** high, 4).filter(tick => tick > 0);
  const ticks = [];
  for (let power = Math.floor(low); power <= high; power++)
    for (const digit of high - low > 2 ? [1] : [1, 2, 5]) ticks.push(digit * 10 ** power);
  return ticks;
}

function linearTicks(low, high, most = 7) {
  const unit = 10 ** Math.floor(Math.log10((high - low) / most));
  const step = unit * [1, 2, 5, 10, 20].find(factor => (high - low) / (unit * factor) <= most);
  return Array.from({length: most + 1}, (_, n) => (Math.ceil(low / step) + n) * step);
}

// Heights for labels that would like to be at `wanted`, moved apart and kept above `bottom`.
function spread(wanted, bottom) {
  const order = wanted.map((_, index) => index).sort((a, b) => wanted[a] - wanted[b]), heights = [...wanted];
  let limit = -Infinity;
  for (const index of order) limit = (heights[index] = Math.max(heights[index], limit)) + LABEL_HEIGHT;
  limit = bottom;
  for (const index of order.reverse()) limit = (heights[index] = Math.min(heights[index], limit)) - LABEL_HEIGHT;
  return heights;
}

function drawSeries({name, points}, id, markers, label) {
  const {colour, marker, dashes} = lookOf(name), {single} = view.asked, [endX, endY] = points.at(-1);
  const toggle = () => go({single: single === name ? null : name});
  const mark = (x, y) => marker ? [svg("path", {d: marker, fill: colour, transform: `translate(${x} ${y})`})] : [];
  const path = points.join(" ");
  return svg("g", {id, class: "series", role: "button", tabindex: 0, "aria-label": name, "aria-pressed": single === name,
      onclick: toggle, onkeydown(event) {
        if (event.key !== "Enter" && event.key !== " ") return;
        event.preventDefault();
        toggle();
      }},
    svg("title", {}, name),
    svg("polyline", {class: "reach", points: `${path} ${endX},${endY}`}),
    svg("polyline", {class: "leader", stroke: colour, points: `${endX},${endY} ${label.x - 16},${endY} ${label.x - 4},${label.y}`}),
    svg("polyline", {fill: "none", stroke: colour, "stroke-width": 2, "stroke-dasharray": dashes, "stroke-linecap": "round", points: path}),
    ...(markers ? points.flatMap(point => mark(...point)) : []),
    svg("rect", {x: label.x - 6, y: label.y - LABEL_HEIGHT / 2, width: label.width, height: LABEL_HEIGHT, fill: "transparent"}),
    ...mark(label.x, label.y),
    svg("text", {class: "label", x: label.x + 9, y: label.y + 4},
      name.length > LONGEST_LABEL ? `${name.slice(0, 8)}…${name.slice(9 - LONGEST_LABEL)}` : name));
}

// Each series is {name, points: [[x, y], ...]}. It is drawn at its size on the page, so that type stays legible.
function drawPlot(figure, {title, xLabel, yLabel, series, xAxis, markers = true}) {
  const width = Math.max(figure.clientWidth, 280), narrow = width < 420;
  const labelWidth = 22 + (narrow ? 5.6 : 6.6) * Math.min(LONGEST_LABEL, Math.max(...series.map(each => each.name.length)));
  const top = 10, bottom = Math.max(240, LABEL_HEIGHT * series.length + top);
  const points = series.flatMap(each => each.points);
  const y = axis([0, ...points.map(point => point[1])], bottom, top);
  const left = 10 + 6.6 * Math.max(...y.ticks.map(tick => tickLabel(tick).length)), right = width - labelWidth - 12;
  const x = axis(points.map(point => point[0]), left, right, xAxis);
  const placed = series.map(({name, points}) => ({name, points: points.map(([a, b]) => [x.at(a), y.at(b)])}));
  const heights = spread(placed.map(each => each.points.at(-1)[1]), bottom);
  const crowded = (right - left) / x.ticks.length < 7 * Math.max(...x.ticks.map(tick => tickLabel(tick).length));
  const singled = series.some(each => each.name === view.asked.single);
  figure.replaceChildren(html("figcaption", {}, title, html("small", {}, yLabel)),
    svg("svg", {width, height: bottom + 50, role: "group", "aria-label": title, class: `${singled ? "singled" : ""} ${narrow ? "narrow" : ""}`},
      ...x.ticks.flatMap((tick, index) => [
        svg("line", {class: "grid", x1: x.at(tick), x2: x.at(tick), y1: top, y2: bottom + (crowded && index % 2 ? 16 : 4)}),
        svg("text", {class: "tick", x: x.at(tick), y: bottom + (crowded && index % 2 ? 28 : 16), "text-anchor": "middle"}, tickLabel(tick))]),
      ...y.ticks.flatMap(tick => [
        svg("line", {class: "grid", x1: left, x2: right, y1: y.at(tick), y2: y.at(tick)}),
        svg("text", {x: left - 5, y: y.at(tick) + 4, "text-anchor": "end"}, tickLabel(tick))]),
      svg("rect", {class: "frame", x: left, y: top, width: right - left, height: bottom - top}),
      svg("text", {x: left, y: bottom + (crowded ? 45 : 34)}, xLabel),
      ...placed.map((each, index) => drawSeries(each, `${title}: ${each.name}`, markers,
        {x: right + 18, y: heights[index], width: labelWidth}))));
}

// Plots with no points are left out. All figures are laid out first, since each takes its share of the width.
function drawPlots(container, plots) {
  const filled = plots
    .map(plot => ({...plot, series: plot.series
      .map(({name, points}) => ({name, points: points.filter(point => point.every(Number.isFinite))}))
      .filter(each => each.points.length)}))
    .filter(plot => plot.series.length);
  if (container.children.length !== filled.length) container.replaceChildren(...filled.map(() => html("figure", {})));
  filled.forEach((plot, index) => drawPlot(container.children[index], plot));
}
