// The page has a header with the controls, and under it the sections, which are built again when a run is unticked.

const legend = html("div", { class: "legend" });
const sections = html("div");

function control(element, change) {
  element.addEventListener("input", () => change(element));
  return element;
}

const checkbox = (checked, change) =>
  control(html("input", { type: "checkbox", ...(checked && { checked: "" }) }), (box) => change(box.checked));

function tick(entry, checked) {
  runsOf(entry).forEach((run) => view.hidden[checked ? "delete" : "add"](run));
}

function drawLegend() {
  view.legend = legendEntries();
  // A group's mean is over all of its runs, so they are ticked together.
  for (const entry of view.legend) tick(entry, runsOf(entry).some((run) => !view.hidden.has(run)));
  const toggle = (entry) => checkbox(isListed(entry), (checked) => {
    tick(entry, checked);
    drawSections();
  });
  legend.replaceChildren(...view.legend.map((entry) => html("label", {},
    content.runs.length > 1 && toggle(entry),
    runName(entry),
    isGroup(entry) && html("span", { class: "muted" }, `${runsOf(entry).length} seeds`))));
  reserveHeaderRoom();
}

function drawSection({ title, blocks, runs }) {
  if (runs && !runs.some((run) => isListed({ run }))) return null;
  const drawn = blocks.map(drawBlock).filter(Boolean);
  return drawn.length > 0 && html("section", {}, html("h2", {}, title), drawn);
}

function drawSections() {
  charts = [];
  const remark = (text) => html("p", { class: "muted grouping" }, text);
  sections.replaceChildren(...[
    view.hidden.size === content.runs.length && remark("No run is ticked."),
    view.legend.some((entry) => isGroup(entry) && isListed(entry)) && remark(
      "Runs whose settings differ only in the seed are plotted as their mean, with a band from the lowest to the " +
      "highest. If the game changed between them, untick \u201cGroup seeds\u201d."),
    ...content.sections.map(drawSection),
  ].filter(Boolean));
  layOut();
}

function drawHeader() {
  const redrawAfter = (change) => (element) => {
    change(element);
    charts.forEach((chart) => chart.draw());
  };
  const grouping = checkbox(view.grouped, (checked) => {
    view.grouped = checked;
    drawLegend();
    drawSections();
  });
  const axis = control(
    html("select", {}, Object.entries(AXIS_NAMES).map(([value, name]) => html("option", { value }, name))),
    redrawAfter(({ value }) => (view.axis = value)));
  const smoothing = control(html("input", { type: "range", min: 0, max: 0.98, step: 0.02, value: 0 }),
    redrawAfter(({ value }) => (view.smoothing = Number(value))));
  // A browser that restored the controls on a reload would put them at odds with the view.
  return html("form", { class: "header", autocomplete: "off" },
    html("h1", {}, "Training report"),
    legend,
    html("div", { class: "controls" },
      view.grouped && html("label", {}, grouping, "Group seeds"),
      html("label", {}, "Smoothing", smoothing),
      html("label", {}, "Small plots by", axis)));
}

// Whatever the browser scrolls to, such as a focused plot, must come to rest below a header that sticks.
function reserveHeaderRoom() {
  const covered = getComputedStyle(header).position === "sticky" ? header.offsetHeight : 0;
  document.documentElement.style.scrollPaddingTop = `${covered + 8}px`;
}

const header = drawHeader();
const footer = html("footer", { class: "muted" },
  `${content.made}. Time leaves out the pause before a resume (\u25b2). A \u00d7 on a plot marks NaN or infinity.`);
document.title = `${content.runs.join(", ")} ${DASH} training report`;
document.body.append(html("main", {}, header, sections, footer));
drawLegend();
drawSections();
addEventListener("resize", reserveHeaderRoom);
new ResizeObserver(layOut).observe(footer); // the footer's size changes only with the page's width
