// Each kind of block in blocks.py has a function here, which returns its elements, or nothing if it is empty.

const SHARES = ["players", "collection", "learning", "network", "cpu limit"];
const FORMATS = {
  text: String,
  number: figure,
  count: whole,
  speed: (value) => (value >= 100 ? whole(value) : figure(value)),
  duration,
  percent,
};
let charts = [];

const paragraph = (text) => text && html("p", { class: "muted" }, text);
const small = (text) => text && html("small", {}, text);
const columnHeading = (column) => [isOwned(column) ? runName(column) : column.heading, small(column.note)];
const alignment = (column) => (column.format === "text" ? {} : { class: "numeric" });

function cellContent(cell, column, topCell) {
  const relative = (value) => (topCell.value ? ratio(value / topCell.value) : DASH);
  const format = (value) => (typeof value === "number" ? (FORMATS[column.format] ?? relative)(value) : value ?? DASH);
  return [
    html("span", { class: "value" }, format(cell.value)),
    small(cell.range?.map(format).join(" to ")),
    small(cell.note),
  ];
}

function tableBlock(table) {
  const shown = [...table.columns.keys()].filter((index) => isListed(table.columns[index]));
  const differs = ({ cells }) =>
    new Set(shown.slice(1).map((index) => cells[index].value).filter((value) => value !== null)).size > 1;
  const rows = table.rows.filter((row) => isListed(row) && (!table.only_differences || differs(row)));
  if (!rows.length) return paragraph(table.if_empty);
  const cell = (row, index) => cellContent(row.cells[index], table.columns[index], rows[0].cells[index]);
  const head = shown.map((index) => table.columns[index])
    .map((column) => html("th", { scope: "col", ...alignment(column) }, columnHeading(column)));
  const body = rows.map((row, place) => [
    row.heading && row.heading !== rows[place - 1]?.heading &&
      html("tr", { class: "heading" }, html("th", { colspan: shown.length }, row.heading)),
    html("tr", { class: isGroup(row) ? "mean" : isMember(row) && rows.some(isGroup) ? "member" : "" },
      html("th", { scope: "row" },
        isOwned(row) ? runName(row) : cell(row, 0), row.badges.map((text) => html("span", { class: "badge" }, text))),
      shown.slice(1).map((index) => html("td", alignment(table.columns[index]),
        html("span", { class: "cell-label" }, columnHeading(table.columns[index])), cell(row, index)))),
  ]);
  return html("div", { class: "card" },
    html("table", {}, html("thead", {}, html("tr", {}, head)), html("tbody", {}, body)));
}

function findingsBlock(findings) {
  const items = findings.items.filter(isListed).map((finding) => html("li", {},
    isOwned(finding) && [html("b", {}, labelOf(finding)), ": "], finding.text, paragraph(finding.advice)));
  return items.length ? html("ul", { class: "card findings" }, items) : paragraph(findings.if_empty);
}

function plotsBlock({ plots, large }) {
  const made = plots.filter((plot) => plot.lines.some(isPlotted))
    .flatMap((plot) => (large ? [new Chart(plot, "step"), new Chart(plot, "seconds")] : new Chart(plot)));
  charts.push(...made);
  return made.length > 0 && html("div", { class: large ? "plots large" : "plots" }, made.map((chart) => chart.element));
}

function shareBar(shares) {
  const largest = Math.max(...Object.values(shares));
  const parts = Object.entries(shares).map(([name, share]) =>
    ({ share, kind: `share-${SHARES.indexOf(name)}`, text: `${name} ${percent(share)}` }));
  const segments = parts.filter(({ share }) => share > 0).map(({ share, kind, text }) => {
    const segment = html("span", { class: kind, title: text });
    segment.style.flexGrow = 1000 * share;
    return segment;
  });
  return [
    html("div", { class: "bar", "aria-hidden": true }, segments),
    html("div", { class: "shares" }, parts.map(({ share, kind, text }) =>
      html(share === largest ? "b" : "span", {}, html("i", { class: kind }), text))),
  ];
}

const factLine = (facts, subject) =>
  html("p", { class: "muted" }, subject && html("b", {}, subject), facts.join(" \u00b7 "));

function timeSharesBlock({ cards }) {
  const body = ({ shares, advice, facts, nodes }) => [
    shareBar(shares),
    advice && html("p", {}, advice),
    facts.length > 0 && factLine(facts),
    nodes.map((node) => factLine(node.facts, `${node.name}${node.lost ? " (lost)" : ""}: `)),
  ];
  return html("div", { class: "bottlenecks" }, cards.map((card, run) => isListed({ run }) &&
    html("div", { class: "card bottleneck" },
      html("h3", {}, runName({ run })), typeof card === "string" ? paragraph(card) : body(card))));
}

function detailsBlock(block) {
  const details = html("details", view.opened.has(block) ? { open: "" } : {},
    html("summary", {}, block.summary), block.blocks.map(drawBlock));
  details.addEventListener("toggle", () => {
    if (details.open === view.opened.has(block)) return;
    view.opened[details.open ? "add" : "delete"](block);
    layOut();
  });
  return details;
}

const BLOCKS = {
  text: ({ text }) => paragraph(text),
  table: tableBlock,
  findings: findingsBlock,
  plots: plotsBlock,
  time_shares: timeSharesBlock,
  details: detailsBlock,
};

const drawBlock = (block) => BLOCKS[block.kind](block);

// This fits tables and charts to the width that they have on the page.
function layOut() {
  for (const table of document.querySelectorAll("table")) {
    table.classList.remove("stacked");
    table.classList.toggle("stacked", table.offsetWidth > table.parentElement.clientWidth + 1);
  }
  charts.forEach((chart) => chart.draw());
}
