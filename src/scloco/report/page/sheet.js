// The CSV sheet of names. _sheet.py reads the same file, by the same rules.

/** Keep a spreadsheet from taking a text for a formula, a number or a date. @param {string} text */
function guarded(text) {
  const isWholeNumber = /^(0|[1-9]\d{0,10})$/.test(text);
  const isAtRisk = /^[-=+@'\s]/.test(text) || (/^[\d.][\d\s.,:/eE%-]*$/.test(text) && !isWholeNumber);
  return isAtRisk ? `'${text}` : text;
}

/** @param {string} text */
function unguarded(text) {
  return text.replace(/^'(?=[-=+@'\s\d.])/, "");
}

/** @param {Entry[]} entries */
function writeSheet(entries) {
  const rows = clusters.map((cluster, position) => {
    const { name, note } = entries[position];
    const cells = [cluster.label, String(cluster.cells), name.trim(), note, cluster.cells_id];
    return cells.map((cell) => `"${guarded(cell).replaceAll('"', '""')}"`).join(",");
  });
  // The first character tells Excel the encoding.
  return `\ufeffcluster,n_cells,name,note,cells_id\r\n${rows.join("\r\n")}\r\n`;
}

/** @param {string} text @param {string} delimiter */
function parseRows(text, delimiter) {
  const field = new RegExp(`(?: *"((?:[^"]|"")*)"|([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n?|\\n|$)`, "gy");
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(field)) {
    rows[rows.length - 1].push(quoted === undefined ? plain : quoted.replaceAll('""', '"'));
    if (end !== delimiter) rows.push([]);
  }
  return rows;
}

/** What is left of a label when a spreadsheet has taken it for a number, or changed its case. @param {string} label */
function plainLabel(label) {
  const number = Number(label.replace(",", "."));
  return label.trim() && Number.isFinite(number) ? number : label.normalize().trim().toLowerCase();
}

/** Return the entries by the clusters' positions, or throw what is wrong with the sheet. @param {string} text */
function readSheet(text) {
  for (const delimiter of ",;\t") {
    const rows = parseRows(text, delimiter);
    const headers = rows.map((cells) => cells.map((cell) => cell.trim().toLowerCase()));
    const start = headers.findIndex((cells) => ["cluster", "n_cells", "name"].every((name) => cells.includes(name)));
    if (start >= 0) return placeRows(headers[start], rows, start + 1);
  }
  throw new Error("it needs the columns cluster, n_cells and name");
}

/** @param {string[]} header @param {string[][]} rows @param {number} first */
function placeRows(header, rows, first) {
  /** @type {Map<number, Partial<Entry>>} */
  const entries = new Map();
  const problems = [];
  for (let row = first; row < rows.length; row++) {
    const cellOf = (/** @type {string} */ column) => unguarded(rows[row][header.indexOf(column)] ?? "");
    const name = cellOf("name");
    if (!cellOf("cluster").trim() && !name.trim()) continue;
    const position = findCluster(cellOf("cluster"), cellOf("n_cells"), cellOf("cells_id"));
    const isContradicted = (entries.get(position)?.name ?? name) !== name;
    if (position < 0 || isContradicted) problems.push(`row ${row + 1} (${cellOf("cluster")})`);
    else entries.set(position, header.includes("note") ? { name, note: cellOf("note") } : { name });
  }
  if (problems.length) {
    const more = problems.length > 8 ? ` and ${problems.length - 8} more` : "";
    throw new Error(`no single cluster of this report fits ${problems.slice(0, 8).join(", ")}${more}`);
  }
  return entries;
}

/** The position of the one cluster that fits a row, or -1. @param {string} label @param {string} count @param {string} id */
function findCluster(label, count, id) {
  const size = Number(count.replace(/[.,]00?\s*$/, "").replace(/\D/g, ""));
  const fitting = clusters.filter((cluster) => {
    const isMeant = positionOf.has(label) ? cluster.label === label : plainLabel(cluster.label) === plainLabel(label);
    return isMeant && cluster.cells === size && ["", cluster.cells_id].includes(id.trim().toLowerCase());
  });
  return fitting.length === 1 ? clusters.indexOf(fitting[0]) : -1;
}
