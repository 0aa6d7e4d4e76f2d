// Lanes against time: the steps of a workload, and the sketch of a whole run.

/** @typedef {{start: number, end: number, name: string, colour: string, story: string}} LaneSpan */

const MOST_STEP_LANES = 40;

/**
 * Times are in microseconds.
 * @param {LaneSpan[]} spans
 * @param {number} end
 */
function spanLane(spans, end) {
  return html("div", { class: "lane" }, spans.map((span) => {
    const width = (100 * (span.end - span.start)) / end;
    const style = `left:${(100 * span.start) / end}%;width:${width}%;background:${span.colour}`;
    return html("span", { style, title: span.story, class: width > 1 ? "long" : "" },
      width > 7 && span.name);
  }));
}

/** @param {number} end In microseconds. */
function timeRuler(end) {
  const decade = 10 ** Math.floor(Math.log10(end / 4));
  const most = window.innerWidth < 600 ? 3 : 7;
  const step = decade * ([1, 2, 5, 10].find((times) => end / (times * decade) <= most) ?? 20);
  const ticks = Array.from({ length: Math.ceil((0.93 * end) / step) }, (_, index) => index * step);
  return html("div", { class: "ruler" }, ticks.map((time) =>
    html("span", { style: `left:${(100 * time) / end}%` }, timeText(time))));
}

/**
 * @param {[label: string, lane: Element][]} rows
 * @param {number} end
 */
function lanes(rows, end) {
  return html("div", { class: "lanes" },
    rows.flatMap(([label, lane]) => [html("div", { title: label }, label), lane]),
    html("div"), timeRuler(end));
}

/** @param {Row[]} rows */
function stepsFigure(rows) {
  const steps = rows.filter(isStep);
  // A repeated step has its first start, and the sum and the mean of its times.
  const lengthOf = (/** @type {Row} */ step) => step.mean_us ?? step.time_us;
  const endOf = (/** @type {Row} */ step) => step.start_us + lengthOf(step);
  const end = steps.length > 0 ? endOf(highest(steps, endOf)) : 0;
  if (end <= 0) return null;
  const kinds = distinct(steps.map((step) => step.kind ?? "step"));
  const drawn = lanes(steps.slice(0, MOST_STEP_LANES).map((step) => {
    const name = [step.workload, step.name].filter(Boolean).join(": ");
    const length = timeText(lengthOf(step));
    return [name, spanLane([{
      start: step.start_us, end: endOf(step), name: length,
      colour: seriesColour(kinds.indexOf(step.kind ?? "step")),
      story: `${name}: ${length} from ${timeText(step.start_us)}`,
    }], end)];
  }), end);
  const caption = [
    steps.some((step) => lengthOf(step) < step.time_us) &&
      "Each step is drawn from its first start, at its mean length over the rounds.",
    steps.length > MOST_STEP_LANES && `These are the first ${MOST_STEP_LANES} of ${steps.length}.`,
  ].filter(Boolean).join(" ");
  return wide(figure("Steps",
    [drawn, legend(kinds.map((kind, index) => [kind, seriesColour(index)]))], caption));
}

/**
 * @param {number[]} means In percent.
 * @param {Timeline} timeline
 */
function loadLane(means, { end_ns, bin_ns }) {
  const stops = means.map((mean, bin) => `${mean > 0 ? heatColour(mean / 100) : "transparent"} ` +
    `${(100 * bin * bin_ns) / end_ns}% ${(100 * (bin + 1) * bin_ns) / end_ns}%`);
  return html("div", { class: "lane", style: `background-image:linear-gradient(90deg,${stops})` });
}

/** The name of a port's counter ends in what it counts, and that of a link's load does not. */
const PORT_COUNTER = / (queues|pauses|marks|losses)$/;

/** @param {string} name */
const linkEnds = (name) => name.replace(PORT_COUNTER, "").replace(/node\./g, "").replace(":", " → ");

/** @param {Timeline} timeline */
function loadFigure(timeline) {
  const counters = timeline.counters.filter(({ name, means }) =>
    !PORT_COUNTER.test(name) && means.some((mean) => mean > 0));
  return counters.length > 0 && wide(figure("Load on the links",
    [lanes(counters.map(({ name, means }) => [linkEnds(name), loadLane(means, timeline)]),
      timeline.end_ns / 1000), heatLegend()],
    "The mean over the links of each kind that carried anything."));
}

/**
 * @param {Timeline} timeline
 * @param {string} counted The last word of the counters' names.
 * @param {string} title
 * @param {Axis} y
 * @param {number} scale Turns a counter's value into the unit of the axis.
 */
function portCounterFigure({ counters, bin_ns }, counted, title, y, scale) {
  /** @type {Series[]} */
  const series = counters
    .filter(({ name, means }) => name.endsWith(` ${counted}`) && means.some((mean) => mean > 0))
    .slice(0, SERIES_COLOURS.length).map(({ name, means }, index) => ({
      name: linkEnds(name), colour: seriesColour(index), style: "stairs",
      points: means.map((mean, bin) => ({ x: (bin * bin_ns) / 1000, y: mean * scale })),
    }));
  return series.length > 0 && figure(series.length > 1 ? title : `${title}: ${series[0].name}`,
    chart({ field: "time_us", label: "time", fromZero: true }, y, series),
    `The mean over the ports of each kind that had any ${counted}.`);
}

/** @param {Timeline} timeline */
function activityFigure({ tracks, track_count, end_ns }) {
  const kindOf = (/** @type {string} */ name) => name.replace(/\d/g, "");
  const kinds = distinct(tracks.map(({ name }) => kindOf(name)));
  /** @type {(span: TimelineSpan, colour: string) => LaneSpan} */
  const laneSpan = ([start, end, name, slices], colour) => {
    const what = slices === 1 ? name : name ? `${name} × ${WHOLE.format(slices)}`
      : counted(slices, "event");
    // Darker than the forward pass, and than a program's compute.
    const dark = /^(backward$|MPI_|shmem_)/.test(name);
    return { start: start / 1000, end: end / 1000, name: what,
      colour: dark ? `color-mix(in srgb, ${colour} 55%, black)` : colour,
      story: `${what}: ${timeText((end - start) / 1000)} from ${timeText(start / 1000)}` };
  };
  const drawn = lanes(tracks.map(({ name, spans }) => [name, spanLane(
    spans.map((span) => laneSpan(span, seriesColour(kinds.indexOf(kindOf(name))))),
    end_ns / 1000)]), end_ns / 1000);
  const part = tracks.length < track_count
    ? `These are the first rows of each kind: ${tracks.length} of ${WHOLE.format(track_count)}. `
    : "";
  return tracks.length > 0 && wide(figure("What the devices did", drawn,
    `${part}Events that overlap or crowd together are merged; --timeline saves each one.`));
}

/** @param {?Timeline} timeline */
function timelineSection(timeline) {
  if (!timeline || timeline.end_ns === 0) return null;
  return section("Timeline", loadFigure(timeline),
    portCounterFigure(timeline, "queues", "Queues", { field: "bytes", label: "queue" }, 1024),
    portCounterFigure(timeline, "pauses", "Time paused", { field: "share_percent", label: "paused" }, 1),
    activityFigure(timeline));
}
