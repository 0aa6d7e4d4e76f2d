// The page of one run, whose lower part also shows one point of a sweep.

/** @param {Result} result */
function resultFacts({ system = {}, measured, time_us }) {
  /** @type {(field: string, label: string) => [string, string] | false} */
  const fact = (field, label) =>
    (system[field] ?? 0) > 0 && [label, valueText(field, system[field])];
  const partly = (system.gpus_used ?? 0) > 0 && system.gpus_used !== system.gpus;
  const error = measured?.median_error_percent;
  return factTiles([
    ["Simulated time", timeText(time_us)],
    fact("nodes", "Nodes"),
    partly ? ["GPUs used", `${valueText("", system.gpus_used)} of ${valueText("", system.gpus)}`]
      : fact("gpus", "GPUs"),
    fact("switches", "Switches"),
    fact("cables", "Cables"),
    fact("cost_usd", "Cost"),
    fact("power_W", "Power"),
    isNumber(error) &&
      [measured?.fitted ? "Median error, fitted" : "Median error", valueText("median_error_percent", error)],
  ]);
}

/**
 * What a reader must not miss.
 * @param {Result} result
 */
function resultAlarms({ rows, expectations = [] }) {
  const failed = expectations.filter(({ passed }) => !passed).length;
  return [
    ...(rows.some((row) => row.verified === false) ? ["A payload was wrong; see the rows."] : []),
    ...(failed > 0 ? [`${counted(failed, "expectation")} failed.`] : []),
  ];
}

/** @param {Result} result */
function expectationSection({ expectations = [] }) {
  /** @type {(label: string, field: string) => Column} */
  const inUnit = (label, field) =>
    ({ label, value: (row) => row[field], text: (row) => valueText(row.metric, row[field]) });
  const where = (/** @type {Row} */ row) => whereText(row.where);
  return section("Expectations", expectations.length > 0 && sortableTable([
    fieldColumn("passed"),
    { label: "Metric", value: (row) => row.metric, text: (row) => fieldLabel(row.metric) },
    { label: "Where", value: (row) => where(row) || null, text: where },
    inUnit("At least", "min"), inUnit("At most", "max"), inUnit("Value", "value"),
  ], expectations));
}

/** @param {Result} result */
function slowdownFigure({ workloads = [] }) {
  const bars = workloads.flatMap(({ name, time_us, slowdown }, index) => isNumber(slowdown)
    ? [{ label: name, detail: timeText(time_us), text: valueText("slowdown", slowdown),
      parts: [{ value: slowdown, colour: seriesColour(index) }] }]
    : []).sort((a, b) => b.parts[0].value - a.parts[0].value);
  return bars.length > 1 && figure("Time against running alone", barList(bars.slice(0, MOST_BARS)),
    bars.length > MOST_BARS && `These ${MOST_BARS} of ${bars.length} suffer most.`);
}

/** @param {Result} result */
function performanceSection(result) {
  const sources = groupedBy(result.rows, (row) => row.workload ?? "simulated")
    .map(([name, rows], index) => ({ name, colour: seriesColour(index), rows }));
  return section("Performance", slowdownFigure(result),
    curveFigures(sources.slice(0, SERIES_COLOURS.length)), stepsFigure(result.rows));
}

/** @param {Result} result */
function rowSection({ rows, row_count }) {
  const sample = `The table and the charts hold an even sample of the run's ` +
    `${counted(row_count, "row")}; --out saves them all.`;
  return section("Rows", rows.length < row_count && html("p", { class: "wide aside" }, sample),
    rowTable(rows));
}

/** @param {Result} result */
function noteSection({ notes = [], unmeasured = [], rows, measured, scenario, system }) {
  const lines = [...notes];
  if (rows.some((row) => isNumber(row.uncertainty))) lines.push(UNCERTAINTY_NOTE);
  if (unmeasured.length > 0) lines.push(`No measurement stands behind: ${unmeasured.join("; ")}.`);
  if (measured) lines.push(`Measured: ${measured.source}`);
  if (system?.cost_usd) lines.push(COST_NOTE);
  return section("Assumptions and notes", textList(lines, "notes"),
    scenario && html("details", { class: "wide" }, html("summary", {}, "The scenario"),
      html("pre", {}, JSON.stringify(scenario, null, 2))));
}

/**
 * @param {Result} result
 * @param {?Timeline} timeline
 */
function resultSections(result, timeline) {
  return [expectationSection(result), latencySection(result), flowSection(result),
    performanceSection(result), reasonsSection(result), packetSection(result),
    topologySection(result), timelineSection(timeline), rowSection(result), noteSection(result)];
}

/**
 * @param {Result} result
 * @param {?Timeline} timeline
 */
function resultPage(result, timeline) {
  return [
    pageHead(result.name, result.scenario?.description, result.setting),
    answerBox(resultAnswer(result), result.bottleneck),
    textList(resultAlarms(result), "alarms"),
    resultFacts(result),
    ...resultSections(result, timeline),
  ];
}
