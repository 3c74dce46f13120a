// What the reader is looking at.

let chosen = 0;
/** The clusters of the branch that was clicked, if one was. @type {number[]} */
let branch = [];
let view = "cluster";
/** The genes of the search box. @type {number[]} */
let listedGenes = [];
/** The gene whose link was clicked last. It leaves the search box as it is. @type {number | null} */
let pickedGene = null;

/** @param {number} position @param {number[]} inBranch */
function choose(position, inBranch = []) {
  chosen = position;
  branch = inBranch;
  tell("chosen");
}

/** The chosen cluster and those that belong with it. */
function highlighted() {
  return new Set([chosen, ...(branch.length ? branch : twinsOf[chosen])]);
}

/** @param {string} wanted */
function showView(wanted) {
  view = wanted;
  tell("view");
}

/** @param {number[]} genes */
function listGenes(genes) {
  listedGenes = genes;
  pickedGene = null;
  tell("genes");
}

/** @param {number} gene */
function pickGene(gene) {
  pickedGene = gene;
  tell("genes");
  if (report.embedding?.genes) colourBy(`gene ${gene}`);
  else showView("genes");
}

function genesInView() {
  return [...new Set(pickedGene === null ? listedGenes : [...listedGenes, pickedGene])];
}

/** @param {string} label */
function clusterLink(label) {
  const position = positionOf.get(label) ?? 0;
  return link(titleOf(position), () => choose(position));
}

/** @param {number} gene */
function geneLink(gene) {
  return Object.assign(
    link(geneHeading(gene), () => pickGene(gene)),
    { className: "link gene" },
  );
}
