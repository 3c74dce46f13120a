"""Naming a tree's nodes after the user's own lists of markers."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
import pandas as pd
from scipy.stats import hypergeom

from scloco._messages import listing
from scloco.get._nodes import NamedTree

KnownMarkers: TypeAlias = Mapping[str, Iterable[str]] | pd.Series

# A node is named by this many of its best markers.
_N_GENES = 20
# A list fits if it holds this share of those, or if this share of the list is among them.
_LEAST_SHARE = 0.3
# It also takes this many genes, but for the shortest lists.
_LEAST_GENES = 2


@dataclass(frozen=True)
class Proposal:
    """A name, and the genes behind it."""

    name: str
    genes: list[str]
    node: int  #: whose genes they are


def propose_names(named: NamedTree, known_markers: KnownMarkers) -> list[Proposal | None]:
    """Return each node's proposal: from its own lineage's genes or, failing that, the nearest one above it."""
    measured = {named.symbol(gene) for gene in named.stored.gene_names}
    lists = _read_lists(known_markers, measured)
    markers = named.markers("lineage")
    tree = named.stored.tree
    proposals: list[Proposal | None] = [None] * (tree.root + 1)
    for node in tree.below(tree.root)[1:]:
        genes = [named.symbol(gene) for gene in markers[node][:_N_GENES]]
        own = _best_fit(node, genes, lists, len(measured), is_fork=node >= tree.n_leaves)
        proposals[node] = own or proposals[tree.parents[node]]
    return proposals


def _read_lists(known_markers: KnownMarkers, measured: set[str]) -> dict[str, set[str]]:
    """Keep each list's genes that the data has, and refuse lists that name none."""
    if not isinstance(known_markers, Mapping | pd.Series):
        raise TypeError(
            "known_markers must map each name to its genes, as in {'B cells': ['MS4A1', 'CD79A']}. From a long table, "
            "make it with table.groupby('cell_type')['gene'].agg(list)."
        )
    lists: dict[str, set[str]] = {}
    for name, genes in known_markers.items():
        lists.setdefault(str(name), set()).update([genes] if isinstance(genes, str) else genes)
    if not any(genes & measured for genes in lists.values()):
        examples = listing(sorted(measured), 3)
        raise ValueError(
            f"None of the known markers is among the data's genes, which are written like {examples}. "
            "Check the species and the case, or pass gene_symbols=."
        )
    return {name: genes & measured for name, genes in lists.items() if genes & measured}


def _genes_needed(n_listed: int, n_genes: int, *, is_fork: bool) -> float:
    """Return how many genes a list must share with a node. A fork needs more, since its name passes to all below it."""
    if is_fork:
        return max(_LEAST_SHARE * min(n_listed, _N_GENES), min(n_listed, _LEAST_GENES))
    return max(_LEAST_SHARE * min(n_listed, n_genes), 1 if n_listed <= _LEAST_GENES else _LEAST_GENES)


def _best_fit(
    node: int, genes: list[str], lists: dict[str, set[str]], n_measured: int, *, is_fork: bool
) -> Proposal | None:
    """Of the lists that fit a node's genes, take the one that chance would least often give."""
    fitting = []
    for name, listed in lists.items():
        shared = [gene for gene in genes if gene in listed]
        if len(shared) >= _genes_needed(len(listed), len(genes), is_fork=is_fork):
            fitting.append(Proposal(name, shared, node))
    if not fitting:
        return None
    n_shared = np.array([len(proposal.genes) for proposal in fitting])
    n_listed = [len(lists[proposal.name]) for proposal in fitting]
    by_chance = hypergeom.sf(n_shared - 1, n_measured, n_listed, len(genes))
    return fitting[by_chance.argmin()]
