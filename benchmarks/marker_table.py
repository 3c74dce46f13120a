"""The column `marker`: textbook genes, ribosomal genes, and genes that only follow depth."""

from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import scanpy as sc
from common import RIBOSOMAL, counts, load, normalised, run, show, some
from scipy import sparse

import scloco

N_ADDED = 300


def all_rows(adata):
    """Return every gene of every cluster."""
    stored = adata.uns["cluster_loco"]
    slots = ("names", "pvals", "pvals_adj", "marker", "direction")
    tables = {
        group: pd.DataFrame({slot: stored[slot][group] for slot in slots}).set_index("names")
        for group in stored["names"].dtype.names
    }
    return pd.concat(tables, names=["group", "gene"])


def textbook(folder):
    """The list is model-labelled, and was written before it was first run."""
    rows = {}
    for name, types in pd.read_csv(Path(__file__).with_name("textbook_markers.csv")).groupby("dataset", sort=False):
        adata = load(folder, name)
        scloco.tl.cluster_loco(adata, "cell_type")
        wanted = [(row.cell_type, gene) for row in types.itertuples() for gene in row.genes.split()]
        table = all_rows(adata)
        measured = table[table.index.isin(wanted)]
        significant = measured.query("pvals_adj < 0.05 and direction > 0")
        print(name, "not significant:", *map(": ".join, measured.index.difference(significant.index)), sep="\n  ")
        print(name, "no marker:", *map(": ".join, significant.query("not marker").index), sep="\n  ", end="\n\n")

        markers = scloco.get.markers(adata).query("marker")
        is_ribosomal = markers["gene"].str.contains(RIBOSOMAL)
        rows[name] = {
            "listed": len(wanted),
            "measured": len(measured),
            "significant": len(significant),
            "marker": significant["marker"].sum(),
            "highest ribosomal share": is_ribosomal.groupby(markers["group"], observed=True).mean().max(),
        }
    show(pd.DataFrame(rows).T)


def rare_types(folder, sets=("baron_human", "pbmc3k", "kang_8donors", "mop_500genes")):
    """Cut each type to a few cells, and look at its textbook genes that Wilcoxon finds."""
    rows = []
    textbook = pd.read_csv(Path(__file__).with_name("textbook_markers.csv")).groupby("dataset")
    for name in some(sets):
        whole = load(folder, name)
        types = textbook.get_group(name).query("cell_type in @whole.obs.cell_type.cat.categories")
        for row, n_cells, seed in some(product(types.itertuples(), (8, 15), range(2))):
            own = np.flatnonzero(whole.obs["cell_type"] == row.cell_type)
            dropped = np.random.default_rng(seed).permutation(own)[n_cells:]
            adata = whole[np.setdiff1d(np.arange(whole.n_obs), dropped)].copy()
            sc.tl.rank_genes_groups(adata, "cell_type", groups=[row.cell_type], method="wilcoxon")
            theirs = sc.get.rank_genes_groups_df(adata, row.cell_type, pval_cutoff=0.05, log2fc_min=0)["names"]
            scloco.tl.cluster_loco(adata, "cell_type", groups=row.cell_type, method="mp", n_patches=100)
            ours = all_rows(adata).loc[row.cell_type]
            verdict = scloco.get.clusters(adata)["verdict"][row.cell_type]
            for gene in set(row.genes.split()) & set(theirs):
                rows.append({"data": name, "cells": n_cells, "marker": ours["marker"][gene]})
                if not ours["marker"][gene]:
                    print(f"{name}, {n_cells} {row.cell_type} ({verdict}): {gene} at {ours['pvals_adj'][gene]:.0e}")
    table = pd.DataFrame(rows, columns=["data", "cells", "marker"])
    show(table.groupby(["data", "cells"], sort=False)["marker"].agg(["sum", "size"]).reset_index(), index=False)


def with_constant_shares(raw, rng):
    """Add genes that make up 0.002% to 0.1% of every library."""
    added = rng.poisson(np.outer(np.ravel(raw.X.sum(axis=1)), np.geomspace(2e-5, 1e-3, N_ADDED)))
    var = pd.DataFrame(index=[*raw.var_names, *(f"added {number}" for number in range(N_ADDED))])
    return normalised(sc.AnnData(sparse.hstack([raw.X, added], "csr", dtype="f"), raw.obs, var))


def depth(folder):
    """The share of such genes with p < 0.05."""
    rows = {}
    for name in some(["kang_8donors", "baron_human", "pbmc_cite_bremsc", "zheng_sorted"]):
        raw = counts(folder, name)
        depths = pd.Series(np.ravel(raw.X.sum(axis=1))).groupby(raw.obs["cell_type"].to_numpy())
        depths = depths.median()[depths.size() >= 10]
        adata = with_constant_shares(raw, np.random.default_rng(0))
        scloco.tl.cluster_loco(adata, "cell_type")
        table = all_rows(adata)
        is_added = table.index.get_level_values("gene").str.startswith("added")
        false_rate = (table["pvals"][is_added] < 0.05).groupby("group").mean()
        rows[name] = {"deepest": false_rate[depths.idxmax()], "shallowest": false_rate[depths.idxmin()]}
        rows[name]["worst"] = false_rate.max()
    show(pd.DataFrame(rows).T)


PARTS = [textbook, rare_types, depth]

if __name__ == "__main__":
    run(__doc__, PARTS)
