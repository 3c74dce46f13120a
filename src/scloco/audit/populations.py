"""The tree of the clusters, with a verdict on each fork. A population is a branch with no gap inside."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from scloco._typing import Array
from scloco.audit.cells import Cells
from scloco.audit.comparisons import Comparisons
from scloco.audit.gaps import GAP_DENSITY
from scloco.audit.neighbours import HANDFUL, N_NEIGHBOURS
from scloco.audit.pairs import DOUBT, Pair, Verdict
from scloco.tree import Tree, gene_distances, link

# A false gap in a whole branch would split every population above it. Beside fewer cells, it must be beyond doubt.
_FEW_CELLS = 100


@dataclass(frozen=True)
class JudgedTree:
    """A tree, and arrays over its forks that compare each one's two branches."""

    tree: Tree
    verdict: Array
    separation: Array
    border_density: Array

    def heads(self, sizes: Array) -> Array:
        """Return the largest cluster of each cluster's population."""
        heads = np.arange(len(sizes))
        for population in self.tree.cut_at_gaps(self.verdict == Verdict.DISTINCT):
            clusters = np.sort(self.tree.leaves[population])
            heads[clusters] = clusters[sizes[clusters].argmax()]
        return heads


def judge_tree(cells: Cells, comparisons: Comparisons, noise_group: Array, distances: Array) -> JudgedTree:
    """Build the tree, and compare the branches of each fork. `distances` are those between the clusters' centres."""
    if cells.embedding is None:
        tree = link(gene_distances(cells.values, cells.labels, noise_group), noise_group)
    else:
        tree = link(cdist(cells.centres, cells.centres), noise_group)
    forks = tree.forks
    comparisons.measure(forks)
    pairs = [_compare_branches(comparisons, left, right, distances) for left, right in forks]

    verdicts = []
    has_gap_inside = np.full(tree.root + 1, False)
    for fork, ((left, right), pair) in enumerate(zip(forks, pairs, strict=True)):
        is_merged = noise_group[left[0]] == noise_group[right[0]]
        has_gap_below = has_gap_inside[tree.children[fork]].any()
        verdicts.append(Verdict.NOISE if is_merged else _verdict(pair, is_first_gap=not has_gap_below))
        has_gap_inside[tree.n_leaves + fork] = has_gap_below or verdicts[-1] == Verdict.DISTINCT
    return JudgedTree(
        tree=tree,
        verdict=np.array(verdicts),
        separation=np.array([pair.best_separation for pair in pairs]),
        border_density=np.array([pair.density.value for pair in pairs]),
    )


def _verdict(pair: Pair, *, is_first_gap: bool) -> Verdict:
    """Judge two branches that were not merged as noise."""
    doubt = DOUBT if is_first_gap and pair.sides.n_smaller < _FEW_CELLS else 0
    return Verdict.DISTINCT if pair.has_gap(doubt) else Verdict.CONTINUOUS


def _compare_branches(comparisons: Comparisons, left: Array, right: Array, distances: Array) -> Pair:
    """Compare two branches as wholes, unless their nearest clusters show that this misleads.

    Two stretches of a bent path seem to have a gap, though their ends meet. And a wide branch can hide a gap, by
    reaching past a cluster that none of its own touches.
    """
    between = distances[np.ix_(left, right)]
    rows, columns = np.unravel_index(np.argsort(between, axis=None, kind="stable")[:N_NEIGHBOURS], between.shape)
    nearest_pairs = list(zip(left[rows], right[columns], strict=True))
    nearest = comparisons[nearest_pairs[0]]
    pooled = comparisons[left, right]
    if pooled.has_gap():
        ends_meet = nearest.density.value > GAP_DENSITY and nearest.sides.n_smaller >= HANDFUL
        return nearest if ends_meet else pooled
    return nearest if all(comparisons[pair].has_gap() for pair in nearest_pairs) else pooled
