// The genes that a misspelt name may mean.

const MOST_SUGGESTIONS = 6;

/** Those that are a slip or two away, and those that begin like it. The likeliest are first. @param {string} name */
function genesSpeltLike(name) {
  const typed = name.toUpperCase();
  const mostSlips = typed.length < 3 ? 0 : typed.length < 6 ? 1 : 2;
  const found = [];
  for (const [spelling, [gene]] of genesBySpelling) {
    if (spelling === geneIds[gene]?.toUpperCase() && spelling !== geneNames[gene].toUpperCase()) continue;
    const slips = spelling.startsWith(typed) ? 0 : slipsBetween(typed, spelling, mostSlips);
    if (slips <= mostSlips) found.push({ gene, slips, level: highestMean(gene) });
  }
  found.sort((first, second) => first.slips - second.slips || second.level - first.level);
  return [...new Set(found.map(({ gene }) => geneNames[gene]))].slice(0, MOST_SUGGESTIONS);
}

/**
 * Count the letters that are added, dropped, changed or swapped, and give up beyond `most`.
 * @param {string} first @param {string} second @param {number} most @returns {number}
 */
function slipsBetween(first, second, most) {
  if (first === second) return 0;
  if (!most || Math.abs(first.length - second.length) > most) return Infinity;
  let at = 0;
  while (first[at] === second[at]) at++;
  const skipping = (/** @type {number} */ own, /** @type {number} */ other) =>
    slipsBetween(first.slice(at + own), second.slice(at + other), most - 1);
  const isSwap = first[at] === second[at + 1] && first[at + 1] === second[at];
  return 1 + Math.min(skipping(1, 1), skipping(1, 0), skipping(0, 1), isSwap ? skipping(2, 2) : Infinity);
}
