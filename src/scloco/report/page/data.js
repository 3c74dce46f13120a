// The report's content, and looking a gene up in it.

/** @type {ClusterReport} */
const report = JSON.parse(byId("report", HTMLScriptElement).text);
const clusters = report.clusters;
const positionOf = new Map(clusters.map((cluster, position) => [cluster.label, position]));
/** The clusters that have expression come first. */
const leafCount = report.nodes.filter((node) => node.is_leaf).length;
let means = new Int16Array();
let percentages = new Int8Array();

/** @type {Map<string, number[]>} */
const genesBySpelling = new Map();
for (const names of [report.expression.genes, report.expression.ids]) {
  for (const [gene, name] of names.entries()) {
    const known = genesBySpelling.get(name.toUpperCase()) ?? [];
    if (!known.includes(gene)) genesBySpelling.set(name.toUpperCase(), [...known, gene]);
  }
}

/** @param {string} packed */
function unpack(packed) {
  const text = atob(packed);
  const bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).arrayBuffer();
}

async function loadExpression() {
  means = new Int16Array(await unpack(report.expression.means));
  percentages = new Int8Array(await unpack(report.expression.percentages));
}

/** Find a symbol or an id, whatever its case. Several ids may share a symbol. @param {string} name */
function findGenes(name) {
  const alike = genesBySpelling.get(name.toUpperCase()) ?? [];
  const exact = alike.filter((gene) => report.expression.genes[gene] === name);
  return exact.length ? exact : alike;
}

/** The share is null where a zero does not mean "undetected". @param {number} gene @param {number} position */
function expressionIn(gene, position) {
  const at = gene * leafCount + position;
  return { mean: means[at] * report.expression.step, share: percentages[at] < 0 ? null : percentages[at] / 100 };
}

/** Say briefly why a cluster needs a decision. @param {Cluster} cluster */
function concerns(cluster) {
  return [
    cluster.mixture_of && "doublets?",
    cluster.verdict === "noise" && "merge?",
    cluster.explained_by && `split by ${cluster.explained_by}`,
    cluster.can_split && "gap inside",
    cluster.verdict === null && "too small",
    cluster.unnamed_because && "no name",
  ].flatMap((concern) => (concern ? [concern] : []));
}
