// What colours the cells: their clusters, their names, a column, a gene or a list of genes.

const NO_VALUE = "#b9c0c8";
const SHADE_COUNT = 32;
/** From pale through orange to dark purple, so that a higher level is always darker. */
const SHADES = Array.from({ length: SHADE_COUNT }, (_, shade) => {
  const level = shade / (SHADE_COUNT - 1);
  return `hsl(${50 - 110 * level} ${25 + 65 * Math.min(4 * level, 1)}% ${87 - 65 * level}%)`;
});
let colouring = "clusters";

/** @param {string} wanted */
function colourBy(wanted) {
  colouring = wanted;
  tell("colouring");
}

/** @param {Embedding} embedding */
function startColouring(embedding) {
  const select = byId("colouring", HTMLSelectElement);
  select.addEventListener("change", () => colourBy(select.value));
  on(["genes", "colouring"], () => {
    const genes = embedding.tiles ? genesInView() : [];
    const choices = [
      ["clusters", "Clusters"],
      ["names", "Names"],
      ...embedding.columns.map(({ name }, column) => [`column ${column}`, name]),
      ...(embedding.tiles && listedGenes.length > 1 ? [["list", `Mean of the ${listedGenes.length} genes`]] : []),
      ...genes.map((gene) => [`gene ${gene}`, geneHeading(gene)]),
    ];
    fill(select, ...choices.map(([value, text]) => make("option", { value }, text)));
    if (!choices.some(([value]) => value === colouring)) colouring = "clusters";
    select.value = colouring;
  });
}

/** @param {Embedding} embedding @returns {Paint} */
function paintOf(embedding) {
  const [kind, number] = colouring.split(" ");
  const { tiles } = embedding;
  if (kind === "column") return paintOfValues(embedding.columns[Number(number)]);
  if (kind === "names") return paintOfNames(embedding);
  if (tiles && kind === "gene") return paintOfGenes(tiles, [Number(number)]);
  if (tiles && kind === "list") return paintOfGenes(tiles, listedGenes);
  const inFront = highlighted();
  const colours = clusters.map(({ colour }, position) => (inFront.has(position) ? colour : `${colour}66`));
  return {
    colour: (point) => colours[embedding.clusters[point]],
    layer: (point) => Number(inFront.has(embedding.clusters[point])),
    describe: () => "",
    legend: [],
  };
}

/** A name has the colour of its first cluster. @param {Embedding} embedding */
function paintOfNames(embedding) {
  const names = positions.map(nameOf);
  const values = [...new Set(names)].filter(Boolean);
  const colours = values.map((name) => clusters[names.indexOf(name)].colour);
  const codeOfCluster = names.map((name) => values.indexOf(name));
  const codes = embedding.clusters.map((position) => codeOfCluster[position]);
  return paintOfValues({ name: "Name", values, colours, codes });
}

/** @param {Embedding["columns"][number]} column @returns {Paint} */
function paintOfValues({ name, values, colours, codes }) {
  return {
    colour: (point) => colours[codes[point]] ?? NO_VALUE,
    layer: () => 0,
    describe: (point) => `${name}: ${values[codes[point]] ?? "none"}`,
    legend: values.map((value, code) => make("span", { className: "entry" }, swatch(colours[code]), value)),
  };
}

/** @param {NonNullable<Embedding["tiles"]>} tiles @param {number[]} genes @returns {Paint} */
function paintOfGenes(tiles, genes) {
  const byGene = genes.map(tileLevels);
  const level = byGene[0].map((_, tile) => byGene.reduce((sum, own) => sum + own[tile], 0) / genes.length);
  const top = Math.max(...level) || 1;
  const shades = level.map((own) => Math.round(((SHADE_COUNT - 1) * own) / top));
  const { lowest, highest } = genes.length > 1 ? { lowest: 0, highest: 1 } : rangeOf(genes[0]);
  const valueAt = (/** @type {number} */ own) => (lowest + own * (highest - lowest)).toFixed(2);
  const title = genes.length > 1 ? `${genes.length} genes, each from 0 to 1` : geneHeading(genes[0]);

  const bar = make("span", { className: "scale" });
  bar.style.background = `linear-gradient(to right, ${SHADES.join(", ")})`;
  const pooling = `Each cell shows the mean of about ${counted(tiles.usual_cells)} neighbours in its cluster.`;
  const tooFew = tiles.of_points.includes(-1) && " Grey-blue cells are too few to pool.";
  return {
    colour: (point) => SHADES[shades[tiles.of_points[point]]] ?? NO_VALUE,
    layer: (point) => shades[tiles.of_points[point]] ?? 0,
    describe: (point) =>
      tiles.of_points[point] < 0 ? "" : `${title}: about ${valueAt(level[tiles.of_points[point]])}`,
    legend: [make("b", {}, title), ` ${valueAt(0)}`, bar, valueAt(top), aside(pooling, tooFew)],
  };
}
