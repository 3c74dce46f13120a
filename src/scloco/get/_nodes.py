"""A stored tree whose nodes have names."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._base.messages import as_names
from scloco.get._options import Groups
from scloco.inputs.symbols import read_symbol_map

# A fork is named by up to this many genes, out of this many of its best.
_GENES_IN_NAME = 2
_NAMING_GENES = 5
# They are in this share of the cells of each of its clusters, in fewer of the others, and have this margin.
_LEAST_FRACTION = 1 / 3
_LEAST_MARGIN = 0.5


@dataclass(frozen=True)
class NamedTree:
    """A tree, with its genes by their symbols if the user asked for those."""

    stored: _store.StoredTree
    audit: pd.DataFrame  #: with a row for each leaf
    symbols: dict[str, str]

    @classmethod
    def load(cls, adata: AnnData, key: str, gene_symbols: str | None = None) -> "NamedTree":
        """Find a tree."""
        stored = _store.load_tree(adata, key)
        audit = stored.audit
        if set(audit.clusters) != set(stored.leaf_names):
            raise ValueError(
                f"The tree {key!r} has other clusters than its audit. "
                f"Run scloco.tl.cluster_tree(adata, {stored.groupby!r})."
            )
        return cls(stored, audit.table().loc[stored.leaf_names], read_symbol_map(adata, gene_symbols))

    def symbol(self, gene: str) -> str:
        """Return what a gene is shown as."""
        return self.symbols.get(gene, gene)

    def genes(self, kind: str) -> pd.DataFrame:
        """Return the rows of one kind: "lineage", "markers", or against each node's "sibling" or "closest"."""
        if kind in ("lineage", "markers"):
            return self.stored.genes(kind)
        tree = self.stored.tree
        references = [tree.sibling(node) for node in range(tree.root)]
        if kind == "closest":
            references = self._closest
        pairs = self.stored.genes("pairs")
        return pairs[pairs["reference"] == pairs["node"].map(dict(enumerate(references)))]

    @cached_property
    def _closest(self) -> list[int]:
        return list(self.audit.index.get_indexer(self.audit["closest"]))

    def markers(self, kind: str) -> list[list[str]]:
        """Return each node's markers of a kind, best first, by their stored names."""
        genes = self.genes(kind)
        by_node = genes[genes["marker"]].groupby("node")["gene"].agg(list)
        return [by_node.get(node, []) for node in range(self.stored.tree.root + 1)]

    @cached_property
    def naming_genes(self) -> dict[int, list[str]]:
        """The genes that each fork is named by, if any. A gene names the widest fork of which it is among the best."""
        tree = self.stored.tree
        lineage = self.genes("lineage")
        is_off_outside = ~(lineage["pct_reference"] >= _LEAST_FRACTION)
        is_plain = lineage["marker"] & (lineage["margin"] >= _LEAST_MARGIN) & is_off_outside
        plain = lineage[is_plain].groupby("node")["gene"].agg(list)
        fractions = self.stored.expression("fractions")
        forks = sorted(range(tree.n_leaves, tree.root), key=lambda fork: -len(tree.leaves[fork]))
        taken: set[str] = set()
        naming = {}
        for fork in forks:
            in_weakest = fractions[plain.get(fork, [])].iloc[tree.leaves[fork]].min()
            best = list(in_weakest.index[~(in_weakest < _LEAST_FRACTION)][:_NAMING_GENES])
            free = [gene for gene in best if gene not in taken]
            if free:
                naming[fork] = free[:_GENES_IN_NAME]
            taken.update(best)
        return naming

    @cached_property
    def names(self) -> list[str]:
        """Each node's name, which no other node or cluster has. Forks without genes are numbered from the root."""
        tree = self.stored.tree
        names = self.stored.leaf_names
        taken = set(self.stored.names.current)
        for fork in range(tree.n_leaves, tree.root + 1):
            by_genes = " ".join(f"{self.symbol(gene)}+" for gene in self.naming_genes.get(fork, []))
            name = "all" if fork == tree.root else by_genes or f"node {tree.root - fork}"
            while name in taken:
                name += "'"
            taken.add(name)
            names.append(name)
        return names

    def find(self, nodes: Groups) -> list[int]:
        """Return the numbers of the nodes asked for; for None, all from the root down."""
        if nodes is None:
            return self.stored.tree.below(self.stored.tree.root)
        return [self.names.index(name) for name in as_names("node", nodes, self.names)]

    def listed(self, genes: list[str]) -> str:
        """Write some genes in one cell of a table."""
        return ", ".join(map(self.symbol, genes))

    def table(self) -> pd.DataFrame:
        """Return a row for each node, by its number. A leaf has its cluster's verdict, and a fork its own."""
        tree = self.stored.tree
        audit = self.audit.reset_index(drop=True)
        columns = {
            "parent": [None if parent < 0 else self.names[parent] for parent in tree.parents],
            "clusters": [[self.names[leaf] for leaf in leaves] for leaves in tree.leaves],
            "n_cells": [audit["n_cells"].to_numpy()[leaves].sum() for leaves in tree.leaves],
        }
        of_leaves = audit.assign(separation=distance(audit)).filter(["verdict", "separation", "border_density"])
        of_forks = self.stored.against_siblings().iloc[tree.n_leaves :]
        judged = pd.concat([of_leaves, of_forks] if len(of_forks) else [of_leaves])
        siblings = [self.names[tree.sibling(fork)] for fork in of_forks.index]

        table = pd.DataFrame(columns).join(judged)
        table.insert(4, "closest", [*audit["closest"], *siblings, None])
        table.insert(5, "population", table.index.isin(self.stored.populations()))
        in_doubt = [audit["population_in_doubt"].to_numpy()[leaves].any() for leaves in tree.leaves]
        table.insert(6, "population_in_doubt", table["population"] & np.array(in_doubt))
        return table


def distance(audit: pd.DataFrame) -> pd.Series:
    """Return each cluster's distance from its closest, in standard deviations: the larger of the audit's two."""
    return audit.filter(["border_separation", "gene_separation"]).max(axis=1)
