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

// Keeps the current choice if it is still offered.
function offer(select, values, fallback = values[0], label = value => value) {
  const chosen = select.options.length && values.includes(select.value) ? select.value : fallback;
  select.replaceChildren(...values.map(value => html("option", {value}, label(value))));
  return select.value = chosen;
}
