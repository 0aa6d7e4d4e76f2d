// The page of one run, whose lower part also shows one point of a sweep.

/** @param {Result} result */
function resultFacts({ system = {}, time_us }) {
  /** @type {(label: string, count?: ?number) => Fact | false} */
  const fact = (label, count) => isNumber(count) && count > 0 && [label, WHOLE.format(count)];
  const { gpus = 0, gpus_used = 0 } = system;
  return factTiles([
    ["Whole run", timeText(time_us)],
    fact("Nodes", system.nodes),
    gpus_used > 0 && gpus_used !== gpus
      ? ["GPUs used", `${WHOLE.format(gpus_used)} of ${WHOLE.format(gpus)}`] : fact("GPUs", gpus),
    fact("Switches", system.switches),
    fact("Cables", system.cables),
    ...costFacts(system),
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
    // Where no load is served, the answer says so.
    ...distinct(rows.filter((row) => isInference(row) && failsLoad(row) &&
      (row.workload || rows.some(isServed))).map(failureText)),
    ...rows.filter((row) => row.workload && isTraining(row) && row.fits === false)
      .map((row) => `“${row.workload}” does not fit in memory: ${memoryShortfall(row)}.`),
  ];
}

/** @param {Result} result */
function expectationSection({ expectations = [] }) {
  /** @type {(label: string, field: string) => Column} */
  const inUnit = (label, field) =>
    ({ label, value: (row) => row[field], text: (row) => valueText(row.metric, row[field]) });
  const where = (/** @type {Row} */ row) => whereText(row.where);
  return section("Expectations", expectations.length > 0 && sortableTable([
    computedColumn("Metric", "", (row) => capital(fieldLabel(row.metric))),
    fieldColumn("passed"),
    inUnit("Found", "value"), inUnit("At least", "min"), inUnit("At most", "max"),
    inUnit("Equal to", "equals"),
    { label: "Where", value: (row) => where(row) || null, text: where },
  ], expectations));
}

/** @param {Result} result */
function rowSection(result) {
  const { rows, row_count } = result;
  const note = sentences(rows.length < row_count && "The table and the charts hold an even sample " +
    `of the run's ${counted(row_count, "row")}; --out saves them all.`, rowsNote(result));
  return section(row_count === 1 ? "All figures" : "Rows",
    note && html("p", { class: "wide aside" }, note), rowTable(result));
}

/** @param {Result} result */
function noteSection({ notes = [], unmeasured = [], rows, measured, scenario, system }) {
  const lines = notes.map((note) => prose(note));
  if (rows.some((row) => isNumber(row.uncertainty))) lines.push(UNCERTAINTY_NOTE);
  if (unmeasured.length > 0) {
    lines.push(prose(`No measurement stands behind: ${unmeasured.join("; ")}.`));
  }
  if (measured) lines.push(`Measured: ${measured.source}`);
  if (system?.cost_usd && !system.bill) lines.push(costNote(system));
  return section("Assumptions and notes", textList(lines, "notes"),
    scenario && folded("The scenario", html("pre", {}, JSON.stringify(scenario, null, 2))));
}

/**
 * The sentence of several workloads starts with their times, which the page has as a figure.
 * @param {string} text
 * @param {Result} [result]
 */
function bottleneckText(text, result) {
  return prose(result?.workloads ? text.slice(Math.max(0, text.lastIndexOf("Bottleneck: "))) : text);
}

/** @param {Result} result */
function resultAnswer(result) {
  const load = result.workloads ? undefined : busiestLoad(result.rows.filter(isInference));
  return answerBox(measuredAnswer(result), kindOf(result).answer(result),
    bottleneckText(load?.explanation ?? result.bottleneck ?? "", result));
}

/**
 * @param {Result} result
 * @param {?Timeline} timeline
 */
function resultBody(result, timeline) {
  const sections = [latencySection(result), leadSection(result)];
  return [resultAnswer(result), textList(resultAlarms(result), "alarms"), resultFacts(result),
    measuredSection(result), ...(result.workloads ? sections.reverse() : sections),
    flowSection(result), reasonsSection(result), expectationSection(result), packetSection(result),
    topologySection(result), timelineSection(timeline), rowSection(result), billSection(result),
    noteSection(result)];
}

/**
 * @param {Result} result
 * @param {?Timeline} timeline
 */
function resultPage(result, timeline) {
  return [pageHead(result.name, result.scenario?.description, prose(result.setting ?? "")),
    ...resultBody(result, timeline)];
}
