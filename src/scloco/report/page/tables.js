// The small tables that the views share.

/** @param {string[]} headings @param {Child[][]} rows */
function table(headings, rows) {
  const head = make("tr", {}, ...headings.map((heading) => make("th", { scope: "col" }, heading)));
  const body = rows.map((cells) => make("tr", {}, ...cells.map((cell) => make("td", {}, cell))));
  return make("table", {}, make("thead", {}, head), make("tbody", {}, ...body));
}

/** A share, as a bar and a number. @param {number | null} share @param {string} after */
function meter(share, after = "") {
  if (share === null) return after || "–";
  const bar = make("span");
  bar.style.width = percent(Math.max(share, 0));
  return make("span", { className: "share" }, make("span", { className: "meter" }, bar), `${percent(share)} ${after}`);
}

/** @param {string} gene */
function geneLink(gene) {
  return link(gene, () => lookUp(gene));
}

/** @param {Marker[]} markers @param {string} others @param {string} otherwise */
function markerTable(markers, others, otherwise) {
  if (!markers.length) return aside(otherwise);
  const rows = markers.map((marker) => [
    geneLink(marker.gene),
    meter(marker.pct_group),
    meter(marker.pct_reference),
    foldChange(marker.logfoldchange),
  ]);
  return table(["Gene", "Cells with it, here", others, "Higher by"], rows);
}

/** @param {number | null} log2 */
function foldChange(log2) {
  if (log2 === null) return "–";
  return 2 ** log2 > 100 ? "over 100×" : `${(2 ** log2).toFixed(log2 < 3.3 ? 1 : 0)}×`;
}
