// Building blocks. Strings become text nodes, so no name is ever parsed as markup.

const page = JSON.parse(document.getElementById("data").textContent);
const PALETTE = ["#1c7ed6", "#e8590c", "#2f9e44", "#d6336c", "#7950f2", "#a9743b", "#15aabf", "#e0a800", "#868e96", "#94c52b"];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(2)) if (child != null) node.append(child);
  return node;
}

function html(tag, attributes = {}, ...children) {
  return fill(document.createElement(tag), attributes, children);
}

function svg(tag, attributes = {}, ...children) {
  return fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
}

function canvas(width, height, description) {
  return svg("svg", { width, height, viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": description });
}

function scale(low, high, from, to) {
  const place = (value) => from + ((value - low) / (high - low || 1)) * (to - from);
  return Object.assign(place, { low, high, from, to });
}

// Round values along a scale, at least `least` apart.
function ticks({ low, high }, count, least = 0) {
  const rough = Math.max(Math.abs(high - low) / count, least) || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough * 0.999);
  const first = Math.ceil(Math.min(low, high) / step - 1e-9);
  const last = Math.floor(Math.max(low, high) / step + 1e-9);
  return Array.from({ length: last - first + 1 }, (_, index) => +((first + index) * step).toPrecision(10));
}

function xAxis(x, top, bottom, label, values = ticks(x, 6), text = String) {
  const marks = values.map((value) => [
    svg("line", { class: "grid", x1: x(value), x2: x(value), y1: top, y2: bottom }),
    svg("text", { x: x(value), y: bottom + 16, "text-anchor": "middle" }, text(value)),
  ]);
  return svg("g", {}, marks, svg("text", { x: (x.from + x.to) / 2, y: bottom + 34, "text-anchor": "middle" }, label));
}

function yAxis(y, left, right, label, values = ticks(y, 5)) {
  const marks = values.map((value) => [
    svg("line", { class: "grid", x1: left, x2: right, y1: y(value), y2: y(value) }),
    svg("text", { x: left - 6, y: y(value) + 4, "text-anchor": "end" }, value),
  ]);
  const transform = `translate(${left - 36} ${(y.from + y.to) / 2}) rotate(-90)`;
  return svg("g", {}, marks, svg("text", { transform, "text-anchor": "middle" }, label));
}

// A name, shortened to fit, with all of it as the tooltip.
function nameLabel(name, x, y, anchor = "end") {
  const letters = [...name];
  const shown = letters.length > 26 ? `${letters.slice(0, 25).join("")}…` : name;
  return svg("g", {}, svg("title", {}, name), svg("text", { class: "name", x, y, "text-anchor": anchor }, shown));
}

function grid(headings, rows) {
  const head = html("thead", {}, html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading))));
  const body = rows.map(([name, ...cells]) => html("tr", {}, html("th", { scope: "row" }, name), cells));
  return html("div", { class: "rows" }, html("table", {}, head, html("tbody", {}, body)));
}

function textGrid(columns, rows) {
  return grid(columns, rows.map(([name, ...cells]) => [name, ...cells.map((cell) => html("td", {}, cell))]));
}

function picker(id, names, selected = 0) {
  const select = html("select", { id }, names.map((name) => html("option", {}, name)));
  select.selectedIndex = selected;
  return select;
}

function labelled(text, control) {
  return html("label", {}, text, control);
}

function legendEntry(colour, name) {
  return html("span", {}, html("i", { style: `background: ${colour}` }), name);
}

// A figure that is drawn now, and again whenever one of the controls changes.
function redrawn(controls, draw) {
  const holder = html("div", {}, draw());
  for (const control of controls) control.addEventListener("change", () => holder.replaceChildren(draw()));
  return holder;
}
