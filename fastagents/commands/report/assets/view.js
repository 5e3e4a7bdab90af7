// The view holds the reader's choices, and decides which runs are shown and how they look.
// An "owner" is any line, row, column or finding, which may belong to a `run` or to a `group` of seeds.

const content = JSON.parse(document.getElementById("content").textContent);
const view = { axis: "step", smoothing: 0, grouped: content.groups.length > 0, hidden: new Set(), opened: new Set() };

const COLOURS = 6;
const DASHES = ["none", "7 4", "1 4", "10 4 1 4"];

const isGroup = (owner) => Number.isInteger(owner.group);
const isOwned = (owner) => isGroup(owner) || Number.isInteger(owner.run);
const runsOf = (owner) => (isGroup(owner) ? content.groups[owner.group].runs : [owner.run]);
const labelOf = (owner) => (isGroup(owner) ? content.groups[owner.group].label : content.runs[owner.run]);
const groupOf = (run) => (view.grouped ? content.groups.findIndex(({ runs }) => runs.includes(run)) : -1);
const isMember = (owner) => groupOf(owner.run) >= 0;

// Tables list the members of a group too, but plots draw only the group.
const isListed = (owner) => (view.grouped || !isGroup(owner)) && !runsOf(owner).some((run) => view.hidden.has(run));
const isPlotted = (owner) => isListed(owner) && !isMember(owner);

function legendEntries() {
  return content.runs.flatMap((_, run) => {
    const group = groupOf(run);
    if (group < 0) return [{ run }];
    return content.groups[group].runs[0] === run ? [{ group }] : [];
  });
}

// A run looks the same everywhere, and like its group. Once the colours are used up, dashes tell runs apart.
function lineStyle(owner) {
  const [run] = runsOf(owner);
  const place = view.legend.findIndex((entry) => runsOf(entry).includes(run));
  return {
    class: `run colour-${place % COLOURS}`,
    "stroke-dasharray": DASHES[Math.floor(place / COLOURS) % DASHES.length],
  };
}

const swatch = (owner) =>
  svg("svg", { class: "swatch", width: 22, height: 10, "aria-hidden": true },
    svg("g", lineStyle(owner),
      isGroup(owner) && svg("rect", { class: "band", width: 22, height: 10, rx: 2 }),
      svg("path", { class: "line", d: "M2 5H20" })));

const runName = (owner) => html("span", { class: "run-name" }, swatch(owner), html("bdi", {}, labelOf(owner)));
