// A sweep's ranking, with the names and colours by which the page knows its entries.

/**
 * @typedef {object} EntryLook
 * @property {number} rank From 1.
 * @property {string} label The design, or the parameters where there is only one design.
 * @property {string} detail The parameters, where the label does not have them.
 * @property {string} name Both.
 * @property {string} colour
 * @property {Result} [result] Of the first seed.
 * @property {Result} [packetResult] The same, where it ran again with packets.
 */
/** @typedef {Ranked & EntryLook} Entry */
/**
 * @typedef {object} Study
 * @property {Sweep} sweep
 * @property {Entry[]} entries The best first.
 * @property {string[]} designs
 * @property {string[]} paths The swept parameters, without the seed.
 * @property {string} metric
 * @property {string} measure "time at size 1 GiB"
 */

/** @param {unknown} value */
const parameterText = (value) => (typeof value === "string" ? value : JSON.stringify(value) ?? "");

/**
 * The shortest end of a dotted path that no other of the paths shares.
 * @param {string} path
 * @param {string[]} paths
 */
function pathLabel(path, paths) {
  const keys = path.split(".");
  for (let length = 1; length < keys.length; length += 1) {
    const end = keys.slice(-length).join(".");
    const shared = paths.some((other) => other !== path && other.endsWith(`.${end}`));
    if (!shared && !/^(\d+|count)$/.test(end)) return end;
  }
  return path;
}

/**
 * @param {{parameters?: Row}} point
 * @param {string[]} shown
 * @param {string[]} paths
 */
function parametersText({ parameters = {} }, shown, paths = shown) {
  return shown.filter((path) => path in parameters)
    .map((path) => `${pathLabel(path, paths)} ${parameterText(parameters[path])}`).join(", ");
}

/**
 * @param {Sweep} sweep
 * @returns {Study}
 */
function studyOf(sweep) {
  const ranking = (sweep.ranking ?? []).filter(({ value }) => isNumber(value));
  const designs = distinct(sweep.points.map(({ design }) => design ?? ""));
  const paths = distinct(ranking.flatMap(({ parameters }) => Object.keys(parameters ?? {})));
  const keyOf = (/** @type {Ranked | SweepPoint} */ { design, parameters }) =>
    JSON.stringify([design ?? "", paths.map((path) => parameters?.[path])]);
  const runs = new Map(groupedBy(sweep.points.filter(({ result }) => result), keyOf));
  const reruns = new Map(groupedBy(sweep.packet_points ?? [], keyOf));
  const entries = ranking.map((ranked, index) => {
    const values = parametersText(ranked, paths);
    const byDesign = designs.length > 1 || values === "";
    const [label, detail] = byDesign ? [ranked.design || sweep.name, values] : [values, ""];
    const name = detail ? `${label}, ${detail}` : label;
    return { ...ranked, rank: index + 1, label, detail, name,
      colour: seriesColour(byDesign ? designs.indexOf(ranked.design ?? "") : index),
      result: runs.get(keyOf(ranked))?.[0].result,
      packetResult: reruns.get(keyOf(ranked))?.[0].result };
  });
  const metric = sweep.rank_by?.metric ?? "time_us";
  const measure = (sweep.rank_by?.text ?? metric).replace(metric, fieldLabel(metric))
    .replace("where bytes is", "at size");
  return { sweep, entries, designs, paths, metric, measure };
}

/**
 * The entries that ran again with packets, with what packets found, and the best of them first.
 * @param {Study} study
 * @returns {Entry[]}
 */
function packetEntries({ entries }) {
  return entries.flatMap((entry) => (entry.with_packets
    ? [{ ...entry, ...entry.with_packets, name: `${entry.name}, with packets`,
      result: entry.packetResult }] : [])).sort((a, b) => a.rank - b.rank);
}

/**
 * @param {Ranked} entry
 * @returns {[number, number] | undefined}
 */
function spreadOf({ min, max }) {
  return isNumber(min) && isNumber(max) && min < max ? [min, max] : undefined;
}
