// What colours the cells: their clusters, names or lineages, their depth, a column, a gene or a list of genes.

const NO_VALUE = "#b9c0c8";
const SHADE_COUNT = 32;
/** From pale through orange to dark purple, so that a higher level is always darker. */
const SHADES = Array.from({ length: SHADE_COUNT }, (_, shade) => {
  const level = shade / (SHADE_COUNT - 1);
  return `hsl(${50 - 110 * level} ${25 + 65 * Math.min(4 * level, 1)}% ${87 - 65 * level}%)`;
});
/** The scale of a list's mean reaches at least this, so that genes of a few cells stay pale. */
const LEAST_TOP_OF_LIST = 0.4;
/** The clusters' medians that can colour their cells. @type {Record<string, "genes_per_cell" | "mito_share">} */
const QUALITIES = { "Genes per cell": "genes_per_cell", "Mitochondrial share": "mito_share" };
let colouring = "clusters";

/** @param {string} wanted */
function colourBy(wanted) {
  colouring = wanted;
  tell("colouring");
}

function isColouredByClusters() {
  return ["clusters", "names", "lineages"].includes(colouring);
}

/** @param {Embedding} embedding */
function startColouring(embedding) {
  const select = byId("colouring", HTMLSelectElement);
  select.addEventListener("change", () => colourBy(select.value));
  on(["genes", "colouring"], () => {
    const genes = embedding.genes ? genesInView() : [];
    const choices = [
      ["clusters", "Clusters"],
      ["names", "Names"],
      ["lineages", "Lineages"],
      ...Object.entries(QUALITIES).flatMap(([title, measure], number) =>
        clusters.some((cluster) => cluster[measure] !== null) ? [[`quality ${number}`, title]] : [],
      ),
      ...report.measurements.map((name, number) => [`measurement ${number}`, name]),
      ...embedding.columns.map(({ name }, column) => [`column ${column}`, name]),
      ...(embedding.genes && listedGenes.length > 1 ? [["list", `Mean of the ${listedGenes.length} genes`]] : []),
      ...genes.map((gene) => [`gene ${gene}`, geneHeading(gene)]),
    ];
    fill(select, ...choices.map(([value, text]) => make("option", { value }, text)));
    if (!choices.some(([value]) => value === colouring)) colouring = "clusters";
    select.value = colouring;
  });
}

/** By clusters, those that are not `inFront` are paler. @param {Embedding} embedding @param {Set<number>} inFront @returns {Paint} */
function paintOf(embedding, inFront) {
  const [kind, text] = colouring.split(" ");
  const number = Number(text);
  if (kind === "column") return paintOfValues(embedding.columns[number]);
  if (kind === "names" || kind === "lineages") return paintOfGroups(embedding, kind === "names" ? "Name" : "Lineage");
  if (kind === "quality") return paintOfQuality(embedding, ...Object.entries(QUALITIES)[number]);
  if (kind === "measurement")
    return paintOfTiles(embedding, report.measurements[number], embedding.measurements[number]);
  if (kind === "gene") return paintOfGene(embedding, number);
  if (kind === "list") return paintOfList(embedding, listedGenes);
  const colours = clusters.map(({ colour }, position) => (isDiscarded(position) ? NO_VALUE : colour));
  return {
    colour: (point) => colours[embedding.clusters[point]] + (inFront.has(embedding.clusters[point]) ? "" : "66"),
    layer: (point) => Number(inFront.has(embedding.clusters[point])),
    describe: () => "",
    key: null,
  };
}

/** A name or a lineage has the colour of its first cluster. @param {Embedding} embedding @param {string} name */
function paintOfGroups(embedding, name) {
  const groups = positions.map((position) => (isDiscarded(position) ? "" : groupOf(position)));
  const values = [...new Set(groups)].filter(Boolean);
  const colours = values.map((group) => clusters[groups.indexOf(group)].colour);
  const codeOfCluster = groups.map((group) => values.indexOf(group));
  const codes = embedding.clusters.map((position) => codeOfCluster[position]);
  return paintOfValues({ name, values, colours, codes });
}

/** @param {Embedding["columns"][number]} column @returns {Paint} */
function paintOfValues({ name, values, colours, codes }) {
  return {
    colour: (point) => colours[codes[point]] ?? NO_VALUE,
    layer: () => 0,
    describe: (point) => `${name}: ${values[codes[point]] ?? "none"}`,
    key: { title: name, swatches: values.map((text, code) => ({ text, colour: colours[code] })) },
  };
}

/** @param {Embedding} embedding @param {string} title @param {"genes_per_cell" | "mito_share"} measure */
function paintOfQuality(embedding, title, measure) {
  const medians = clusters.map((cluster) => cluster[measure]);
  const written = measure === "mito_share" ? finePercent : figures;
  const range = [0, Math.max(...medians.map(Number))];
  return paintOfNumbers(title, embedding.clusters, medians, range, written, "Each cell shows its cluster's median.");
}

/** @param {Embedding} embedding @param {number} gene */
function paintOfGene(embedding, gene) {
  const { lowest, highest, top } = rangeOf(gene);
  const values = tileLevels(gene).map((level) => lowest + level * (highest - lowest));
  return paintOfTiles(embedding, geneHeading(gene), values, [lowest, top]);
}

/** @param {Embedding} embedding @param {number[]} genes */
function paintOfList(embedding, genes) {
  const byGene = genes.map((gene) => {
    const { lowest, highest, top } = rangeOf(gene);
    return tileLevels(gene).map((level) => (level * (highest - lowest)) / (top - lowest || 1));
  });
  const means = byGene[0].map((_, tile) => byGene.reduce((sum, own) => sum + own[tile], 0) / genes.length);
  const range = [0, Math.max(LEAST_TOP_OF_LIST, ...means)];
  return paintOfTiles(embedding, `${genes.length} genes, each from 0 to 1`, means, range);
}

/** @param {Embedding} embedding @param {string} title @param {(number | null)[]} values of the tiles @param {number[]} [range] */
function paintOfTiles({ tiles, tile_cells }, title, values, range) {
  const known = values.filter((value) => value !== null);
  const pooling = `Each cell shows the mean of about ${counted(tile_cells)} nearby cells of its cluster.`;
  const tooFew = tiles.includes(-1) || known.length < values.length ? " Grey-blue cells are too few to pool." : "";
  const ofValues = known.length ? [Math.min(...known), Math.max(...known)] : [0, 0];
  return paintOfNumbers(title, tiles, values, range ?? ofValues, figures, pooling + tooFew);
}

/**
 * @param {string} title
 * @param {number[]} groups of the points
 * @param {(number | null)[]} values of the groups
 * @param {number[]} range
 * @param {(value: number) => string} written
 * @param {string} meaning
 * @returns {Paint}
 */
function paintOfNumbers(title, groups, values, [lowest, highest], written, meaning) {
  const shadeOf = (/** @type {number} */ value) =>
    Math.round(((SHADE_COUNT - 1) * (value - lowest)) / (highest - lowest || 1));
  const shades = values.map((value) => (value === null ? -1 : shadeOf(value)));
  return {
    colour: (point) => SHADES[shades[groups[point]]] ?? NO_VALUE,
    layer: (point) => shades[groups[point]] ?? -1,
    describe: (point) => {
      const value = values[groups[point]] ?? null;
      return value === null ? "" : `${title}: about ${written(value)}`;
    },
    key: { title, scale: { lowest: written(lowest), highest: written(highest), meaning } },
  };
}
