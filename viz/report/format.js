// Numbers as text. The locale is fixed, so that every reader sees the same page.

const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
const WHOLE = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });

const COST_NOTE = "Cost and power count NICs, switches and cables, and nodes only if the " +
  "scenario prices them. Default prices are rough estimates.";

const UNCERTAINTY_NOTE = "Nine in ten measurements of a row's kind, on machines that the model " +
  "was not fitted to, were within its uncertainty. A lone curve has it as whiskers.";

const FIELD_LABELS = new Map([
  ["bytes", "size"],
  ["sent_bytes", "sent"],
  ["window_bytes", "window"],
  ["algbw_GBps", "algorithm bandwidth"],
  ["busbw_GBps", "bus bandwidth"],
  ["gflops", "throughput"],
  ["tflops", "throughput"],
  ["mean_us", "each round"],
  ["verified", "payload"],
  ["fct_slowdown", "FCT slowdown"],
  ["slowdown_mean", "mean slowdown"],
  ["slowdown_p50", "median slowdown"],
  ["slowdown_p99", "99th-percentile slowdown"],
  ["retransmitted", "sent again"],
  ["queue_max_bytes", "longest queue"],
  ["paused_us", "a link's time paused"],
  ["pareto", "Pareto front"],
  ["events_per_s", "events decided"],
  ["latency_mean_us", "mean latency"],
  ["latency_p50_us", "median latency"],
  ["latency_p99_us", "99th percentile"],
  ["latency_max_us", "longest latency"],
]);

/** @param {number} value */
function numberText(value) {
  if (value !== 0 && Math.abs(value) < 1e-6) return value.toExponential(1);
  return (Math.abs(value) >= 1000 ? WHOLE : THREE_DIGITS).format(value);
}

/**
 * @param {number} value In the first of the units.
 * @param {number} step
 * @param {string[]} units
 */
function scaledText(value, step, units) {
  let unit = 0;
  for (; Math.abs(value) >= step - 0.5 && unit + 1 < units.length; unit += 1) value /= step;
  return numberText(value) + units[unit];
}

/** @param {number} us */
function timeText(us) {
  return us === 0 ? "0" : scaledText(us * 1000, 1000, [" ns", " µs", " ms", " s"]);
}

/** @param {number} bytes */
function sizeText(bytes) {
  const decimal = bytes % 1000 === 0 && bytes % 2 ** 20 !== 0;
  return decimal
    ? scaledText(bytes, 1000, [" B", " kB", " MB", " GB", " TB", " PB"])
    : scaledText(bytes, 1024, [" B", " KiB", " MiB", " GiB", " TiB", " PiB"]);
}

/** @param {number} fraction */
function percentText(fraction) {
  return fraction > 0 && fraction < 0.005 ? "<1%" : `${Math.round(100 * fraction)}%`;
}

/** @type {Map<string, (value: number) => string>} */
const UNIT_TEXTS = new Map([
  ["us", timeText],
  ["ns", (ns) => timeText(ns / 1000)],
  ["bytes", sizeText],
  ["GBps", (GBps) => `${numberText(GBps)} GB/s`],
  ["gflops", (gflops) => scaledText(gflops, 1000, [" GFLOP/s", " TFLOP/s", " PFLOP/s"])],
  ["tflops", (tflops) => `${numberText(tflops)} TFLOP/s`],
  ["Hz", (hertz) => scaledText(hertz, 1000, [" Hz", " kHz", " MHz", " GHz"])],
  ["fraction", (fraction) => `${Number((100 * fraction).toFixed(1))}%`],
  ["percent", (percent) => `${Number(percent.toFixed(1))}%`],
  ["signed_percent", (percent) => `${percent > 0 ? "+" : ""}${percent.toFixed(1)}%`],
  ["tail_percent", (percent) => `${numberText(percent)}%`],
  ["usd", (usd) => `$${scaledText(usd, 1000, ["", "k", "M", "B"])}`],
  ["W", (watts) => scaledText(watts, 1000, [" W", " kW", " MW"])],
  ["ratio", (ratio) => `${ratio.toFixed(2)}×`],
]);

/**
 * The unit of each field. The page's data adds all but this one, which only a chart has.
 * @type {Map<string, ?string>}
 */
const FIELD_UNITS = new Map([["tail_percent", "tail_percent"]]);

/** @param {string} field A column, or a dotted path such as "system.cost_usd". */
const unitOf = (field) => FIELD_UNITS.get(field.slice(field.lastIndexOf(".") + 1)) ?? "";

/**
 * A value in the unit of its field.
 * @param {string} field
 * @param {unknown} value
 */
function valueText(field, value) {
  if (field === "verified" && value !== undefined) {
    return value === null ? "not run" : value ? "ok" : "wrong";
  }
  if (value === null || value === undefined) return "";
  if (typeof value === "boolean") return value ? "yes" : "no";
  if (typeof value === "string") return value;
  if (!isNumber(value)) return JSON.stringify(value);
  if (field === "uncertainty") return `±${percentText(value)}`;
  return (UNIT_TEXTS.get(unitOf(field)) ?? numberText)(value);
}

/**
 * @param {string} field
 * @returns {string}
 */
function fieldLabel(field) {
  if (field.startsWith("measured_")) return `measured ${fieldLabel(field.slice(9))}`;
  const [, size, figure] = /(?:^|\.)fct\.(?:by_size\.(\w+)\.)?(\w+)$/.exec(field) ?? [];
  if (figure) return fieldLabel(figure) + (size ? ` of flows (${FLOW_SIZES.get(size)})` : "");
  return FIELD_LABELS.get(field) ??
    field.replace(/^system\.|_(us|ns|GBps|percent|usd|W)$/g, "").replace(/_/g, " ");
}

/** @param {string} text */
function capital(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * @param {number} count
 * @param {string} noun
 */
function counted(count, noun) {
  return `${WHOLE.format(count)} ${noun}${count === 1 ? "" : /ch$/.test(noun) ? "es" : "s"}`;
}

/**
 * For a canvas, which cannot wrap text.
 * @param {string} text
 * @param {number} length
 */
function clipped(text, length) {
  return text.length > length ? `${text.slice(0, length - 1)}…` : text;
}

/**
 * "size 1 GiB, workload train"
 * @param {?Row} [where]
 */
function whereText(where) {
  return Object.entries(where ?? {})
    .map(([field, value]) => `${fieldLabel(field)} ${valueText(field, value)}`).join(", ");
}
