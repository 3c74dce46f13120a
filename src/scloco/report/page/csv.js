// Reading and writing CSV files, as inputs/text_files.py reads them.

/** Keep a spreadsheet from taking a text for a formula, a number or a date, and R from taking it for none. @param {string} text */
function guarded(text) {
  const isWholeNumber = /^(0|[1-9]\d{0,10})$/.test(text);
  const isAtRisk = /^([-=+@'\s]|NA$)/.test(text) || (/^[\d.][\d\s.,:/eE%-]*$/.test(text) && !isWholeNumber);
  return isAtRisk ? `'${text}` : text;
}

/** @param {string} text */
function unguarded(text) {
  return text.replace(/^'(?=[-=+@'\s\d.]|NA$)/, "");
}

/** Spell alike the names that look alike. @param {string} name */
function tidied(name) {
  const visible = name.normalize().replace(/[\u200b\ufeff]/g, "");
  return visible.trim().replace(/\s+/g, " ");
}

/** @param {Value[][]} rows */
function asCsv(rows) {
  const quoted = (/** @type {Value} */ cell) =>
    typeof cell === "string" ? `"${guarded(cell).replaceAll('"', '""')}"` : (cell ?? "");
  const lines = rows.map((cells) => `${cells.map(quoted).join(",")}\r\n`);
  // The first character tells Excel the encoding.
  return new Blob(["\ufeff", ...lines], { type: "text/csv" });
}

/** What is not Unicode is read as Western European. @param {Uint8Array} bytes */
function decoded(bytes) {
  const start = String.fromCharCode(...bytes.slice(0, 4));
  if (start === "PK\x03\x04") throw new Error("in your spreadsheet, save it as CSV UTF-8");
  const encoding = { "\xff\xfe": "utf-16le", "\xfe\xff": "utf-16be" }[start.slice(0, 2)] ?? "utf-8";
  try {
    return { text: new TextDecoder(encoding, { fatal: true }).decode(bytes), isUnicode: true };
  } catch {
    return { text: new TextDecoder("windows-1252").decode(bytes), isUnicode: false };
  }
}

/** Return the rows, up to the first cell whose quotation marks are broken. @param {string} text @param {string} delimiter */
function parseRows(text, delimiter) {
  const cell = new RegExp(` *(?:"((?:[^"]|"")*)"|(?![ "])([^${delimiter}\\r\\n]*))(${delimiter}|\\r\\n?|\\n|$)`, "gy");
  /** @type {string[][]} */
  const rows = [[]];
  for (const [, quoted, plain, end] of text.matchAll(cell)) {
    rows[rows.length - 1].push(quoted === undefined ? plain : quoted.replaceAll('""', '"'));
    if (!end) return { rows, isWhole: true };
    if (end !== delimiter) rows.push([]);
  }
  return { rows, isWhole: false };
}
