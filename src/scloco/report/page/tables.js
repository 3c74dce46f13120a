// The small tables that the views share. Each can be downloaded.

const GENES_SHOWN = 12;
const MARKER_HEADINGS = [
  "Gene",
  "Compared with",
  "Share of cells here",
  "Share of cells there",
  "log2 fold change",
  "Adjusted p-value",
  "Test",
];

/** @template Row @param {string} title @param {Column<Row>[]} columns @param {Row[]} rows */
function table(title, columns, rows) {
  const values = () => [
    columns.map(({ heading }) => heading),
    ...rows.map((row) => columns.map(({ value }) => value(row))),
  ];
  return make("div", {}, gridOf(columns, rows), downloadLink(title, values));
}

/** @template Row @param {Column<Row>[]} columns @param {Row[]} rows */
function gridOf(columns, rows) {
  const cellsOf = (/** @type {Row} */ row) =>
    columns.map(({ value, draw }) => (draw ? draw(row) : String(value(row) ?? "–")));
  const headings = columns.map(({ heading }) => heading);
  return grid(headings, rows.map(cellsOf));
}

/** @param {Child[]} headings @param {Child[][]} rows */
function grid(headings, rows) {
  const head = make("tr", {}, ...headings.map((heading) => make("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell))));
  return make("table", {}, make("thead", {}, head), make("tbody", {}, ...body));
}

/** @param {string} title @param {() => Value[][]} rows */
function downloadLink(title, rows) {
  const button = link("Download", () => downloadTable(title, rows()));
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

/** @param {string} title @param {Comparison} comparison @param {string} reference @param {string} others */
function markerTable(title, comparison, reference, others) {
  const markers = comparison.genes.slice(0, GENES_SHOWN);
  const within =
    comparison.basis === "recurring" || comparison.basis === "within" ? `, within each ${report.batch_key}` : "";
  /** @type {Column<Marker>[]} */
  const columns = [
    { heading: "Gene", value: (marker) => marker.gene, draw: (marker) => geneLink(geneOf(marker)) },
    shareColumn("Cells with it, here", (marker) => marker.pct_group),
    shareColumn(others, (marker) => marker.pct_reference),
    {
      heading: `Higher by${within}`,
      value: ({ logfoldchange }) => logfoldchange,
      draw: ({ logfoldchange }) => foldChange(logfoldchange),
    },
  ];
  // Scaled values have neither shares nor fold changes.
  const known = columns.filter(({ value }) => markers.some((marker) => value(marker) !== null));
  const values = () => [
    MARKER_HEADINGS,
    ...comparison.genes.map((marker) => markerValues(marker, comparison, reference)),
  ];
  return make("div", {}, aside(howTested(comparison)), gridOf(known, markers), downloadLink(title, values));
}

/** A row under MARKER_HEADINGS. @param {Marker} marker @param {Comparison} comparison @param {string} reference @returns {Value[]} */
function markerValues(marker, comparison, reference) {
  const { pct_group, pct_reference, logfoldchange, pval_adj } = marker;
  const test = `Passed the test for a marker. ${howTested(comparison)}`.trim();
  return [geneHeading(geneOf(marker)), reference, pct_group, pct_reference, logfoldchange, pval_adj, test];
}

/** @param {Comparison} comparison */
function howTested({ basis }) {
  const batch = report.batch_key;
  const tooFew = "have these cells to tell whether a gene recurs in another.";
  const sentences = {
    recurring: `Each gene passed a test that it recurs from one ${batch} to the next.`,
    within: `Tested within each ${batch}. Too few ${tooFew}`,
    pooled: `Hardly any ${batch} has cells of both sides, so all were pooled. A gene may differ by ${batch}, and not by type.`,
    few: `Too few values of ${batch} ${tooFew}`,
  };
  return basis ? sentences[basis] : "";
}

/** @param {number | null} log2 */
function foldChange(log2) {
  if (log2 === null) return "–";
  return 2 ** log2 > 100 ? "over 100×" : `${(2 ** log2).toFixed(log2 < 3.3 ? 1 : 0)}×`;
}
