/**
 * @typedef {object} Column
 * @property {string} label
 * @property {(row: any) => unknown} value What the column sorts by.
 * @property {(row: any) => string} text
 * @property {(row: any) => boolean} [isBad]
 */

const LONGEST_WHOLE_TABLE = 36;
const FIRST_ROWS_SHOWN = 15;
const MORE_ROWS_SHOWN = 500;
const LONGEST_UNBROKEN_CELL = 40;

/**
 * @param {string} field
 * @returns {Column}
 */
function fieldColumn(field) {
  return {
    label: capital(fieldLabel(field)),
    value: (row) => row[field],
    text: (row) => valueText(field, row[field]),
    isBad: (row) => field === "dropped" || field === "late" ? row[field] > 0
      : (field === "verified" || field === "passed") && row[field] === false,
  };
}

/** @param {unknown} value */
const isMissing = (value) => value === null || value === undefined;

/**
 * Empty cells come last in both directions, and "node2" comes before "node10".
 * @template T
 * @param {T[]} rows
 * @param {Column} column
 * @param {1 | -1} direction
 */
function sortedRows(rows, column, direction) {
  const collator = new Intl.Collator("en", { numeric: true });
  return [...rows].sort((first, second) => {
    const [a, b] = [column.value(first), column.value(second)];
    if (isMissing(a) || isMissing(b)) return Number(isMissing(a)) - Number(isMissing(b));
    if (isNumber(a) && isNumber(b)) return direction * (a - b);
    return direction * collator.compare(column.text(first), column.text(second));
  });
}

/**
 * Sorts all its rows, but draws only the first until asked for more. Empty columns are left out.
 * @param {Column[]} allColumns
 * @param {object[]} rows
 */
function sortableTable(allColumns, rows) {
  const columns = allColumns.filter((column) => rows.some((row) => !isMissing(column.value(row))));
  const kinds = columns.map((column) => {
    if (rows.some((row) => isNumber(column.value(row)))) return "number";
    return rows.some((row) => column.text(row).length > LONGEST_UNBROKEN_CELL) ? "prose" : "word";
  });
  const body = html("tbody");
  const count = html("span");
  const more = html("button", { type: "button" }, "Show more");
  const foot = html("p", { class: "table-foot" }, count, more);
  let ordered = rows;
  let shown = rows.length <= LONGEST_WHOLE_TABLE ? rows.length : FIRST_ROWS_SHOWN;

  const draw = () => {
    body.replaceChildren();
    filled(body, {}, ordered.slice(0, shown).map((row) => html("tr", {}, columns.map((column, i) =>
      html("td", { class: kinds[i] + (column.isBad?.(row) ? " bad" : "") }, column.text(row))))));
    count.textContent = `${WHOLE.format(shown)} of ${counted(rows.length, "row")}`;
    foot.hidden = shown >= rows.length;
  };
  const heads = columns.map((column, i) => {
    const button = html("button", { type: "button" }, column.label);
    const head = html("th", { class: kinds[i], scope: "col" }, button);
    button.addEventListener("click", () => {
      const rising = head.getAttribute("aria-sort") !== "ascending";
      for (const other of heads) other.removeAttribute("aria-sort");
      head.setAttribute("aria-sort", rising ? "ascending" : "descending");
      ordered = sortedRows(rows, column, rising ? 1 : -1);
      draw();
    });
    return head;
  });
  more.addEventListener("click", () => {
    shown += MORE_ROWS_SHOWN;
    draw();
  });
  draw();
  const table = html("table", {}, html("thead", {}, html("tr", {}, heads)), body);
  return wide(html("div", { class: "scroll", tabindex: 0 }, table), shown < rows.length && foot);
}

/** @param {Row[]} rows */
function rowTable(rows) {
  /** @type {Set<string>} */
  const fields = new Set();
  for (const row of rows) for (const field of Object.keys(row)) fields.add(field);
  const duration = (/** @type {Row} */ row) => (isFlow(row) ? row.end_us - row.start_us : null);
  /** @type {Column} */
  const durations =
    { label: "Duration", value: duration, text: (row) => valueText("time_us", duration(row)) };
  return rows.length > 0 && sortableTable([...[...fields].map(fieldColumn), durations], rows);
}
