// The small tables that the views share. Each can be downloaded.

/** @template Row @param {string} title @param {Column<Row>[]} columns @param {Row[]} rows */
function table(title, columns, rows) {
  const cellsOf = (/** @type {Row} */ row) =>
    columns.map(({ value, draw }) => (draw ? draw(row) : String(value(row) ?? "–")));
  const values = () => [
    columns.map(({ heading }) => heading),
    ...rows.map((row) => columns.map(({ value }) => value(row))),
  ];
  const headings = columns.map(({ heading }) => heading);
  return make("div", {}, grid(headings, rows.map(cellsOf)), downloadLink(title, values));
}

/** @param {Child[]} headings @param {Child[][]} rows */
function grid(headings, rows) {
  const head = make("tr", {}, ...headings.map((heading) => make("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell))));
  return make("table", {}, make("thead", {}, head), make("tbody", {}, ...body));
}

/** @param {string} title @param {() => Value[][]} rows */
function downloadLink(title, rows) {
  const button = link("Download", () => download(`${title}.csv`, rows()));
  return Object.assign(button, { className: "link download", ariaLabel: `Download ${title}` });
}

/** A share, as a bar and a number. @param {number | null} share @param {string} after */
function meter(share, after = "") {
  if (share === null) return "–";
  const bar = make("span");
  bar.style.width = percent(Math.max(share, 0));
  return make("span", { className: "share" }, make("span", { className: "meter" }, bar), `${percent(share)}${after}`);
}

/** @template Row @param {string} heading @param {(row: Row) => number | null} share @returns {Column<Row>} */
function shareColumn(heading, share) {
  return { heading, value: share, draw: (row) => meter(share(row)) };
}

/** @param {string} title @param {Marker[]} markers @param {string} others */
function markerTable(title, markers, others) {
  const within = report.batch_key ? `, within each ${report.batch_key}` : "";
  /** @type {Column<Marker>[]} */
  const columns = [
    { heading: "Gene", value: (marker) => marker.gene, draw: (marker) => geneLink(geneOf(marker)) },
    shareColumn("Cells with it, here", (marker) => marker.pct_group),
    shareColumn(others, (marker) => marker.pct_reference),
    {
      heading: `Higher by${within}`,
      value: ({ logfoldchange }) => (logfoldchange === null ? null : Number((2 ** logfoldchange).toPrecision(3))),
      draw: ({ logfoldchange }) => foldChange(logfoldchange),
    },
  ];
  // Scaled values have neither shares nor fold changes.
  const known = columns.filter(({ value }) => markers.some((marker) => value(marker) !== null));
  return make("div", {}, aside(howTested(markers[0])), table(title, known, markers));
}

/** @param {Marker} marker */
function howTested({ test }) {
  if (!test) return "";
  if (test === "donors") return `Each gene passed a test that it recurs from one ${report.batch_key} to the next.`;
  return `Tested within each ${report.batch_key}. Too few have these cells to tell whether a gene recurs in another.`;
}

/** @param {number | null} log2 */
function foldChange(log2) {
  if (log2 === null) return "–";
  return 2 ** log2 > 100 ? "over 100×" : `${(2 ** log2).toFixed(log2 < 3.3 ? 1 : 0)}×`;
}
