// Serving a model: what it delivers at each load, and where a token's time goes.

/** @param {Row} row */
const isInference = (row) => "tpot_p50_us" in row && !isMissing(row.fits) && !isTraining(row);
/** @param {Row} row */
const isServed = (row) => isNumber(row.tpot_p50_us) || isNumber(row.ttft_p50_us);

/** @param {Row} row */
function loadText({ concurrency, rate_per_s }) {
  if (isNumber(concurrency)) return `${counted(concurrency, "request")} at a time`;
  return isNumber(rate_per_s) ? `${numberText(rate_per_s)} requests a second` : "these arrivals";
}

/** @param {Row} row */
const failsLoad = ({ fits, keeps_up }) => fits === false || keeps_up === false;

/** @param {Row} row One that fails its load. */
function failureText(row) {
  const subject = row.workload ? `“${row.workload}”` : "the system";
  if (row.fits === false) {
    return `The model does not fit in memory, so ${subject} serves nothing: ${memoryShortfall(row)}.`;
  }
  return `With ${loadText(row)}, ${subject} does not keep up: it serves ` +
    `${numberText(row.requests_per_s)} requests a second, so its queue grows` +
    (isServed(row) ? "." : " without end.");
}

/**
 * The load that makes most tokens, which the answer is about.
 * @param {Row[]} rows
 */
const busiestLoad = (rows) =>
  rows.some(isServed) ? highest(rows.filter(isServed), (row) => row.tokens_per_s) : undefined;

/** @param {Row[]} rows */
function inferenceAnswer(rows) {
  const served = rows.filter(isServed);
  const best = busiestLoad(rows);
  if (!best) return distinct(rows.map(failureText)).join(" ");
  return `${served.length > 1 ? "At most, with" : "With"} ${loadText(best)}, the system makes ` +
    `${numberText(best.tokens_per_s)} tokens a second, ${numberText(best.gpu_tokens_per_s)} for ` +
    `each GPU. The median user waits ${timeText(best.ttft_p50_us)} for the first token` +
    (isNumber(best.tpot_p50_us) ? ` and ${timeText(best.tpot_p50_us)} for each later one.` : ".");
}

/** @param {Row} row */
function tokenParts(row) {
  return isServed(row) ? partsOfRow(row, [["compute_us", COMPUTE],
    ["exposed_communication_us", COMMUNICATION], ["host_us", "#6f55c8"],
    ["waiting_us", WAITING, "waiting for other GPUs"]])
    : [];
}

/**
 * @param {Row[]} all
 * @returns {Curve[]}
 */
function servingCurves(all) {
  const served = (/** @type {Row[]} */ rows) =>
    rows.filter((row) => isInference(row) && isServed(row) && isNumber(row.user_tokens_per_s));
  if (served(all).length === 0) return [];
  return [{
    title: "Tokens a second for each GPU against those for each user",
    x: { ...fieldAxis("user_tokens_per_s"), fromZero: true },
    y: fieldAxis("gpu_tokens_per_s"),
    style: "line",
    caption: "Each point is one load. Higher is cheaper to serve, and further right is quicker.",
    pointsOf: (rows) => served(rows)
      .sort((a, b) => (a.concurrency ?? a.rate_per_s) - (b.concurrency ?? b.rate_per_s))
      .map((row) => ({ x: row.user_tokens_per_s, y: row.gpu_tokens_per_s, note: loadText(row),
        uncertainty: row.uncertainty })),
  }];
}

/**
 * @param {Row[]} served
 * @param {"ttft" | "tpot"} time
 * @param {string} title
 */
function servingLatencyFigure(served, time, title) {
  const load = isNumber(served[0].concurrency) ? "concurrency" : "rate_per_s";
  /** @type {Series[]} */
  const series = [["median", "p50"], ["99th percentile", "p99"]].map(([name, quantile], index) => ({
    name, colour: seriesColour(index), style: "line",
    points: metricPoints(served, `${time}_${quantile}_us`, (row) => row[load]),
  }));
  const ticks = series[0].points.map(({ x }) => x);
  return ticks.length > 1 && figure(title,
    chart({ ...fieldAxis(load), log: true, ticks }, fieldAxis("time_us"), series));
}

/** @param {Row[]} rows */
function inferenceFigures(rows) {
  const served = rows.filter(isServed);
  const title = "A token's mean time";
  if (served.length === 0) return [rows[0].fits === false && memoryFigure(rows[0])];
  if (served.length === 1) {
    return [accountFigure(title, tokenParts(served[0]), "time_us", "The answer has the median.")];
  }
  return [
    accountComparison(title, served.map((row) => ({ label: loadText(row), parts: tokenParts(row) })),
      "time_us", "The answer and the charts have the median."),
    servingLatencyFigure(served, "ttft", "Time to first token against load"),
    servingLatencyFigure(served, "tpot", "Time between tokens against load"),
  ];
}
