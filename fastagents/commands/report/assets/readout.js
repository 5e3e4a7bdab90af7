// The read-out lists a chart's values at one position, and always stays within the window.

const READOUT_MARGIN = 4;

// Says what a point is the mean of, or returns nothing for a single summary.
function meanOf(line, index) {
  if (line.runs) {
    const all = runsOf(line).length;
    return `mean of ${line.runs[index] < all ? `${line.runs[index]} of ` : ""}${all} seeds`;
  }
  return line.summaries?.[index] > 1 && `mean of ${whole(line.summaries[index])} summaries`;
}

function readoutRow(line, index, position) {
  const value = line.shown[index];
  const isSmoothed = value !== null && line.shown !== line.value;
  const mean = value !== null && meanOf(line, index);
  const full = [
    line.step && `step ${whole(line.step[index])}`,
    line.seconds && duration(line.seconds[index]),
    isSmoothed && `smoothed from ${figure(line.value[index])}`,
    mean && `${mean} (${figure(line.low[index])} to ${figure(line.high[index])})`,
    value !== null && line.broken.includes(index) && "some NaN or infinite",
  ];
  const brief = [isSmoothed && "smoothed", mean && "mean", line.x.at(-1) < position && "ended earlier"];
  return html("div", {},
    swatch(line),
    html("span", { class: "name" }, labelOf(line)),
    html("b", {}, value === null ? "NaN or infinite" : figure(value)),
    html("small", { class: "muted full" }, full.filter(Boolean).join(", ")),
    html("small", { class: "muted brief" }, brief.filter(Boolean).join(", ")));
}

// Where the window is too low, each line first loses its details, and then the last lines make way for a count.
function fillReadout(readout, points, axis, position) {
  const rows = points.map(([line, index]) => readoutRow(line, index, position));
  const where = axis === "step" ? `step ${whole(position)}` : duration(position);
  readout.replaceChildren(html("p", { class: "muted position" }, `Near ${where}`), ...rows);
  readout.hidden = false;
  readout.classList.remove("compact");
  const isTooHigh = () => readout.offsetHeight > document.documentElement.clientHeight - 2 * READOUT_MARGIN;
  if (isTooHigh()) readout.classList.add("compact");
  const rest = html("p", { class: "muted" });
  while (isTooHigh() && rows.length > 1) {
    rows.pop().remove();
    rest.textContent = `${points.length - rows.length} more: untick some runs to see them.`;
    readout.append(rest);
  }
}

// `plot` is the chart's rectangle in the window, and `pixel` is the cursor's distance from its left edge.
function placeReadout(readout, plot, pixel) {
  const { clientWidth, clientHeight } = document.documentElement;
  const { offsetWidth: width, offsetHeight: height } = readout;
  const within = (start, size, room) => Math.max(READOUT_MARGIN, Math.min(start, room - size - READOUT_MARGIN));
  const beside = pixel > plot.width / 2 ? pixel - width - 12 : pixel + 12;
  const origin = readout.parentElement.getBoundingClientRect();
  readout.style.left = `${within(plot.left + beside, width, clientWidth) - origin.left}px`;
  readout.style.top = `${within(plot.top, height, clientHeight) - origin.top}px`;
}
