"""False markers on clustered noise, power on real types, and the standard errors."""

import numpy as np
import pandas as pd
import scanpy as sc
from common import load, normalised, run, show, wilcoxon
from scipy import sparse
from simulations import cell_type_counts, copula, leiden, negative_binomial, shuffled
from sklearn.metrics import adjusted_rand_score

import scloco

N_DATASETS = 20


def significant(adata, key):
    return int((sc.get.rank_genes_groups_df(adata, None, key=key)["pvals_adj"] < 0.05).sum())


def nulls(folder):
    real, rows = cell_type_counts(folder), []
    for null in (shuffled, negative_binomial, copula):
        for seed in range(N_DATASETS):
            adata = normalised(sc.AnnData(sparse.csr_matrix(null(real, np.random.default_rng(seed)), dtype="f")))
            leiden(adata, scale=seed % 2 == 0)
            wilcoxon(adata, "leiden")
            # Neither the audit nor the p-values depend on the patches, so a small budget will do.
            scloco.tl.cluster_loco(adata, "leiden", method="mp", n_patches=500)
            audit = scloco.get.clusters(adata)
            row = {
                "clusters": len(audit),
                "supported": audit["supported"].sum(),
                "largest d'": audit["separation"].max(),
            }
            row |= {"scloco": significant(adata, "cluster_loco"), "Wilcoxon": significant(adata, "rank_genes_groups")}
            rows.append({"null": null.__name__, **row})
    by_null = pd.DataFrame(rows).groupby("null", sort=False)
    show(by_null.mean().assign(**{"largest d'": by_null["largest d'"].max()}), 2)


def partial_null(folder):
    """Two real populations among genes that know nothing of them, where the gene test itself is on trial."""
    real, rows = cell_type_counts(folder), []
    for seed in range(N_DATASETS):
        rng = np.random.default_rng(seed)
        X, second = negative_binomial(real, rng), rng.random(len(real)) < 0.2
        planted = rng.choice(X.shape[1], 40, replace=False)
        X[:, planted] += rng.poisson(1.5 * second[:, None], (len(X), 40))
        X[:, planted[::-1][:20]] = rng.poisson(0.45 + 1.5 * ~second[:, None], (len(X), 20))
        adata = sc.AnnData(sparse.csr_matrix(X, dtype="f"))
        true = adata.var_names[planted]
        adata = normalised(adata)
        leiden(adata, scale=seed % 2 == 0)
        wilcoxon(adata, "leiden")
        scloco.tl.cluster_loco(adata, "leiden", method="mp", n_patches=500)
        for key in ("cluster_loco", "rank_genes_groups"):
            found = sc.get.rank_genes_groups_df(adata, None, key=key, pval_cutoff=0.05)["names"]
            false = (~found.isin(true)).mean() if len(found) else 0
            rows.append({"key": key, "planted genes found": true.isin(found).mean(), "false share": false})
    show(pd.DataFrame(rows).groupby("key").mean())


def power(folder):
    rows = {}
    for name in ["pbmc3k", "cellbench_5cl", "baron_human", "zheng_sorted", "paul15_240genes", "osmfish"]:
        adata = load(folder, name)
        scloco.tl.cluster_loco(adata, "cell_type")
        audit = scloco.get.clusters(adata).query("n_cells >= 10")
        top = scloco.get.markers(adata, list(audit.index), n_genes=10)
        rows[name] = {
            "types of 10 cells or more": len(audit),
            "supported": audit["supported"].sum(),
            "top 10 significant": (top["pval_adj"] < 0.05).mean(),
        }
    show(pd.DataFrame(rows).T, 2)


def merges(folder):
    adata = load(folder, "pbmc3k")
    leiden(adata, resolution=2)
    scloco.tl.cluster_loco(adata, "leiden")
    merge_into, truth = scloco.get.clusters(adata)["merge_into"], adata.obs["cell_type"]
    merged = adata.obs["leiden"].map(merge_into)
    print(f"{len(merge_into)} clusters: ARI {adjusted_rand_score(truth, adata.obs['leiden']):.2f}")
    print(f"{merged.nunique()} groups: ARI {adjusted_rand_score(truth, merged):.2f}\n")
    majority = pd.crosstab(adata.obs["leiden"], truth).idxmax(axis=1)
    pvalues = sc.get.rank_genes_groups_df(adata, None, key="cluster_loco").query("names == 'CD3D'").set_index("group")
    table = pd.DataFrame({"group": merge_into, "type": majority, "CD3D": pvalues["pvals_adj"]})
    by_group = table.groupby("group")
    print(pd.DataFrame({"pieces": by_group.size(), "of": by_group["type"].agg(set), "CD3D p": by_group["CD3D"].max()}))


def standard_errors(folder):
    """Hold the patch standard error of each cluster's top markers against their spread over 20 seeds."""
    adata, runs = load(folder, "pbmc3k"), []
    for seed in range(20):
        scloco.tl.cluster_loco(adata, "cell_type", rng=seed)
        runs.append(scloco.get.markers(adata))
    by_gene = pd.concat(runs).groupby(["group", "gene"], observed=True)
    ratio = np.sqrt(by_gene["patch_se"].apply(lambda se: (se**2).mean())) / by_gene["importance"].std()
    always = by_gene.size() == len(runs)
    for what, chosen in {"top 10": always & (by_gene["rank"].mean() <= 10), "all finalists": always}.items():
        print(f"{what}: patch_se / spread has quartiles {ratio[chosen].quantile([0.25, 0.5, 0.75]).round(2).tolist()}")


if __name__ == "__main__":
    run(__doc__, nulls=nulls, partial_null=partial_null, power=power, merges=merges, standard_errors=standard_errors)
