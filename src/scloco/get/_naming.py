"""Naming clusters after the user's lists, by how far each list's genes are on in the cluster itself."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scloco._gene_lists import GeneIndex, GeneList, GeneLists, read_lists
from scloco._typing import Array
from scloco.get._nodes import NamedTree

#: A list fits a cluster if its genes are on this far, on average.
LEAST_FIT = 0.35
# A general name stands for its subtypes only where its genes are on this far.
_PLAINLY_ON = 2 * LEAST_FIT
#: Two lists fit alike unless one leads by this much. Whatever their lengths, scores are about equally uncertain.
LEAD = 0.15
# A gene is fully on only in this share of a cluster's cells, or an absent type's list would fit where most leaks.
_FULL_SHARE = 0.25
# A few cells set no gene's range, so a cluster's mean is taken as if it had this many more cells without the gene.
_EMPTY_CELLS = 2
_GENES_SHOWN = 5


@dataclass(frozen=True)
class Proposal:
    """What a cluster is called, as positions among the lists; -1 for none."""

    best: int
    runner_up: int
    is_tie: bool = False

    @property
    def name(self) -> int:
        """The list that names it."""
        return -1 if self.is_tie else self.best


@dataclass(frozen=True)
class Naming:
    """A tree's leaves against some lists."""

    named: NamedTree
    lists: dict[str, GeneList]
    genes: Array  #: the tree's genes that have a stored mean, which the lists' positions refer to

    @classmethod
    def read(cls, named: NamedTree, known_markers: GeneLists, *, quietly: bool = False) -> "Naming":
        """Look the lists up among the tree's genes."""
        genes = np.flatnonzero(named.stored.expression("means").notna().all())
        index = GeneIndex(named.stored.gene_names[genes], named.symbols)
        return cls(named, read_lists("known_markers", known_markers, index, quietly=quietly), genes)

    @property
    def names(self) -> list[str]:
        """The lists' names."""
        return list(self.lists)

    def by_gene(self, table: Array, name: str) -> pd.DataFrame:
        """Return leaves x one list's genes, from leaves x all genes. Ids that share a symbol give their highest."""
        found = self.lists[name].found
        columns = {gene: table[:, self.genes[positions]].max(axis=1) for gene, positions in found.items()}
        return pd.DataFrame(columns, index=range(len(table)))

    @cached_property
    def levels(self) -> Array:
        """Leaves x genes: how far each gene is on, from its lowest cluster (0) to its highest (1), if cells have it."""
        means = self.named.stored.expression("means").to_numpy()
        fractions = self.named.stored.expression("fractions").to_numpy()
        sizes = self.named.audit[["n_cells"]].to_numpy(np.float32)
        amounts = self._amounts(means)
        highest = self._amounts(means * sizes / (sizes + _EMPTY_CELLS)).max(axis=0)
        # In data of one type, its genes are low nowhere.
        lowest = np.minimum(amounts.min(axis=0), highest / 2)
        within_range = np.divide(amounts - lowest, highest - lowest, out=np.zeros_like(amounts), where=highest > 0)
        # Scaled values have no shares, and are fully on at one standard deviation.
        ceiling = np.where(np.isnan(fractions), amounts, fractions / _FULL_SHARE)
        return np.clip(np.minimum(within_range, ceiling), 0, 1)

    def _amounts(self, means: Array) -> Array:
        """On a log scale, what leaks into every droplet would seem half on."""
        log_base = self.named.stored.entry["params"]["log_base"]
        means = np.maximum(means, 0)
        return np.sqrt(np.expm1(means * np.log(log_base)) if log_base else means)

    @cached_property
    def fits(self) -> Array:
        """Leaves x lists: the mean level of each list's genes."""
        return np.column_stack([self.by_gene(self.levels, name).mean(axis=1).fillna(0) for name in self.lists])

    @cached_property
    def scores(self) -> Array:
        """Leaves x lists: the fit, times the root of the number of genes behind it; 0 where a list does not fit."""
        n_found = np.array([each.n_found for each in self.lists.values()])
        n_missing = np.array([len(each.missing) for each in self.lists.values()])
        is_leftover = (n_found == 1) & (n_missing > 1)
        return np.where((self.fits >= LEAST_FIT) & ~is_leftover, self.fits * np.sqrt(n_found), 0)

    @cached_property
    def is_subtype(self) -> Array:
        """Lists x lists: whether the column is on much further than the row in some cluster, and the row in none."""
        fits = np.where(self.scores > 0, self.fits, 0)
        is_exceeded = np.array([(fits - own[:, None]).max(axis=0) >= LEAST_FIT for own in self.fits.T])
        return is_exceeded & ~is_exceeded.T

    def best_first(self, leaf: int) -> Array:
        """Order the lists by their scores, and those that do not fit by how far they are on."""
        return np.lexsort([-self.fits[leaf], -self.scores[leaf]])

    def propose(self, leaf: int) -> Proposal:
        """Take the best list, or a subtype of it that is on as far, unless an unrelated list fits alike."""
        scores = self.scores[leaf]
        fits = self.fits[leaf]
        order = self.best_first(leaf)[: np.count_nonzero(scores)]
        if len(order) == 0:
            return Proposal(-1, -1)

        top = order[0]
        can_replace_top = self.is_subtype[:, top] & (fits >= fits[top])
        subtypes = order[can_replace_top[order]]
        contenders = subtypes if len(subtypes) else order
        best = contenders[0]

        # Subtypes are only inferred, and a list that is half on may be a relative's.
        covers = self.is_subtype[:, best] & (fits[best] >= _PLAINLY_ON)
        is_related = covers | self.is_subtype[best]
        is_rival = (scores > scores[best] - LEAD) & ~is_related
        rivals = [other for other in contenders[1:] if is_rival[other]]
        if not rivals:
            return Proposal(best, _first(order[order != best]))
        if len(subtypes):  # between two subtypes, the general name stays
            return Proposal(top, best)
        return Proposal(best, rivals[0], is_tie=True)

    @cached_property
    def proposals(self) -> list[Proposal]:
        """Each leaf's."""
        return [self.propose(leaf) for leaf in range(len(self.fits))]

    def shared_name(self, leaves: Array) -> int:
        """Return the name that some leaves all have, or a general one that is plainly on in those of its subtypes."""
        own = np.array([self.proposals[leaf].name for leaf in leaves])
        if (own < 0).any():
            return -1
        is_same = own[:, None] == own
        is_plainly_on = self.fits[np.ix_(leaves, own)] >= _PLAINLY_ON
        covers = is_same | (self.is_subtype[np.ix_(own, own)] & is_plainly_on)
        return _first(own[covers.all(axis=0)])

    def table(self) -> pd.DataFrame:
        """Return a row for each node: its name and the genes behind it, and for a leaf what else was considered."""
        names = [*self.names, None]
        rows = []
        for node, leaves in enumerate(self.named.stored.tree.leaves):
            name = names[self.shared_name(leaves)]
            row = {"known_as": name, "known_genes": name and self._genes_behind(name, leaves)}
            if len(leaves) == 1:
                row |= {"runner_up": names[self.proposals[node].runner_up], "unnamed_because": self.why_unnamed(node)}
            rows.append(row)
        return pd.DataFrame(rows)

    def why_unnamed(self, leaf: int) -> str | None:
        """Say whether nothing fits, or two lists fit alike."""
        proposal = self.proposals[leaf]
        if proposal.is_tie:
            return " and ".join(sorted([self.names[proposal.best], self.names[proposal.runner_up]])) + " fit alike"
        return "no list fits" if proposal.best < 0 else None

    def _genes_behind(self, name: str, leaves: Array) -> str:
        levels = self.by_gene(self.levels[leaves], name).min()
        return ", ".join(levels[levels >= LEAST_FIT].nlargest(_GENES_SHOWN).index)


def _first(lists: Array) -> int:
    return int(lists[0]) if len(lists) else -1
