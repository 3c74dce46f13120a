// Finding a gene, and its expression in the clusters and the tiles that _expression.py packed.

const { genes: geneNames, ids: geneIds } = report.expression;
const antigens = new Map(Object.entries(report.expression.antigens));
const HIGHEST_LEVEL = 7;
let means = new Int16Array();
let percentages = new Int8Array();
let ranges = new Float32Array();
let levels = new Uint8Array();

/** @type {Map<string, number[]>} */
const genesBySpelling = new Map();

/** @param {string} name @param {number} gene */
function addSpelling(name, gene) {
  const known = genesBySpelling.get(name.toUpperCase()) ?? [];
  if (!known.includes(gene)) genesBySpelling.set(name.toUpperCase(), [...known, gene]);
}

/** @param {string} packed */
function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

async function loadExpression() {
  for (const names of [geneNames, geneIds]) names.forEach(addSpelling);
  for (const [gene, name] of geneNames.entries()) {
    // AnnData makes a repeated name unique with "-1", and Seurat with ".1". The first need not be the one expressed.
    const repeated = name.match(/^(.+)[-.]\d$/)?.[1];
    if (repeated && genesBySpelling.has(repeated.toUpperCase())) addSpelling(repeated, gene);
  }
  means = new Int16Array(await unpack(report.expression.means));
  percentages = new Int8Array(await unpack(report.expression.percentages));
  const tiles = report.embedding?.genes;
  if (!tiles) return;
  ranges = new Float32Array(await unpack(tiles.ranges));
  levels = new Uint8Array(await unpack(tiles.levels));
}

/** Find a symbol, an id or an antigen, whatever its case. Of several genes with one name, the most expressed is first. @param {string} name */
function findGenes(name) {
  const alike = genesBySpelling.get(name.toUpperCase()) ?? antigens.get(name.toUpperCase()) ?? [];
  const exact = antigens.has(name.toUpperCase()) ? [] : alike.filter((gene) => geneNames[gene].startsWith(name));
  return (exact.length ? exact : alike).toSorted((first, second) => highestMean(second) - highestMean(first));
}

/** @param {Marker} marker */
function geneOf(marker) {
  return marker.gene_id ? geneIds.indexOf(marker.gene_id) : geneNames.indexOf(marker.gene);
}

/** A symbol that several ids share needs its id too. @param {number} gene */
function geneHeading(gene) {
  const symbol = geneNames[gene];
  const isShared = findGenes(symbol).some((other) => other !== gene && geneNames[other] === symbol);
  return isShared ? `${symbol} (${geneIds[gene]})` : symbol;
}

/** The share is null where a zero does not mean "undetected". @param {number} gene @param {number} position */
function expressionIn(gene, position) {
  const at = gene * leafCount + position;
  return { mean: means[at] * report.expression.step, share: percentages[at] < 0 ? null : percentages[at] / 100 };
}

/** @param {number} gene */
function highestMean(gene) {
  return Math.max(...means.subarray(gene * leafCount, (gene + 1) * leafCount)) * report.expression.step;
}

/** Each tile's level, from 0 at the bottom of the gene's range to 1 at its top. @param {number} gene */
function tileLevels(gene) {
  const pairCount = levels.length / geneNames.length;
  const pairs = levels.subarray(gene * pairCount, (gene + 1) * pairCount);
  return [...pairs].flatMap((pair) => [(pair & 15) / HIGHEST_LEVEL, (pair >> 4) / HIGHEST_LEVEL]);
}

/** The range of its tiles, and the `top` of its colours, which is at least what one cell with the gene has. @param {number} gene */
function rangeOf(gene) {
  const [lowest, highest, whereOn] = ranges.subarray(3 * gene, 3 * gene + 3);
  return { lowest, highest, top: Math.max(highest, whereOn) };
}

/** Scaled values have none. */
function hasShares() {
  return percentages[0] >= 0;
}
