"""A stored tree whose nodes have names."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd
from anndata import AnnData

from scloco import _store
from scloco._messages import as_names
from scloco._symbols import read_symbols
from scloco.get._options import Groups

# A fork is named by up to this many genes, out of this many of its best.
_GENES_IN_NAME = 2
_NAMING_GENES = 5


@dataclass(frozen=True)
class NamedTree:
    """A tree, with its genes by their symbols if the user asked for those."""

    stored: _store.StoredTree
    symbols: dict[str, str]

    @classmethod
    def load(cls, adata: AnnData, key: str, gene_symbols: str | None = None) -> "NamedTree":
        """Find a tree."""
        symbols = {} if gene_symbols is None else read_symbols(adata, gene_symbols).to_dict()
        return cls(_store.load_tree(adata, key), symbols)

    def symbol(self, gene: str) -> str:
        """Return what a gene is shown as."""
        return self.symbols.get(gene, gene)

    def markers(self, kind: str) -> list[list[str]]:
        """Return each node's markers of a kind, best first, by their stored names."""
        genes = self.stored.genes(kind)
        by_node = genes[genes["marker"]].groupby("node")["gene"].agg(list)
        return [by_node.get(node, []) for node in range(self.stored.tree.root + 1)]

    @cached_property
    def naming_genes(self) -> dict[int, list[str]]:
        """The genes that each fork is named by, if any. A gene names the widest fork of which it is among the best."""
        tree = self.stored.tree
        markers = self.markers("lineage")
        forks = sorted(range(tree.n_leaves, tree.root), key=lambda fork: -len(tree.leaves[fork]))
        taken: set[str] = set()
        naming = {}
        for fork in forks:
            best = markers[fork][:_NAMING_GENES]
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
        """Return a row for each node, by its number."""
        tree = self.stored.tree
        table = self.stored.nodes()
        table.insert(0, "parent", [None if parent < 0 else self.names[parent] for parent in tree.parents])
        table.insert(1, "clusters", [[self.names[leaf] for leaf in leaves] for leaves in tree.leaves])
        table.insert(4, "population", table.index.isin(self.stored.populations()))
        return table
