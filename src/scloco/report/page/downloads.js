// The tables of all clusters, and the names of files.

function startDownloads() {
  byId("download-list", HTMLElement).addEventListener("click", () => downloadTable("clusters", listValues()));
  byId("download-markers", HTMLElement).addEventListener("click", () => downloadTable("markers", allMarkerValues()));
}

/** Name a file by what it holds, its report and the time, so that two are never mixed up. @param {string} what @param {string} extension */
function fileName(what, extension) {
  const study = report.title.includes(report.groupby) ? report.title : `${report.title} ${report.groupby}`;
  const time = new Date().toLocaleString("sv").replaceAll(":", "");
  const words = [what.slice(0, 60), study.slice(0, 60), time].join(" ").match(/[\p{L}\p{N}-]+/gu) ?? [];
  return `${words.join("_")}.${extension}`;
}

/** Return the file's name. @param {string} what @param {string} extension @param {Blob} content */
function download(what, extension, content) {
  const name = fileName(what, extension);
  make("a", { href: URL.createObjectURL(content), download: name }).click();
  return name;
}

/** @param {string} what @param {Value[][]} rows */
function downloadTable(what, rows) {
  return download(what, "csv", asCsv(rows));
}

/** @returns {Value[][]} */
function listValues() {
  const rows = clusters.map((cluster, position) => [
    cluster.label,
    cluster.cells,
    cluster.genes_per_cell,
    cluster.mito_share,
    cluster.verdict,
    cluster.closest,
    concerns(cluster).join(", "),
    cluster.markers.genes
      .slice(0, GENES_SHOWN)
      .map((marker) => marker.gene)
      .join(", "),
    nameOf(position),
    lineageOf(position),
    entries[position].action,
  ]);
  const measures = ["Cells", "Median genes per cell", "Median mitochondrial share"];
  return [["Cluster", ...measures, "Verdict", "Closest", "Flags", "Markers", "Name", "Lineage", "Action"], ...rows];
}

/** @returns {Value[][]} */
function allMarkerValues() {
  const rows = clusters.flatMap(({ label, markers }, position) =>
    markers.genes.map((marker, place) => {
      return [
        label,
        nameOf(position),
        lineageOf(position),
        place + 1,
        ...markerValues(marker, markers, "all other cells"),
      ];
    }),
  );
  return [["Cluster", "Name", "Lineage", "Rank", ...MARKER_HEADINGS], ...rows];
}
