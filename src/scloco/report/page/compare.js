// Two clusters side by side.

const GENES_EACH_WAY = 10;
/** Added to a gene's spread, so that one in a few cells does not lead. */
const LEAST_SPREAD = 0.1;
let beside = 0;
/** Once the reader has set the second cluster, only they change it. Until then the view opens on the closest. */
let isBesideSet = false;

/** @param {number} first @param {number} second */
function compare(first, second) {
  choose(first);
  beside = second;
  isBesideSet = true;
  showView("compare");
}

function startCompare() {
  const first = byId("first", HTMLSelectElement);
  const second = byId("second", HTMLSelectElement);
  first.addEventListener("change", () => choose(first.selectedIndex));
  second.addEventListener("change", () => compare(chosen, second.selectedIndex));
  on(["chosen"], () => {
    if (!isBesideSet && view !== "compare") beside = positionOf.get(clusters[chosen].closest ?? "") ?? 0;
  });
  on(["chosen", "edited", "genes", "view"], () => {
    if (view !== "compare") return;
    for (const select of [first, second]) fill(select, ...positions.map((each) => make("option", {}, titleOf(each))));
    first.selectedIndex = chosen;
    second.selectedIndex = beside;
    fill(byId("pair", HTMLElement), ...comparison([chosen, beside]));
  });
}

/** @param {number[]} pair @returns {Child[]} */
function comparison(pair) {
  if (pair[0] === pair[1]) return [notice("Choose two different clusters.")];
  const fact = (/** @type {string} */ heading, /** @type {(cluster: Cluster) => string} */ of) => [
    heading,
    ...pair.map((position) => of(clusters[position])),
  ];
  const facts = grid(
    ["", ...pair.map((position) => clusters[position].label)],
    [
      fact("Cells", (cluster) => counted(cluster.cells)),
      fact("Genes per cell", ({ genes_per_cell }) => (genes_per_cell === null ? "–" : figures(genes_per_cell))),
      fact("Closest", (cluster) => cluster.closest ?? "–"),
      fact("Flags", (cluster) => concerns(cluster).join(", ") || "–"),
    ],
  );
  if (Math.max(...pair) >= leafCount) return [facts, notice("One of them has too few cells to compare their genes.")];
  const ownValues = () =>
    pairValues(listedGenes, pair[0], pair[1], untested(pair[0], pair[1], "Your own genes, with no test."));
  const ownTitle = `your genes in ${labelsOf(pair)}`;
  const own = listedGenes.length
    ? [make("h3", {}, "Your genes"), pairTable(ownTitle, listedGenes, pair, ownValues)]
    : [];
  return [facts, ...own, ...higherIn(pair[0], pair[1], pair), ...higherIn(pair[1], pair[0], pair)];
}

/** @param {number} position @param {number} other @param {number[]} pair */
function higherIn(position, other, pair) {
  const [own, theirs] = [clusters[position], clusters[other]];
  const title = `Higher in ${own.label} than in ${theirs.label}`;
  const heading = make("h3", {}, title);
  const tested = own.pairs.find(({ reference }) => reference === theirs.label);
  if (tested?.genes.length) {
    const markers = tested.genes.slice(0, GENES_EACH_WAY);
    const values = () =>
      pairValues(markers.map(geneOf), position, other, (_, row) => markerValues(markers[row], tested, theirs.label));
    const basis = aside(`These genes passed a test between the two. ${howTested(tested)}`);
    return [heading, basis, pairTable(title, markers.map(geneOf), pair, values)];
  }
  if (tested) return [heading, aside("The genes were tested, and none passed.")];
  // The largest differences between two pieces of one cloud would be noise.
  if (own.merged_as === theirs.merged_as)
    return [heading, aside("Only noise divides these two, so no gene is listed.")];

  const genes = largestDifferences(position, other);
  const basis = `A plain difference of means, with no test.${report.batch_key ? ` It pools every ${report.batch_key}.` : ""}`;
  const values = () => pairValues(genes, position, other, untested(position, other, basis));
  return [heading, aside(basis), genes.length ? pairTable(title, genes, pair, values) : aside("No gene is.")];
}

/** @param {number[]} genes @param {number} position @param {number} other @param {(gene: number, row: number) => Value[]} valuesOf */
function pairValues(genes, position, other, valuesOf) {
  const rows = genes.map((gene, row) => {
    const means = [position, other].map((each) => Number(expressionIn(gene, each).mean.toFixed(2)));
    return [clusters[position].label, ...valuesOf(gene, row), ...means];
  });
  return [["Cluster", ...MARKER_HEADINGS, "Mean here", "Mean there"], ...rows];
}

/** Return what gives a gene's row under MARKER_HEADINGS. @param {number} position @param {number} other @param {string} basis */
function untested(position, other, basis) {
  return (/** @type {number} */ gene) => {
    const shares = [position, other].map((each) => expressionIn(gene, each).share);
    return [geneHeading(gene), clusters[other].label, ...shares, null, null, basis];
  };
}

/** The genes whose means differ by the most standard deviations. @param {number} position @param {number} other */
function largestDifferences(position, other) {
  const effects = geneNames.map((_, gene) => {
    const [here, there] = [expressionIn(gene, position), expressionIn(gene, other)];
    return (here.mean - there.mean) / (Math.sqrt((varianceOf(here) + varianceOf(there)) / 2) + LEAST_SPREAD);
  });
  const higher = [...effects.keys()].filter((gene) => effects[gene] > 0);
  return higher.sort((first, second) => effects[second] - effects[first]).slice(0, GENES_EACH_WAY);
}

/**
 * The file has no variances. Log values are about zero or one level, and spread by about a half around that.
 * @param {{ mean: number, share: number | null }} expression
 */
function varianceOf({ mean, share }) {
  if (share === null) return 1;
  return share && (mean ** 2 * (1 - share)) / share + share / 4;
}

/** @param {string} title @param {number[]} genes @param {number[]} pair @param {() => Value[][]} values */
function pairTable(title, genes, pair, values) {
  const [first, second] = pair.map((position) => clusters[position].label);
  const cellsOf = (/** @type {number} */ gene) =>
    pair.map((position) => {
      const { share, mean } = expressionIn(gene, position);
      return share === null ? mean.toFixed(2) : meter(share, ` · ${mean.toFixed(2)}`);
    });
  const rows = genes.map((gene) => [geneLink(gene), ...cellsOf(gene)]);
  return make(
    "div",
    {},
    grid([hasShares() ? "Cells with it · mean" : "Mean", first, second], rows),
    downloadLink(title, values),
  );
}
