"""A stored tree against the user's lists. `scloco.naming` has the rule."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from scloco._base.types import Array
from scloco.get._nodes import NamedTree
from scloco.inputs.gene_lists import GeneIndex, GeneList, GeneLists, read_lists
from scloco.naming.levels import gene_levels
from scloco.naming.proposals import LEAST_FIT, Rule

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
        """Leaves x genes: how far each gene is on."""
        means = self.named.stored.expression("means").to_numpy()
        fractions = self.named.stored.expression("fractions").to_numpy()
        sizes = self.named.audit["n_cells"].to_numpy()
        return gene_levels(means, fractions, sizes, self.named.stored.entry["params"]["log_base"])

    @cached_property
    def rule(self) -> Rule:
        """The leaves against the lists."""
        fits = np.column_stack([self.by_gene(self.levels, name).mean(axis=1).fillna(0) for name in self.lists])
        n_found = np.array([each.n_found for each in self.lists.values()])
        return Rule(fits, n_found, np.array([len(each.missing) for each in self.lists.values()]))

    def table(self) -> pd.DataFrame:
        """Return a row for each node: its name and the genes behind it, and for a leaf what else was considered."""
        names = [*self.names, None]
        rows = []
        for node, leaves in enumerate(self.named.stored.tree.leaves):
            name = names[self.rule.shared_name(leaves)]
            row = {"known_as": name, "known_genes": name and self._genes_behind(name, leaves)}
            if len(leaves) == 1:
                row |= {
                    "runner_up": names[self.rule.proposals[node].runner_up],
                    "unnamed_because": self.why_unnamed(node),
                }
            rows.append(row)
        return pd.DataFrame(rows)

    def why_unnamed(self, leaf: int) -> str | None:
        """Say whether nothing fits, or two lists fit alike."""
        proposal = self.rule.proposals[leaf]
        if proposal.is_tie:
            return " and ".join(sorted([self.names[proposal.best], self.names[proposal.runner_up]])) + " fit alike"
        return "no list fits" if proposal.best < 0 else None

    def _genes_behind(self, name: str, leaves: Array) -> str:
        levels = self.by_gene(self.levels[leaves], name).min()
        return ", ".join(levels[levels >= LEAST_FIT].nlargest(_GENES_SHOWN).index)
