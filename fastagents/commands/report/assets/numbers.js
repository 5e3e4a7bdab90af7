// These functions turn numbers into text, and place an axis's ticks.

const DASH = "\u2013";
const whole = (value) => Math.round(value).toLocaleString("en-US");

function figure(value) {
  if (value === null) return DASH;
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-4 || size >= 1e9)) return value.toExponential(2);
  return size >= 1000 ? whole(value) : String(Number(value.toPrecision(size >= 1 ? 4 : 3)));
}

const percent = (share) => `${Math.round(100 * share)}%`;
const ratio = (value) => `${value < 1 ? value.toPrecision(2) : value.toFixed(1)}\u00d7`;

function duration(seconds) {
  if (seconds < 59.95) return `${seconds.toFixed(1)} s`;
  const total = Math.round(seconds);
  if (total < 3600) return `${Math.floor(total / 60)} min ${total % 60} s`;
  const minutes = Math.round(total / 60);
  return `${whole(Math.floor(minutes / 60))} h ${minutes % 60} min`;
}

function roundSpacing(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= least * (1 - 1e-9));
}

function multiples(low, high, spacing) {
  const first = Math.ceil(low / spacing - 1e-9);
  const count = Math.floor(high / spacing + 1e-9) - first + 1;
  return Array.from({ length: count }, (_, index) => Number(((first + index) * spacing).toPrecision(12)));
}

function numberTicks(low, high, most, leastSpacing = 0) {
  const spacing = Math.max(roundSpacing((high - low) / most), leastSpacing);
  const size = Math.max(Math.abs(low), Math.abs(high));
  const [unit, suffix] = [[1e9, "B"], [1e6, "M"], [1e3, "k"]]
    .find(([unit]) => size >= unit && spacing >= unit / 10) ?? [1, ""];
  const label = (value) => {
    if (value === 0) return "0";
    if (size >= 1e12 || size < 1e-3) return value.toExponential();
    return `${Number((value / unit).toPrecision(12))}${suffix}`;
  };
  return multiples(low, high, spacing).map((value) => ({ value, label: label(value) }));
}

function timeTicks(high, most) {
  const [unit, suffix] = [[86400, "d"], [3600, "h"], [60, "min"]].find(([unit]) => high >= 3 * unit) ?? [1, "s"];
  return numberTicks(0, high / unit, most, unit > 1 ? 1 : 0)
    .map(({ value, label }) => ({ value: value * unit, label: value ? `${label} ${suffix}` : "0" }));
}
