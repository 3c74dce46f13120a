// The search box.

const MOST_GENES = 200;
/** So many missing names get suggestions at a time. */
const MOST_CORRECTED = 3;

function startQuery() {
  byId("query", HTMLTextAreaElement).addEventListener("input", readQuery);
}

function readQuery() {
  const typed = namesIn(byId("query", HTMLTextAreaElement).value);
  const missing = [...new Set(typed.map(({ name }) => name))].filter((name) => !findGenes(name).length);
  const genes = [...new Set(typed.flatMap(({ name }) => findGenes(name)))];
  const absent = `Not among the ${counted(geneNames.length)} genes of this report: ${missing.join(", ")}. `;
  const taken = [...new Set(typed.map(({ name }) => name))].flatMap((name) => {
    const symbols = antigens.get(name.toUpperCase())?.map((gene) => geneNames[gene]);
    return symbols ? [`${name} is shown by ${symbols.join(", ")}.`] : [];
  });
  fill(
    byId("missing", HTMLElement),
    taken.length > 0 && aside(taken.join(" ")),
    missing.length > 0 &&
      notice(
        absent,
        ...typed
          .filter(({ name }) => missing.includes(name))
          .slice(-MOST_CORRECTED)
          .flatMap(suggestions),
      ),
    genes.length > MOST_GENES && notice(`Only the first ${MOST_GENES} of ${genes.length} genes are shown.`),
  );

  listGenes(genes.slice(0, MOST_GENES));
  const isOneName = typed.filter(({ name }) => !missing.includes(name)).length === 1;
  if (genes.length) colourBy(isOneName || genes.length === 1 ? `gene ${genes[0]}` : "list");
  else colourBy(colouring);
  if (genes.length && view === "cluster" && !(report.embedding?.genes && isOneName)) showView("genes");
}

/** Each name and where it starts. A name may have spaces, as antibodies' do. @param {string} text */
function namesIn(text) {
  return [...text.matchAll(/[^\s,;](?:[^\n\t,;]*[^\s,;])?/g)].flatMap((piece) => {
    if (findGenes(piece[0]).length) return [{ name: piece[0], start: piece.index }];
    return [...piece[0].matchAll(/[^\s"'[\]]+/g)].map((word) => ({ name: word[0], start: piece.index + word.index }));
  });
}

/** @param {{ name: string, start: number }} typed */
function suggestions(typed) {
  const query = byId("query", HTMLTextAreaElement);
  const replace = (/** @type {string} */ gene) => {
    query.setRangeText(gene, typed.start, typed.start + typed.name.length);
    readQuery();
  };
  const links = genesSpeltLike(typed.name).flatMap((gene) => [link(gene, () => replace(gene)), " "]);
  return links.length ? [make("br"), `For ${typed.name}, did you mean: `, ...links] : [];
}
