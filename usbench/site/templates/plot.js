const COLOURS = ["#0b7bd6", "#e8710a", "#1a9e5c", "#d1365a", "#8a5cd6", "#a3762b", "#d655b5", "#13a3b0",
  "#8a9a12", "#7a8796"];

function axis(values, from, to, log) {
  const forward = log ? Math.log10 : value => value;
  let low = Math.min(...values.map(forward)), high = Math.max(...values.map(forward));
  const margin = (high - low) * 0.05 || 0.5;
  low -= margin;
  high += margin;
  const ticks = [];
  if (log) {
    for (let power = Math.floor(low); power <= high; power++)
      for (const digit of high - low > 2.5 ? [1] : [1, 2, 5]) ticks.push(digit * 10 ** power);
  } else {
    const unit = 10 ** Math.floor(Math.log10((high - low) / 6));
    const step = unit * [1, 2, 5, 10].find(factor => (high - low) / (unit * factor) <= 7);
    for (let n = 0; n < 8; n++) ticks.push((Math.ceil(low / step) + n) * step);
  }
  return {
    at: value => from + (forward(value) - low) / (high - low) * (to - from),
    ticks: ticks.filter(tick => forward(tick) >= low && forward(tick) <= high),
  };
}

const tickLabel = value =>
  value.toLocaleString("en", {notation: "compact", maximumSignificantDigits: 4}).replace(/^-0$/, "0");

// Each series is {name, colour, points: [[x, y], ...]}. Gives no figure if there are no points.
function plot({title, xLabel, yLabel, series, logX = false, dots = true}) {
  series = series.filter(each => each.points.length);
  if (!series.length) return [];
  const points = series.flatMap(each => each.points);
  const x = axis(points.map(point => point[0]), 48, 392, logX);
  const y = axis(points.map(point => point[1]), 222, 8, false);
  const drawing = svg("svg", {viewBox: "0 0 400 262", role: "img", "aria-label": title},
    ...x.ticks.flatMap(tick => [
      svg("line", {class: "grid", x1: x.at(tick), x2: x.at(tick), y1: 8, y2: 222}),
      svg("text", {x: x.at(tick), y: 238, "text-anchor": "middle"}, tickLabel(tick))]),
    ...y.ticks.flatMap(tick => [
      svg("line", {class: "grid", x1: 48, x2: 392, y1: y.at(tick), y2: y.at(tick)}),
      svg("text", {x: 43, y: y.at(tick) + 4, "text-anchor": "end"}, tickLabel(tick))]),
    svg("text", {x: 220, y: 257, "text-anchor": "middle"}, xLabel),
    svg("text", {transform: "translate(11 115) rotate(-90)", "text-anchor": "middle"}, yLabel),
    ...series.map(({name, colour, points}) => svg("g", {fill: colour}, svg("title", {}, name),
      svg("polyline", {fill: "none", stroke: colour, "stroke-width": 2,
        points: points.map(([a, b]) => `${x.at(a)},${y.at(b)}`).join(" ")}),
      ...(dots ? points : []).map(([a, b]) =>
        svg("circle", {cx: x.at(a), cy: y.at(b), r: points.length > 1 ? 3 : 5})))));
  const key = series.map(({name, colour}) => html("span", {}, html("i", {style: `background:${colour}`}), name));
  return [html("figure", {}, html("figcaption", {}, title), drawing, html("div", {class: "key"}, ...key))];
}
