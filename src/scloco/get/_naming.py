"""A stored tree against the user's lists. `scloco.naming` has the rule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scloco._base.types import Array
from scloco.get._nodes import NamedTree
from scloco.inputs.genes import GeneIndex
from scloco.inputs.lists import GeneList, GeneLists, read_lists
from scloco.naming.levels import gene_levels
from scloco.naming.proposals import LEAST_FIT, Rule, list_fit

#: A table of results gives each type this many of its best genes that the data has.
RANKED_GENES = 10
_GENES_SHOWN = 5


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
        lists = read_lists("known_markers", known_markers, index, quietly=quietly)
        return cls(named, {name: own.best(RANKED_GENES) for name, own in lists.items()}, genes)

    @property
    def names(self) -> list[str]:
        """The lists' names."""
        return list(self.lists)

    def measured(self, measure: str, name: str, sign: int) -> pd.DataFrame:
        """Return leaves x one list's genes of a sign, of "levels", "means" or "fractions".

        Ids that share a symbol give their highest.
        """
        table = self._tables[measure]
        found = self.lists[name].of_sign(sign).found
        columns = {gene: table[:, np.searchsorted(self._listed, ids)].max(axis=1) for gene, ids in found.items()}
        return pd.DataFrame(columns, index=range(len(table)), dtype=float)

    @cached_property
    def _listed(self) -> Array:
        return np.unique([position for genes in self.lists.values() for position in genes.positions]).astype(int)

    @cached_property
    def _tables(self) -> dict[str, Array]:
        stored = self.named.stored
        means = stored.expression("means").to_numpy()[:, self.genes]
        fractions = stored.expression("fractions").to_numpy()[:, self.genes]
        sizes = self.named.audit["n_cells"].to_numpy()
        levels = gene_levels(means, fractions, sizes, stored.params["log_base"], self._listed)
        return {"levels": levels, "means": means[:, self._listed], "fractions": fractions[:, self._listed]}

    @cached_property
    def rule(self) -> Rule:
        """The leaves against the lists."""
        fits = []
        is_leftover = []
        for name, genes in self.lists.items():
            fits.append(list_fit(*(self.measured("levels", name, sign).to_numpy() for sign in (1, -1))))
            positive = genes.of_sign(1)
            is_leftover.append(positive.n_found == 1 and len(positive.missing) > 1)
        return Rule(np.column_stack(fits), np.array(is_leftover), self.named.stored.twins())

    def table(self) -> pd.DataFrame:
        """Return a row for each node: its name and the genes behind it, and for a leaf what else was considered."""
        names = [*self.names, None]
        rows = []
        for node, leaves in enumerate(self.named.stored.tree.leaves):
            name = names[self.rule.shared_name(leaves)]
            row = {"known_as": name, "known_genes": name and self._genes_behind(name, leaves)}
            if len(leaves) == 1:
                row["runner_up"] = names[self.rule.proposals[node].runner_up]
                row["unnamed_because"] = self.why_unnamed(node)
            rows.append(row)
        return pd.DataFrame(rows)

    def why_unnamed(self, leaf: int) -> str | None:
        """Say whether nothing fits, two lists fit alike, or twins disagree."""
        proposal = self.rule.proposals[leaf]
        if not proposal.is_tie:
            return "no list fits" if proposal.best < 0 else None
        other = self.names[proposal.runner_up]
        if proposal.twin < 0:
            return " and ".join(sorted([self.names[proposal.best], other])) + " fit alike"
        own = "its twins disagree:" if proposal.best < 0 else f"it fits {self.names[proposal.best]}, but its twin"
        return f"{own} {self.named.names[proposal.twin]} fits {other}"

    def _genes_behind(self, name: str, leaves: Array) -> str:
        """List the genes that are on, then the negative markers that are off, and the twin that gave the name."""
        positive = self.measured("levels", name, 1).iloc[leaves].min()
        negative = self.measured("levels", name, -1).iloc[leaves].max()
        genes = list(positive[positive >= LEAST_FIT].nlargest(_GENES_SHOWN).index)
        genes += [f"{gene}-" for gene in negative[negative < LEAST_FIT].index[:_GENES_SHOWN]]
        twin = self.rule.proposals[leaves[0]].twin if len(leaves) == 1 else -1
        return ", ".join(genes if twin < 0 else [*genes, f"as its twin {self.named.names[twin]}"])
