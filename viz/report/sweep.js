// The page of a sweep or a comparison.

const MOST_ENTRIES_DRAWN = 12;

/** @param {Ranked} entry */
const dropsEvents = ({ dropped = 0 }) => dropped > 0;
/** @param {Ranked} entry */
const exceedsMemory = ({ fits }) => fits === false;
/**
 * Its figure cannot be held against those of the others.
 * @param {Ranked} entry
 */
const ranksLast = (entry) => dropsEvents(entry) || exceedsMemory(entry);

/**
 * The entry that the answer is about.
 * @param {Study} study
 * @returns {Entry | undefined}
 */
function winnerOf(study) {
  return study.entries.find(({ isChosen }) => isChosen) ?? packetEntries(study)[0] ??
    study.entries[0];
}

/** @param {Study} study */
function sweepAnswer(study) {
  const words = sweepProse(study, study.sweep.answer ?? "");
  const answer = study.designs.length > 1 ? words : capital(words);
  // Doubts, and the ranking behind a choice, follow in smaller type.
  const start = study.sweep.chosen ? answer.search(/(No other entry is|Of the \d+ entries) within/)
    : answer.search(/The best (two are|rests)/);
  const cut = start > 0 ? start : answer.length;
  const winner = winnerOf(study);
  return answerBox(answer.slice(0, cut).trim(), answer.slice(cut),
    winner?.bottleneck && `${winner.name}: ${bottleneckText(winner.bottleneck, winner.result)}`);
}

/** @param {Study} study */
function winnerFacts(study) {
  const winner = winnerOf(study);
  if (!winner || study.entries.length < 2 && !winner.tuning) return null;
  return factTiles([[winner.isChosen ? "Chosen" : "Best", winner.name,
    winner.tuning && `tuned to ${winner.tuning}`],
    [capital(study.measure), valueText(study.metric, winner.value)],
    ...costFacts(winner.result?.system ?? {})]);
}

/**
 * The best few, and the chosen one wherever it stands.
 * @param {Study} study
 */
function drawnEntries({ entries }) {
  return entries.filter(({ isChosen }, index) => index < MOST_ENTRIES_DRAWN || isChosen);
}

/** @param {Study} study */
function rankingFigure(study) {
  const { sweep, entries, metric, measure } = study;
  const drawn = drawnEntries(study);
  const caption = [
    sweep.rank_by?.goal === "max" ? "Longer is better." : "Shorter is better.",
    drawn.some(spreadOf) && "A bar is the mean over the seeds, and a whisker spans them.",
    drawn.some(dropsEvents) && "Those in grey drop events, and so rank last.",
    drawn.some(exceedsMemory) && "Those in grey do not fit in memory, and so rank last.",
    drawn.length < entries.length && `These are ${drawn.length} of ${entries.length}, from the best.`,
  ].filter(Boolean).join(" ");
  return drawn.length > 0 && figure(capital(measure), barList(drawn.map((entry) => ({
    label: entry.label, text: valueText(metric, entry.value),
    detail: [entry.detail, entry.isChosen && "chosen"].filter(Boolean).join(", "),
    parts: [{ value: entry.value, colour: ranksLast(entry) ? IDLE : entry.colour }],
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
function costFigure({ entries, designs, metric, quantity }) {
  const priced = entries.filter((entry) => (entry.cost_usd ?? 0) > 0 && !ranksLast(entry));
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
  const chosen = priced.filter(({ isChosen }) => isChosen).map(point);
  if (chosen.length > 0) series.push({ name: "chosen", colour: INK, style: "mark", points: chosen });
  return figure(`${capital(quantity)} against cost`,
    chart({ field: "cost_usd", label: "cost" }, { ...fieldAxis(metric), label: quantity }, series),
    "Nothing is both cheaper and better than a point on the front. " +
    costNote(priced[0].result?.system ?? {}));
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
  const xOf = (/** @type {unknown} */ value) =>
    numeric ? Number(value) : categories.indexOf(parameterText(value));
  const others = paths.filter((other) => other !== path);
  const whole = entries.filter((entry) => !ranksLast(entry));
  if (whole.length === 0) return null;
  const lines = groupedBy(whole.filter(({ parameters }) => parameters?.[path] !== undefined),
    (entry) => [designs.length > 1 && entry.design, parametersText(entry.parameters, others, paths)]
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
  return figure(`${capital(measure)}, against ${label}`,
    chart(x, { ...fieldAxis(metric), label: measure }, series),
    [drawn.length < lines.length && `These are the best ${drawn.length} of ${lines.length} lines.`,
      entries.some(dropsEvents) && "Points that drop events are left out.",
      entries.some(exceedsMemory) && "Points that do not fit in memory are left out."]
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
function rankingTable({ sweep, entries, designs, paths, tunedPaths, metric, quantity }) {
  /** @type {(label: string, field: string, value: (entry: Entry) => unknown) => Column} */
  const column = computedColumn;
  /** @type {(list: "parameters" | "tuned") => (path: string) => Column} */
  const setting = (list) => (path) => ({
    label: capital((list === "tuned" ? "tuned " : "") + pathLabel(path, [...paths, ...tunedPaths])),
    value: (entry) => entry[list]?.[path], text: (entry) => parameterText(entry[list]?.[path]) });
  const seeded = entries.some(({ seeds = 1 }) => seeds > 1);
  const priced = entries.some(({ cost_usd }) => (cost_usd ?? 0) > 0);
  const losing = entries.some(({ dropped = 0, late = 0 }) => dropped + late > 0);
  const { choose } = sweep;
  const names = [...(designs.length > 1 ? [fieldColumn("design")] : []),
    ...paths.map(setting("parameters"))];
  // The first column stays in view, and one of several parameters would not say which row it is.
  names.splice(designs.length > 1 || paths.length === 1 ? 1 : 0, 0, fieldColumn("rank"));
  return entries.length > 0 && sortableTable([
    ...names,
    column(capital(quantity), metric, ({ value }) => value),
    column("Against the best", "slowdown", ({ value }) =>
      entries[0].value > 0 ? value / entries[0].value : null),
    ...(choose ? [column(`Within ${valueText("share_percent", 100 * choose.within)}`, "",
      ({ isChosen, within }) => (isChosen ? "chosen" : within))] : []),
    ...(choose && choose.by !== "system.cost_usd"
      ? [column(capital(fieldLabel(choose.by)), choose.by, ({ by }) => by)] : []),
    ...tunedPaths.map(setting("tuned")),
    column("With packets", metric, ({ with_packets }) => with_packets?.value),
    column("Rank with packets", "", ({ with_packets }) => with_packets?.rank),
    fieldColumn("uncertainty"),
    ...(seeded ? [column("Least", metric, ({ min }) => min),
      column("Most", metric, ({ max }) => max), fieldColumn("seeds")] : []),
    ...(losing ? [fieldColumn("dropped"), fieldColumn("late")] : []),
    ...(entries.some(exceedsMemory) ? [fieldColumn("fits")] : []),
    ...(priced ? ["cost_usd", "network_cost_usd", "pareto"].map(fieldColumn) : []),
    column("Power", "power_W", ({ result }) => result?.system?.power_W || null),
    column("GPUs", "", ({ result }) => result?.system?.gpus || null),
    column("Switches", "", ({ result }) => result?.system?.switches),
  ], entries, { open: ({ name }) => openEntry(name), isMarked: ({ isChosen }) => isChosen,
    hint: "Open a row to see its run in detail." });
}

/** @param {Study} study */
function rankingSection(study) {
  const drawn = drawnEntries(study);
  const ranking = rankingFigure(study);
  const cost = costFigure(study);
  const reasons = reasonsComparison(drawn, study.sweep.rank_by?.metric ?? "");
  const bills = cost && accountComparison("What each costs", drawn.map(({ label, detail, result }) =>
    ({ label, detail, parts: billParts(result?.system) })), "cost_usd");
  // Two short lists are as tall as the chart beside them.
  const figures = cost && drawn.length <= 5
    ? [html("div", { class: "stack" }, ranking, reasons), cost] : [ranking, cost, reasons];
  return section("Ranking", confirmationFigure(study), figures, bills, rankingTable(study));
}

/**
 * @param {Study} study
 * @param {SweepPoint[]} points
 */
function troubleTable(study, points) {
  const values = (/** @type {SweepPoint} */ { parameters, tuned }) => {
    const all = { ...parameters, ...tuned };
    return parametersText(all, Object.keys(all)) || null;
  };
  const why = (/** @type {SweepPoint} */ { error, result }) =>
    (error ? sweepProse(study, error) : result && resultAlarms(result).join(" "));
  return points.length > 0 && sortableTable([
    { ...fieldColumn("design"), value: ({ design }) => design || null },
    computedColumn("Parameters", "", values),
    { ...computedColumn("Status", "", (point) => (point.ruled_out ? "ruled out" : point.status)),
      isBad: (point) => !point.ruled_out && point.status !== "skipped" },
    computedColumn("Why", "", why),
  ], points);
}

/** @param {Sweep} sweep */
function sweepPage(sweep) {
  const study = studyOf(sweep);
  const { designs, paths } = study;
  const runs = [...sweep.points, ...(sweep.packet_points ?? []).map((point) =>
    ({ ...point, parameters: { ...point.parameters, fidelity: "packet" } }))];
  const troubled = runs.filter(({ status, ruled_out }) => status !== "ok" && !ruled_out);
  const total = counted(runs.length, "run");
  const confirmed = packetEntries(study);
  const compared = confirmed.length > 0 ? confirmed : contenders(study);
  const trouble = troubled.length > 0 ? [`${troubled.length} of ${total} did not pass.`] : [];
  const skipped = (sweep.skipped ?? []).map(({ reason, ...point }) =>
    ({ ...point, status: /** @type {const} */ ("skipped"), error: reason }));
  const inWords = (/** @type {string[]} */ lines = []) =>
    lines.map((line) => sweepProse(study, line));
  const serves = study.entries.some(({ result }) => result?.rows.some(isInference));
  return [
    pageHead(sweep.name, undefined, sweep.search
      ? `A search of ${counted(sweep.search.points, "point")} in ${total}`
      : `${designs.length > 1 ? `${counted(designs.length, "design")} in ` : ""}${total}`),
    sweepAnswer(study),
    textList([...trouble, ...inWords(sweep.failures)], "alarms"),
    textList(inWords(sweep.warnings), "warnings"),
    winnerFacts(study),
    latencyComparison(contenders(study).slice(0, 6)),
    serves && section("Serving", contenderCurves(study)),
    rankingSection(study),
    searchSection(study),
    section("Runs that did not pass", troubleTable(study, troubled)),
    flowComparison(compared.slice(0, 6)),
    packetComparison(compared),
    // A search runs too few neighbours to join them into lines.
    section("Curves", !sweep.search && paths.map((path) => parameterFigure(study, path)),
      !serves && contenderCurves(study)),
    section("How busy each design's links were", mapComparison(contenders(study).slice(0, 6))),
    section("Points that cannot work or are ruled out",
      troubleTable(study, [...runs.filter(({ ruled_out }) => ruled_out), ...skipped])),
    entryInDetail(study),
  ];
}
