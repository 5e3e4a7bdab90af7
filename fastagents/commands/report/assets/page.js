// The page's sections and controls.

const content = JSON.parse(document.getElementById("content").textContent);
const { runs } = content;
const view = { axis: "step", smoothing: 0, hidden: new Set() };
const charts = [];
const SHARES = ["players", "collection", "learning", "network", "cpu limit"];

const redraw = () => charts.forEach((chart) => chart.draw());
const runName = (run) => html("span", { class: "run-name" }, swatch(run), html("bdi", {}, runs[run].label));
const percent = (share) => `${Math.round(100 * share)}%`;

function table(kind, headings, rows) {
  const head = html("tr", {}, headings.map((heading) => html("th", { scope: "col" }, heading)));
  return html("div", { class: "card scrolls" },
    html("table", { class: kind }, html("thead", {}, head), html("tbody", {}, rows)));
}

function control(element, change) {
  element.addEventListener("input", () => {
    change(element);
    redraw();
  });
  return element;
}

function header() {
  const toggle = (run) => control(html("input", { type: "checkbox", checked: "" }),
    ({ checked }) => (checked ? view.hidden.delete(run) : view.hidden.add(run)));
  const axis = control(
    html("select", {}, Object.entries(AXIS_NAMES).map(([value, name]) => html("option", { value }, name))),
    ({ value }) => (view.axis = value));
  const smoothing = control(html("input", { type: "range", min: 0, max: 0.98, step: 0.02, value: 0 }),
    ({ value }) => (view.smoothing = Number(value)));
  // A browser that restored the controls on a reload would put them at odds with the view.
  return html("form", { class: "header", autocomplete: "off" },
    html("h1", {}, "Training report"),
    html("div", { class: "legend" },
      runs.length > 1 ? runs.map((_, run) => html("label", {}, toggle(run), runName(run))) : runName(0)),
    html("div", { class: "controls" },
      html("label", {}, "Smoothing", smoothing), html("label", {}, "Small plots by", axis)));
}

function notes() {
  const items = runs.flatMap((run) => run.notes.map((note) => html("li", {}, html("b", {}, run.label), ": ", note)));
  return items.length > 0 && html("ul", { class: "card notes" }, items);
}

function badges(row) {
  const count = row.resumes.length;
  return [
    count > 0 && html("span", { class: "badge" }, count > 1 ? `resumed ${count} times` : "resumed"),
    !runs[row.run].finished && html("span", { class: "badge", title: "Still training, or killed" }, "unfinished"),
  ];
}

function summary({ rows, scores }) {
  const base = rows.length > 1 && rows[0].speed;
  const finals = scores.map(({ title }) => `Final ${title === "ELO" ? title : title.toLowerCase()}`);
  const headings = ["Run", "Trainer", "Steps", "Time", "Steps a second", base && "Relative speed", ...finals];
  return table("summary", headings.filter(Boolean), rows.map((row) => html("tr", {},
    html("th", { scope: "row" }, runName(row.run), badges(row)),
    [
      runs[row.run].trainer,
      whole(row.steps),
      duration(row.seconds),
      row.speed >= 100 ? whole(row.speed) : figure(row.speed),
      base && (row.speed ? ratio(row.speed / base) : DASH),
      ...row.finals.map(figure),
    ].filter(Boolean).map((cell) => html("td", {}, cell)))));
}

function behaviorSection(behavior) {
  const chart = (plot, axis) => {
    charts.push(new Chart(plot, behavior.rows, runs, view, axis));
    return charts.at(-1).element;
  };
  const large = behavior.scores.map((plot) => [chart(plot, "step"), chart(plot, "seconds")]);
  const small = (plots) => plots.length > 0 && html("div", { class: "plots" }, plots.map((plot) => chart(plot)));
  return html("section", {},
    html("h2", {}, behavior.name),
    summary(behavior),
    large.length > 0
      ? html("div", { class: "plots large" }, large)
      : html("p", { class: "muted" }, "No episode has ended, so there is no reward to plot."),
    small(behavior.main),
    behavior.more.length > 0 &&
      html("details", {}, html("summary", {}, `Other statistics (${behavior.more.length})`), small(behavior.more)));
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

function bottleneckCard({ bottleneck, finished }, run) {
  const missing = finished ? "This run has no record of it." : "This is recorded when a run ends.";
  return html("div", { class: "card bottleneck" },
    html("h3", {}, runName(run)),
    bottleneck
      ? [
        shareBar(bottleneck.shares),
        bottleneck.advice && html("p", {}, bottleneck.advice),
        bottleneck.facts.length > 0 && factLine(bottleneck.facts),
        bottleneck.nodes.map(({ name, lost, facts }) => factLine(facts, `${name}${lost ? " (lost)" : ""}: `)),
      ]
      : html("p", { class: "muted" }, missing));
}

function settingsTable(rows) {
  const heading = (group) => html("tr", { class: "group" }, html("th", { colspan: runs.length + 1 }, group));
  return table("settings", ["Setting", ...runs.map((_, run) => runName(run))], rows.map((row, index) => [
    row.group !== rows[index - 1]?.group && heading(row.group),
    html("tr", {}, html("th", { scope: "row" }, row.name), row.values.map((value) => html("td", {}, value ?? DASH))),
  ]));
}

function settingsSection() {
  const { settings } = content;
  const compared = settings.some(({ values }) => values.filter((value) => value !== null).length > 1);
  const differing = settings.filter((row) => row.differs);
  return settings.length > 0 && html("section", {},
    html("h2", {}, compared ? "Settings that differ" : "Settings"),
    compared && (differing.length ? settingsTable(differing) : html("p", { class: "muted" }, "None.")),
    html("details", {}, html("summary", {}, "All settings"), settingsTable(settings)));
}

document.title = `${runs.map((run) => run.label).join(", ")} ${DASH} training report`;
document.body.append(html("main", {},
  header(),
  notes(),
  content.behaviors.map(behaviorSection),
  html("section", {},
    html("h2", {}, "Where the time went"), html("div", { class: "bottlenecks" }, runs.map(bottleneckCard))),
  settingsSection(),
  html("footer", { class: "muted" },
    `${content.made}. Time leaves out the pause before a resume (\u25b2). A \u00d7 on a plot marks NaN or infinity.`)));
redraw();
