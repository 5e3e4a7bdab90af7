// Building elements. Strings become text nodes, never markup.

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child || child === 0) node.append(child);
  return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const COLOURS = 6;
const DASHES = ["none", "7 4", "1 4", "10 4 1 4"];

// A run looks the same everywhere. Once the colours are used up, dashes tell runs apart.
const runStyle = (run) => ({
  class: `run colour-${run % COLOURS}`,
  "stroke-dasharray": DASHES[Math.floor(run / COLOURS) % DASHES.length],
});

const swatch = (run) =>
  svg("svg", { class: "swatch", width: 22, height: 10, "aria-hidden": true },
    svg("g", runStyle(run), svg("path", { class: "line", d: "M2 5H20" })));
