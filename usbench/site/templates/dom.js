// Names are users' text. They reach the page only as text nodes, which these helpers make.
const $ = id => document.getElementById(id);

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node[name] = value;
    else if (value != null) node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const note = text => html("p", {class: "note"}, text);
const listed = words => new Intl.ListFormat("en-GB").format(words);

function offer(id, values, chosen, label = value => value) {
  $(id).replaceChildren(...values.map(value => html("option", {value}, label(value))));
  $(id).value = chosen;
}

// The first column names each row.
function plainTable(header, rows) {
  const line = (tag, cells) => html("tr", {}, ...cells.map((cell, i) => html(tag, {class: i ? null : "name"}, cell)));
  return [html("thead", {}, line("th", header)), html("tbody", {}, ...rows.map(row => line("td", row)))];
}
