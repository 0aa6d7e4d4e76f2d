// The page of a sweep or a comparison.

const MOST_ENTRIES_DRAWN = 12;

/** @param {Ranked} entry */
const dropsEvents = ({ dropped = 0 }) => dropped > 0;

/** @param {Study} study */
function sweepAnswer(study) {
  const { sweep: { answer = "", rank_by }, entries, measure, paths } = study;
  const best = packetEntries(study)[0] ?? entries[0];
  // The sentence gets the page's own words for the metric and the parameters.
  const sentence = paths.reduce(
    (text, path) => text.split(`${path}=`).join(`${pathLabel(path, paths)} `),
    answer.replace(rank_by?.text ?? measure, () => measure));
  const reason = best?.bottleneck;
  return answerBox(sentence, reason && `${best.name}: ${reason}`);
}

/** @param {Study} study */
function rankingFigure({ sweep, entries, metric, measure }) {
  const drawn = entries.slice(0, MOST_ENTRIES_DRAWN);
  const caption = [
    sweep.rank_by?.goal === "max" ? "Longer is better." : "Shorter is better.",
    drawn.some(spreadOf) && "A whisker spans the seeds.",
    drawn.some(dropsEvents) && "Those in grey drop events, and so rank last.",
    drawn.length < entries.length && `These are the best ${drawn.length} of ${entries.length}.`,
  ].filter(Boolean).join(" ");
  return drawn.length > 0 && figure(capital(measure), barList(drawn.map((entry) => ({
    label: entry.label, detail: entry.detail, text: valueText(metric, entry.value),
    parts: [{ value: entry.value, colour: dropsEvents(entry) ? IDLE : entry.colour }],
    spread: spreadOf(entry),
  }))), caption);
}

/** @param {Study} study */
function confirmationFigure(study) {
  const { entries, metric, measure } = study;
  const bars = entries.slice(0, MOST_ENTRIES_DRAWN).flatMap((entry) => (entry.with_packets ? [
    { label: entry.name, detail: "with flows", value: entry.value, colour: IDLE },
    { label: entry.name, detail: "with packets", value: entry.with_packets.value,
      colour: entry.colour },
  ] : []));
  return bars.length > 0 && figure(`${capital(measure)}, with flows and with packets`,
    barList(bars.map(({ label, detail, value, colour }) =>
      ({ label, detail, text: valueText(metric, value), parts: [{ value, colour }] }))));
}

/** @param {Study} study */
function costFigure({ entries, designs, metric }) {
  const priced = entries.filter((entry) => (entry.cost_usd ?? 0) > 0 && !dropsEvents(entry));
  if (distinct(priced.map(({ cost_usd }) => cost_usd)).length < 2) return null;
  const point = (/** @type {Entry} */ entry) =>
    ({ x: entry.cost_usd ?? 0, y: entry.value, name: entry.name, spread: spreadOf(entry) });
  const nameable = designs.length > 1 || priced.length <= SERIES_COLOURS.length;
  /** @type {Series[]} */
  const series = groupedBy(priced, ({ label }) => (nameable ? label : "points")).map(
    ([name, same]) => ({ name, colour: same[0].colour, style: "dots", points: same.map(point) }));
  const front = priced.filter(({ pareto }) => pareto).map(point).sort((a, b) => a.x - b.x);
  if (front.length > 0) {
    series.push({ name: "Pareto front", colour: MUTED, style: "front", points: front });
  }
  return figure(`${capital(fieldLabel(metric))} against cost`,
    chart({ field: "cost_usd", label: "cost" }, fieldAxis(metric), series),
    `Nothing is both cheaper and better than a point on the front. ${COST_NOTE}`);
}

/**
 * A line for each design and each setting of the other parameters.
 * @param {Study} study
 * @param {string} path
 */
function parameterFigure({ sweep, entries, designs, paths, metric, measure }, path) {
  const given = sweep.points.map(({ parameters }) => parameters?.[path])
    .filter((value) => value !== undefined);
  const categories = distinct(given.map(parameterText));
  if (categories.length < 2) return null;
  const numeric = given.every(isNumber);
  const xOf = (/** @type {any} */ value) =>
    numeric ? value : categories.indexOf(parameterText(value));
  const others = paths.filter((other) => other !== path);
  const whole = entries.filter((entry) => !dropsEvents(entry));
  if (whole.length === 0) return null;
  const lines = groupedBy(whole.filter(({ parameters }) => parameters?.[path] !== undefined),
    (entry) => [designs.length > 1 && entry.design, parametersText(entry, others, paths)]
      .filter(Boolean).join(", "));
  const drawn = lines.slice(0, SERIES_COLOURS.length);
  /** @type {Series[]} */
  const series = drawn.map(([name, same], index) => ({
    name: name || measure,
    colour: designs.length > 1 ? same[0].colour : seriesColour(index),
    style: designs.length > 1 && drawn.findIndex(([, [first]]) =>
      first.design === same[0].design) < index ? "dashes" : "line",
    points: same.map((entry) =>
      ({ x: xOf(entry.parameters?.[path]), y: entry.value, spread: spreadOf(entry) }))
      .sort((a, b) => a.x - b.x),
  }));
  const label = pathLabel(path, paths);
  const ticks = distinct(series.flatMap(({ points }) => points.map(({ x }) => x)));
  const x = numeric ? { field: "", label, log: true, ticks: ticks.sort((a, b) => a - b) }
    : { field: "", label, categories };
  return figure(`${capital(measure)}, against ${label}`, chart(x, fieldAxis(metric), series),
    [drawn.length < lines.length && `These are the best ${drawn.length} of ${lines.length} lines.`,
      whole.length < entries.length && "Points that drop events are left out."]
      .filter(Boolean).join(" "));
}

/**
 * Each design at its best, or the best entries where there is only one design.
 * @param {Study} study
 */
function contenders({ entries }) {
  return groupedBy(entries.filter(({ result }) => result), ({ label }) => label)
    .slice(0, SERIES_COLOURS.length).map(([, [best]]) => best);
}

/** @param {Study} study */
function contenderCurves(study) {
  // Of several workloads, the one that the ranking looks at.
  const wanted = study.sweep.rank_by?.where?.workload;
  return curveFigures(contenders(study).map(({ name, colour, result }) => {
    const all = result?.rows ?? [];
    const rows = all.filter((row) => row.workload === (wanted ?? all[0].workload));
    return { name, colour, rows };
  }));
}

/** @param {Study} study */
function rankingTable({ entries, designs, paths, metric }) {
  /** @type {(label: string, field: string, value: (entry: Entry) => unknown) => Column} */
  const column = (label, field, value) =>
    ({ label, value, text: (entry) => valueText(field, value(entry)) });
  const seeded = entries.some(({ seeds = 1 }) => seeds > 1);
  const priced = entries.some(({ cost_usd }) => (cost_usd ?? 0) > 0);
  const losing = entries.some(({ dropped = 0, late = 0 }) => dropped + late > 0);
  return entries.length > 0 && sortableTable([
    fieldColumn("rank"),
    ...(designs.length > 1 ? [fieldColumn("design")] : []),
    ...paths.map((path) => ({
      label: capital(pathLabel(path, paths)),
      value: (/** @type {Entry} */ entry) => entry.parameters?.[path],
      text: (/** @type {Entry} */ entry) => parameterText(entry.parameters?.[path]),
    })),
    column(capital(fieldLabel(metric)), metric, ({ value }) => value),
    column("Against the best", "slowdown", ({ value }) =>
      entries[0].value > 0 ? value / entries[0].value : null),
    column("With packets", metric, ({ with_packets }) => with_packets?.value),
    column("Rank with packets", "", ({ with_packets }) => with_packets?.rank),
    fieldColumn("uncertainty"),
    ...(seeded ? [column("Least", metric, ({ min }) => min),
      column("Most", metric, ({ max }) => max), fieldColumn("seeds")] : []),
    ...(losing ? [fieldColumn("dropped"), fieldColumn("late")] : []),
    column("GPUs", "", ({ result }) => result?.system?.gpus || null),
    column("Switches", "", ({ result }) => result?.system?.switches),
    column("Power", "power_W", ({ result }) => result?.system?.power_W || null),
    ...(priced ? [fieldColumn("cost_usd"), fieldColumn("pareto")] : []),
  ], entries);
}

/** @param {Study} study */
function rankingSection(study) {
  const drawn = study.entries.slice(0, MOST_ENTRIES_DRAWN);
  const ranking = rankingFigure(study);
  const cost = costFigure(study);
  const reasons = pathComparison(drawn.flatMap(({ label, detail, result }) =>
    result ? [{ label, detail, path: tellingPath(result) }] : []).filter(({ path }) => path[0]));
  // Two short lists are as tall as the chart beside them.
  const figures = cost && drawn.length <= 5
    ? [html("div", { class: "stack" }, ranking, reasons), cost] : [ranking, cost, reasons];
  return section("Ranking", confirmationFigure(study), figures, rankingTable(study));
}

/** @param {SweepPoint[]} points */
function troubleTable(points) {
  const values = (/** @type {SweepPoint} */ point) =>
    parametersText(point, Object.keys(point.parameters ?? {}));
  const why = (/** @type {SweepPoint} */ { error, result }) =>
    error || (result ? resultAlarms(result).join(" ") : "");
  return points.length > 0 && sortableTable([
    { ...fieldColumn("design"), value: ({ design }) => design || null },
    { label: "Parameters", value: (point) => values(point) || null, text: values },
    { ...fieldColumn("status"), isBad: () => true },
    { label: "Why", value: why, text: why },
  ], points);
}

/** @param {Study} study */
function entryInDetail(study) {
  const detailed = [...packetEntries(study), ...study.entries].filter(({ result }) => result);
  if (detailed.length === 0) return null;
  const choice = html("select", { id: "entry" },
    detailed.map(({ rank, name }) => html("option", {}, `${rank}. ${name}`)));
  const shown = html("div");
  const show = () => {
    const result = /** @type {Result} */ (detailed[choice.selectedIndex].result);
    shown.replaceChildren();
    filled(shown, {}, [
      html("p", { class: "setting" }, result.setting),
      answerBox(resultAnswer(result), result.bottleneck),
      textList(resultAlarms(result), "alarms"),
      resultFacts(result),
      resultSections(result, null),
    ]);
  };
  choice.addEventListener("change", () => {
    show();
    drawCharts();
  });
  show();
  return html("div", { class: "detail" },
    html("div", { class: "chooser" }, html("label", { for: "entry" }, "In detail"), choice), shown);
}

/** @param {Sweep} sweep */
function sweepPage(sweep) {
  const study = studyOf(sweep);
  const { designs, paths } = study;
  const runs = [...sweep.points, ...(sweep.packet_points ?? []).map((point) =>
    ({ ...point, parameters: { ...point.parameters, fidelity: "packet" } }))];
  const troubled = runs.filter(({ status }) => status !== "ok");
  const total = counted(runs.length, "run");
  const confirmed = packetEntries(study);
  const compared = confirmed.length > 0 ? confirmed : contenders(study);
  const trouble = troubled.length > 0 ? [`${troubled.length} of ${total} did not pass.`] : [];
  return [
    pageHead(sweep.name, undefined,
      `${designs.length > 1 ? `${counted(designs.length, "design")} in ` : ""}${total}`),
    sweepAnswer(study),
    textList([...trouble, ...sweep.failures ?? []], "alarms"),
    textList(sweep.warnings ?? [], "warnings"),
    rankingSection(study),
    section("Runs that did not pass", troubleTable(troubled)),
    latencyComparison(contenders(study).slice(0, 6)),
    flowComparison(compared.slice(0, 6)),
    packetComparison(compared),
    section("Points that cannot work", troubleTable((sweep.skipped ?? []).map(
      ({ reason, ...point }) => ({ ...point, status: "skipped", error: reason })))),
    section("Curves", paths.map((path) => parameterFigure(study, path)), contenderCurves(study)),
    section("How busy each design's links were", mapComparison(contenders(study).slice(0, 6))),
    entryInDetail(study),
  ];
}
