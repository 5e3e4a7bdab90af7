// A chart draws one plot's lines and axes, and follows the pointer and the keys.

const AXIS_NAMES = { step: "steps", seconds: "time" };
const FEW_POINTS = 12;

// Returns an exponential mean, corrected so that its start is not drawn toward zero.
function smoothed(values, weight) {
  let sum = 0;
  let mass = 0;
  return values.map((value) => {
    if (value === null) return null;
    sum = sum * weight + value;
    mass = mass * weight + 1;
    return sum / mass;
  });
}

function nearest(values, wanted) {
  const distance = (index) => Math.abs(values[index] - wanted);
  return values.reduce((best, _, index) => (distance(index) < distance(best) ? index : best), 0);
}

class Chart {
  // `axis`, if given, overrules the reader's choice.
  constructor(plot, axis) {
    Object.assign(this, { plot, fixedAxis: axis });
    this.caption = html("span", { class: "muted" });
    this.canvas = svg("svg", { role: "img", tabindex: 0 });
    this.readout = html("div", { class: "readout", role: "status", hidden: "" });
    this.element = html("figure", {},
      html("figcaption", {}, plot.title, " ", this.caption), this.canvas, this.readout);

    const follow = (event) => this.pointAt(event.clientX - this.canvas.getBoundingClientRect().left);
    this.canvas.addEventListener("pointermove", follow);
    this.canvas.addEventListener("pointerdown", follow);
    this.canvas.addEventListener("pointerleave", (event) => event.pointerType !== "touch" && this.hideReadout());
    this.canvas.addEventListener("blur", () => this.hideReadout());
    this.canvas.addEventListener("keydown", (event) => this.pressKey(event));
    // A browser does not scroll to a plot that is partly in view, even if the header covers the rest.
    this.canvas.addEventListener("focus", () => this.element.scrollIntoView({ block: "nearest" }));
  }

  draw() {
    this.axis = this.fixedAxis ?? view.axis;
    this.caption.textContent = `by ${AXIS_NAMES[this.axis]}`;
    this.canvas.setAttribute("aria-label", `${this.plot.title} ${this.caption.textContent}`);
    this.width = this.canvas.clientWidth;
    this.height = this.canvas.clientHeight;
    this.cursor = svg("g");
    this.position = null;
    this.hideReadout();
    const weight = this.plot.stepped ? 0 : view.smoothing;
    this.lines = this.plot.lines
      .filter((line) => this.width && this.axis in line && isPlotted(line))
      .map((line) => ({ ...line, x: line[this.axis], shown: weight ? smoothed(line.value, weight) : line.value }));
    if (!this.lines.length) {
      this.canvas.replaceChildren(svg("text", { x: "50%", y: "50%", "text-anchor": "middle" }, "No run is shown"));
      return;
    }
    const axes = this.layOut();
    const lines = this.lines.map((line) => this.drawLine(line));
    this.canvas.replaceChildren(svg("g", {}, axes), ...lines, this.cursor);
  }

  valueRange() {
    let [low, high] = this.plot.from_zero ? [0, 0] : [Infinity, -Infinity];
    for (const value of this.lines.flatMap((line) => [line.value, line.low ?? [], line.high ?? []]).flat()) {
      if (value !== null) [low, high] = [Math.min(low, value), Math.max(high, value)];
    }
    if (low > high) return [0, 1];
    const margin = (high - low) * 0.06 || Math.abs(high) * 0.1 || 1;
    return [this.plot.from_zero && low === 0 ? 0 : low - margin, high + margin];
  }

  // Sets the scales, and returns the grid with its labels.
  layOut() {
    const [low, high] = this.valueRange();
    const levels = numberTicks(low, high, Math.max(5, this.height / 36), this.plot.stepped ? 1 : 0);
    const left = 12 + 6.5 * Math.max(3, ...levels.map(({ label }) => label.length));
    const box = (this.box = { left, right: this.width - 16, top: 8, bottom: this.height - 22 });
    const end = (this.end = Math.max(...this.lines.map((line) => line.x.at(-1))) || 1);
    this.toX = (value) => box.left + ((box.right - box.left) * value) / end;
    this.toY = (value) => box.bottom - ((box.bottom - box.top) * (value - low)) / (high - low);
    const most = Math.max(3, (box.right - box.left) / 55);
    const marks = this.axis === "step" ? numberTicks(0, end, most, 1) : timeTicks(end, most);
    return [
      levels.map(({ value, label }) => [
        svg("path", { class: "grid", d: `M${box.left} ${Math.round(this.toY(value)) + 0.5}H${box.right}` }),
        svg("text", { x: box.left - 7, y: this.toY(value) + 4, "text-anchor": "end" }, label),
      ]),
      marks.map(({ value, label }) => [
        svg("path", { class: "axis", d: `M${Math.round(this.toX(value)) + 0.5} ${box.bottom}v4` }),
        svg("text", { x: this.toX(value), y: this.height - 5, "text-anchor": "middle" }, label),
      ]),
      svg("path", { class: "axis", d: `M${box.left} ${box.bottom + 0.5}H${box.right}` }),
    ];
  }

  // A null value leaves a gap in the path.
  path(xs, values) {
    return values.map((value, index) => {
      if (value === null) return "";
      const [x, y] = [this.toX(xs[index]).toFixed(1), this.toY(value).toFixed(1)];
      if ((values[index - 1] ?? null) === null) return `M${x} ${y}`;
      return this.plot.stepped ? `H${x}V${y}` : `L${x} ${y}`;
    }).join("");
  }

  band(line) {
    const sound = [...line.x.keys()].filter((index) => line.low[index] !== null);
    const edge = (values) => sound.map((index) => `${this.toX(line.x[index])},${this.toY(values[index])}`);
    return svg("polygon", { class: "band", points: [...edge(line.low), ...edge(line.high).reverse()].join(" ") });
  }

  dot(line, index, r) {
    const value = line.shown[index];
    return value !== null && svg("circle", { cx: this.toX(line.x[index]), cy: this.toY(value), r });
  }

  drawLine(line) {
    const { x, shown } = line;
    const alone = (index) => (shown[index - 1] ?? shown[index + 1] ?? null) === null;
    const resumes = line.resumes.map((resume) => resume[this.axis]).filter((at) => at <= this.end);
    return svg("g", lineStyle(line),
      line.low ? this.band(line) : shown !== line.value && svg("path", { class: "raw", d: this.path(x, line.value) }),
      svg("path", { class: "line", d: this.path(x, shown) }),
      x.map((_, index) => (x.length <= FEW_POINTS || alone(index)) && this.dot(line, index, 2.75)),
      line.broken.map((index) =>
        svg("path", { class: "broken", d: `M${this.toX(x[index]) - 3} ${this.box.top - 6}l6 6m0 -6l-6 6` })),
      resumes.map((at) => svg("path", { class: "resume", d: `M${this.toX(at)} ${this.box.bottom - 7}l4 7h-8z` })));
  }

  pointAt(pixel) {
    if (!this.lines?.length) return;
    const wanted = ((pixel - this.box.left) / (this.box.right - this.box.left)) * this.end;
    const candidates = this.lines.map((line) => line.x[nearest(line.x, wanted)]);
    this.showReadout(candidates[nearest(candidates, wanted)]);
  }

  pressKey(event) {
    if (!this.lines?.length) return;
    const stops = this.lines.flatMap((line) => line.x).sort((a, b) => a - b);
    const moves = {
      ArrowLeft: stops.filter((stop) => stop < (this.position ?? Infinity)).at(-1) ?? stops[0],
      ArrowRight: stops.find((stop) => stop > (this.position ?? -Infinity)) ?? stops.at(-1),
      Home: stops[0],
      End: stops.at(-1),
    };
    if (event.key === "Escape") this.hideReadout();
    if (!(event.key in moves)) return;
    event.preventDefault();
    this.showReadout(moves[event.key]);
  }

  // The read-out lists each line's nearest point, so a run that ended earlier shows its last.
  showReadout(position) {
    this.position = position;
    const pixel = this.toX(position);
    const points = this.lines.map((line) => [line, nearest(line.x, position)]);
    this.cursor.replaceChildren(
      svg("path", { class: "axis", d: `M${pixel} ${this.box.top}V${this.box.bottom}` }),
      ...points.map(([line, index]) => svg("g", lineStyle(line), this.dot(line, index, 4))));
    fillReadout(this.readout, points, this.axis, position);
    placeReadout(this.readout, this.canvas.getBoundingClientRect(), pixel);
  }

  hideReadout() {
    this.readout.hidden = true;
    this.cursor?.replaceChildren();
  }
}
