"""Verdicts and p-values: on clustered noise, on paths, on real types and on artefacts."""

import numpy as np
import pandas as pd
import scanpy as sc
from common import counts, load, normalised, run, show, sized, some, wilcoxon
from simulations import (
    cell_type_counts,
    copula,
    from_counts,
    leiden,
    negative_binomial,
    path,
    shuffled,
    taxonomy,
    with_doublets,
)

import scloco

N_DATASETS = sized(20, 1)
VERDICTS = ["distinct", "continuous", "noise"]
REAL = "pbmc3k cellbench_5cl baron_human pbmc_cite_bremsc zheng_sorted paul15_240genes pancreas_endocrinogenesis"
REAL = [*REAL.split(), "zeisel", "osmfish"]
NEURONS = {"zeisel": "Int|Pyr", "osmfish": "Inhibitory|[Pp]yramidal|Hippocampus"}


def audit(adata, groupby, **options):
    scloco.tl.audit_clusters(adata, groupby, **options)
    return scloco.get.clusters(adata, key="cluster_audit", full=True)


def test(adata, groupby, **options):
    """Neither the audit nor the p-values depend on the patches, so a small budget will do."""
    scloco.tl.cluster_loco(adata, groupby, method="mp", n_patches=100, **options)
    return scloco.get.clusters(adata, key="cluster_loco", full=True)


def pvalues(adata, key="cluster_loco"):
    stored = adata.uns[key]
    by_group = {
        group: pd.Series(stored["pvals_adj"][group], stored["names"][group]) for group in stored["names"].dtype.names
    }
    return pd.DataFrame(by_group)


def tally(table):
    return {verdict: (table["verdict"] == verdict).sum() for verdict in VERDICTS}


def nulls(folder):
    real, rows = cell_type_counts(folder), []
    for null in (shuffled, negative_binomial, copula):
        calls = {"default": {}, "1,000 idle donors": {"batch_key": "donor"}, "use_rep": {"use_rep": "X_pca"}}
        calls = {"default": {}, "population": {"test": "population"}} if null is copula else calls
        for seed in range(N_DATASETS):
            rng = np.random.default_rng(seed)
            adata = from_counts(null(real, rng), donor=rng.integers(sized(1000, 5), size=len(real)).astype(str))
            leiden(adata, scale=seed % 2 == 0)
            wilcoxon(adata, "leiden")
            theirs = (pvalues(adata, "rank_genes_groups") < 0.05).to_numpy().sum()
            for call, options in calls.items():
                table = test(adata, "leiden", **options)
                found = {"markers": (pvalues(adata) < 0.05).to_numpy().sum(), "Wilcoxon": theirs}
                found["left by merging"] = table["merged_as"].nunique()
                rows.append({"null": null.__name__, "call": call, "clusters": len(table), **tally(table), **found})
    table = pd.DataFrame(rows).groupby(["null", "call"], sort=False).mean()
    table[VERDICTS] = table[VERDICTS].div(table["clusters"], axis=0)
    show(table.reset_index(), index=False)


def planted(folder, structures=(("second population", 40), ("gradient", 100))):
    """Real structure among genes that know nothing of it, where the gene test itself is on trial."""
    real, rows = cell_type_counts(folder), []
    for structure, n_planted in structures:
        for seed in range(N_DATASETS):
            rng = np.random.default_rng(seed)
            X, level = negative_binomial(real, rng), rng.random((len(real), 1))
            level = np.hstack([level, 1 - level])
            means = 0.05 * 60**level if structure == "gradient" else 0.05 + 1.5 * (level < [0.2, 0.8])
            genes, half = rng.choice(X.shape[1], n_planted, replace=False), n_planted // 2
            X[:, genes] = rng.poisson(np.repeat(means, half, axis=1))
            adata = from_counts(X)
            leiden(adata, scale=seed % 2 == 0)
            wilcoxon(adata, "leiden")
            test(adata, "leiden")
            for key in ("cluster_loco", "rank_genes_groups"):
                calls = (pvalues(adata, key) < 0.05).sum(axis=1)
                true = calls.reindex(genes.astype(str))
                row = {
                    "planted genes found": (true > 0).mean(),
                    "other genes": (calls.sum() - true.sum()) / max(calls.sum(), 1),
                }
                rows.append({"structure": structure, "key": key, **row})
    show(pd.DataFrame(rows).groupby(["structure", "key"], sort=False).mean().reset_index(), index=False)


def paths(folder):
    rows = []
    for shape in ("straight", "curved", "branching"):
        for seed in range(N_DATASETS):
            adata = path(shape, np.random.default_rng(seed), sized(1500, 200))
            for resolution in (1, 0.2):
                leiden(adata, resolution, scale=seed % 2 == 0)
                rows.append({"shape": shape, "resolution": resolution, **tally(audit(adata, "leiden"))})
    table = pd.DataFrame(rows).groupby(["resolution", "shape"], sort=False).sum()
    show(table.assign(share=table["continuous"] / table.sum(axis=1)).reset_index(), 2, index=False)


def real_types(folder):
    rows = {}
    for name in sized(REAL, REAL[-1:]):
        adata = load(folder, name)
        fewer = [adata[np.random.default_rng(seed).random(adata.n_obs) < 0.8].copy() for seed in range(4)]
        others = {
            "seed": [audit(adata, "cell_type", rng=seed) for seed in range(1, 5)],
            "80% of the cells": [audit(part, "cell_type") for part in fewer],
        }
        first = audit(adata, "cell_type").query("n_cells >= 10")
        rows[name] = {"types": len(first), **tally(first), "borderline": first["borderline"].sum()}
        for what, tables in others.items():
            changed = np.any([table["verdict"][first.index] != first["verdict"] for table in tables], axis=0)
            rows[name][f"changed by {what} (flagged)"] = f"{changed.sum()} ({first['borderline'][changed].sum()})"
        if name in NEURONS:
            neuron = adata.obs["cell_type"].str.contains(NEURONS[name])
            for keep in ("continuous", "distinct"):
                mixed = neuron.groupby(scloco.get.merged_labels(adata, keep=keep)).nunique() > 1
                print(f"{name}, keep={keep}: {mixed.sum()} of {len(mixed)} groups join neurons with other cells\n")
    show(pd.DataFrame(rows).T)


def atlases(_):
    """Many types among 20,000 genes, of which leading components show few. Then with ten of the types cut in two."""
    planted = normalised(scloco.datasets.planted_markers([100] * sized(100, 3), sized(20_000, 200)))
    owners = planted.var["marker_of"]
    cases = {
        "100 unrelated types": (planted, {kind: set(owners.index[owners == kind]) for kind in owners.cat.categories}),
        "a taxonomy of 150": taxonomy(sized((5, 6, 5), (2, 2, 1)), np.random.default_rng(0), sized(20_000, 200)),
    }
    rows = {}
    for name, (adata, truth) in cases.items():
        table, passed = test(adata, "cell_type"), pvalues(adata) < 0.05
        found = np.mean([passed[kind][passed.index.isin(genes)].mean() for kind, genes in truth.items()])
        rows[name] = {**tally(table), "accuracy": table["accuracy"].mean(), "planted genes found": found}
        for component in (1, 2):
            labels = adata.obs["cell_type"].astype(str)
            for kind in labels.value_counts().index[:10]:
                along = sc.pp.pca(adata[labels == kind].X.toarray(), 3, random_state=0)[:, component - 1]
                labels[labels == kind] += np.where(along > np.median(along), " a", " b").astype(object)
            adata.obs["cut"] = labels
            halves = audit(adata, "cut").filter(regex=" [ab]$", axis=0)
            twins = sum(half[:-2] == other[:-2] for half, other in halves["closest"].items())
            print(f"{name}, cut along component {component}: {tally(halves)}, {twins} closest to their other half\n")
    show(pd.DataFrame.from_dict(rows, orient="index"), 2)


def known_genes(folder):
    pairs = [
        ("pbmc_cite_bremsc", "CD8+ T cells", "CD4+ T cells", ["CD8A", "CD8B"]),
        ("zheng_sorted", "CD4+/CD25 T Reg", "CD4+/CD45RA+/CD25- Naive T", ["S100A4", "IL32"]),
        ("baron_human", "mast", "rest", ["TPSAB1"]),
    ]
    for name, group, reference, genes in pairs:
        test(adata := load(folder, name), "cell_type", groups=group, reference=reference)
        print(f"{group} against {reference}:", *(f"{gene} {pvalues(adata)[group][gene]:.0e}" for gene in genes))
    leiden(adata := load(folder, "pbmc3k"), resolution=2)
    test(adata, "leiden")
    t_cells = pd.crosstab(adata.obs["leiden"], adata.obs["cell_type"]).idxmax(axis=1).str.contains("T cells")
    print(f"CD3D in {t_cells.sum()} pieces of T cells: at most {pvalues(adata).loc['CD3D'][t_cells].max():.0e}")


def causes(folder):
    """Doublets, gaps inside a cluster, and false flags. donors.py measures what covariates explain."""
    raw, rng = counts(folder, "pbmc3k"), np.random.default_rng(0)
    couples = [("B cells", "CD4 T cells"), ("CD14+ Monocytes", "CD4 T cells"), ("B cells", "NK cells")]
    for couple in some([*couples, ("CD4 T cells", "NK cells"), ("CD14+ Monocytes", "FCGR3A+ Monocytes")]):
        named = audit(with_doublets(raw, *couple, rng), "cell_type")["mixture_of"]["doublets"]
        adata = normalised(raw)
        adata.obs["joined"] = adata.obs["cell_type"].astype(str).replace(*couple)
        found = audit(adata, "joined")["can_split"][couple[1]]
        print(f"{couple}: doublets are named {named}; as one label, can_split is {found}")

    for name in ("pbmc3k", "baron_human", "cellbench_5cl"):
        adata = counts(folder, name)
        adata.obs["depth"] = np.ravel(adata.X.sum(axis=1))
        adata.obs["mito"] = np.ravel(adata[:, adata.var_names.str.startswith("MT-")].X.sum(axis=1)) / adata.obs["depth"]
        covariates = adata.obs.columns.intersection(["batch", "depth", "mito"])
        table = audit(normalised(adata), "cell_type", covariates=covariates)
        flags = table[["explained_by", "mixture_of"]].notna().assign(can_split=table["can_split"])
        print(f"{name}, {len(table)} clean types:", {flag: list(table.index[flags[flag]]) for flag in flags})


def standard_errors(folder):
    """Hold the patch standard error of each cluster's top markers against their spread over 20 seeds."""
    adata, runs = load(folder, "pbmc3k"), []
    for seed in range(sized(20, 2)):
        scloco.tl.cluster_loco(adata, "cell_type", rng=seed)
        runs.append(scloco.get.markers(adata))
    by_gene = pd.concat(runs).groupby(["group", "gene"], observed=True)
    ratio = np.sqrt(by_gene["patch_se"].apply(lambda se: (se**2).mean())) / by_gene["importance"].std()
    always = by_gene.size() == len(runs)
    for what, chosen in {"top 10": always & (by_gene["rank"].mean() <= 10), "all finalists": always}.items():
        print(f"{what}: patch_se / spread has quartiles {ratio[chosen].quantile([0.25, 0.5, 0.75]).round(2).tolist()}")


PARTS = [nulls, planted, paths, real_types, atlases, known_genes, causes, standard_errors]

if __name__ == "__main__":
    run(__doc__, PARTS)
