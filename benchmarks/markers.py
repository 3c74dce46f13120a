"""Marker quality and stability, beside scanpy's methods and COSG."""

import warnings
from contextlib import nullcontext
from functools import partial
from itertools import combinations, islice
from unittest import mock

import cosg
import numpy as np
import pandas as pd
import scanpy as sc
from common import DATASETS, RIBOSOMAL, held_out_f1, load, normalised, run, show, sized, some, split, without_rare
from simulations import taxonomy
from sklearn.metrics import roc_auc_score

import scloco
from scloco.core.estimators import minipatch
from scloco.core.fused import engine as fused
from scloco.markers.ordering import Ordering

N_SPLITS = sized(3, 1)
WITH_PANGLAODB = some(DATASETS[:3])
HOUSEKEEPING = RIBOSOMAL + "|^MT-"
#: PanglaoDB's types for the data sets that the importances were not tuned on. Model-labelled.
_T = "T cells|T memory cells|T helper cells|T cells naive"
_CYTOTOXIC = "T cells|T cytotoxic cells"
UNTUNED = {
    "kang_8donors": {"B": "B cells", "B Activated": "B cells", "CD14 Mono": "Monocytes", "CD16 Mono": "Monocytes"}
    | {"CD4 Memory T": _T, "CD4 Naive T": _T, "CD8 T": _CYTOTOXIC, "DC": "Dendritic cells", "NK": "NK cells"},
    "pbmc_cite_bremsc": {"B cells": "B cells", "CD14+ monocytes": "Monocytes", "NK cells": "NK cells"}
    | {"CD4+ T cells": _T, "CD8+ T cells": _CYTOTOXIC},
    "pancreas_endocrinogenesis": {kind: f"{kind} cells" for kind in ("Alpha", "Beta", "Delta", "Epsilon", "Ductal")},
}


def scanpy_method(name):
    return lambda adata, seed: sc.tl.rank_genes_groups(adata, "cell_type", method=name, key_added="top")


def ours(**options):
    return lambda adata, seed: scloco.tl.cluster_loco(adata, "cell_type", rng=seed, key_added="top", **options)


def mean_difference(adata, seed):
    """The one-line peer: a gene's mean in the cluster, less the even mean of the other clusters."""
    means = cluster_means(adata)
    scores = means - (means.sum() - means) / (len(means) - 1)
    adata.uns["top"] = {"names": {group: row.nlargest(10).index for group, row in scores.iterrows()}}


def by_effect(adata, seed, **options):
    """The markers by their effects alone: the same call, as if no gene had a positive importance."""
    order = Ordering.of
    with mock.patch.object(
        Ordering, "of", lambda _, levels, is_marker: order(np.zeros(len(is_marker)), levels, is_marker)
    ):
        ours(n_patches=100, **options)(adata, seed)


def cluster_means(adata):
    return sc.get.aggregate(adata, "cell_type", "mean").to_df("mean")


METHODS = {
    "scloco": ours(),
    "effect": by_effect,
    "wilcoxon": scanpy_method("wilcoxon"),
    "t-test": scanpy_method("t-test"),
    "logreg": scanpy_method("logreg"),
    "cosg": lambda adata, seed: cosg.cosg(adata, groupby="cell_type", key_added="top", n_genes_user=10),
    "mean difference": mean_difference,
    # Patches as in the paper's PBMC analysis, and the budget of its RAMPART.
    "paper": lambda adata, seed: ours(
        preset="paper",
        n_patches=sized(1000, 100),
        patch_cells=min(300, adata.n_obs // 2),
        patch_genes=min(100, adata.n_vars // 5),
    )(adata, seed),
}
COMPARED = [method for method in METHODS if method != "paper"]


def known_genes(folder, name):
    """Return PanglaoDB's genes for each of a data set's types that it has."""
    species = "mouse" if name == "pancreas_endocrinogenesis" else "human"
    panglaodb = pd.read_csv(folder / f"markers/panglaodb_{species}.csv")
    label_map = pd.read_csv(folder / "markers/label_map.csv").query("dataset == @name")
    accepted = UNTUNED.get(name, label_map.set_index("cell_type")["panglaodb_types"])
    return {
        group: set(panglaodb["gene"][panglaodb["cell_type"].isin(types.split("|"))])
        for group, types in accepted.items()
    }


def datasets(folder):
    """Yield each data set, without types of under ten cells, and the genes known for its types."""
    for name in [*some(DATASETS), *some(UNTUNED), *sized(["pbmc68k_reduced"], []), "planted"]:
        known = known_genes(folder, name)
        if name == "pbmc68k_reduced":
            adata = sc.datasets.pbmc68k_reduced().raw.to_adata()
            adata.obs["cell_type"] = adata.obs["bulk_labels"]
        elif name == "planted":
            adata = normalised(
                scloco.datasets.planted_markers(sized((800, 400, 200, 100, 50, 25), (40, 30, 30)), sized(5000, 200))
            )
            known = {group: set(genes.index) for group, genes in adata.var.groupby("marker_of")}
        else:
            adata = load(folder, name)
        adata = without_rare(adata)
        yield name, adata, {kind: genes for kind, genes in known.items() if kind in set(adata.obs["cell_type"])}


def top_genes(method, adata, seed=0):
    adata = adata.copy()
    METHODS[method](adata, seed)
    names = adata.uns["top"]["names"]
    return {group: list(names[group][:10]) for group in adata.obs["cell_type"].cat.categories}


def overlap(first, second):
    return np.mean([len(set(first[group]) & set(second[group])) for group in first])


def known_share(top, known):
    return np.mean([len(set(top[group]) & genes) / 10 for group, genes in known.items()]) if known else np.nan


def best_of_each(top, n):
    return sorted({gene for ranked in top.values() for gene in ranked[:n]})


def quality(folder):
    rows = []
    for name, adata, known in datasets(folder):
        for method in COMPARED:
            for seed in range(N_SPLITS):
                train, test = split(adata, 0.6, seed)
                top = top_genes(method, train, seed)
                means = cluster_means(train)
                misplaced = [means[gene].max() > 1.5 * means[gene][group] for group in top for gene in top[group]]
                row = {"known": known_share(top, known), "misplaced": np.mean(misplaced)}
                row |= {f"F1, {n}": held_out_f1(train, test, best_of_each(top, n)) for n in (1, 3, 10)}
                row["ribo, mito"] = pd.Series(np.ravel(list(top.values()))).str.contains(HOUSEKEEPING).mean()
                if seed == 0:
                    row["halves"] = overlap(*(top_genes(method, half) for half in split(adata, 0.5, seed)))
                rows.append({"data": name, "method": method, **row})
    table = pd.DataFrame(rows).groupby(["data", "method"], sort=False).mean()
    for names in (WITH_PANGLAODB, some(UNTUNED)):
        show(table.loc[names].groupby("method", sort=False).mean().rename_axis(", ".join(names)))
    for measure in table:
        print(measure, end="\n\n")
        show(table[measure].unstack().loc[table.index.unique("data"), COMPARED].dropna())


def siblings(folder):
    """Tell each type from its closest by its top genes: their mean, and a logistic regression on them."""
    rows = []
    for name in some(["zeisel", "mop_500genes", "kang_8donors"]):
        adata = without_rare(load(folder, name))
        for seed in range(2):
            train, test = (part.copy() for part in split(adata, 0.6, seed))
            for method, rank in {
                "scloco": ours(reference="nearest"),
                "effect": partial(by_effect, reference="nearest"),
            }.items():
                rank(train, seed)
                for group, rival in scloco.get.clusters(train, key="top")["closest"].items():
                    genes = list(train.uns["top"]["names"][group][:3])
                    pair = [part[part.obs["cell_type"].isin([group, rival])] for part in (train, test)]
                    values = pair[1][:, genes].X.toarray().mean(axis=1)
                    row = {"AUROC of 3": roc_auc_score(pair[1].obs["cell_type"] == group, values)}
                    rows.append({"data": name, "method": method, **row, "F1 of 3": held_out_f1(*pair, genes)})
    show(pd.DataFrame(rows).groupby(["data", "method"], sort=False).mean().reset_index(), index=False)


def seeds(folder):
    rows = {}
    for name, adata, _ in datasets(folder):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            tops = [top_genes("scloco", adata, seed) for seed in some(range(4), 2)]
        rows[name] = {
            "scloco": np.mean([overlap(*pair) for pair in combinations(tops, 2)]),
            "runs of 4 that warned": sum("did not settle" in str(warning.message) for warning in caught),
        }
    show(pd.DataFrame(rows).T, 2)


def shortcuts(folder):
    """What the default's savings cost: beside it, runs in which all clusters meet, and all held-out cells judge too."""
    variants = {
        "default": ("scloco", nullcontext()),
        "no groups": ("scloco", mock.patch.object(fused, "MAX_GROUP_SIZE", 10**6)),
        "no shortcuts": ("scloco", mock.patch.object(minipatch, "JIT_ENABLED", False)),
        "Wilcoxon": ("wilcoxon", nullcontext()),
    }
    sets = [*islice(datasets(folder), len(WITH_PANGLAODB)), ("zeisel", without_rare(load(folder, "zeisel")), {})]
    rows = []
    for name, adata, known in [
        *sets,
        ("taxonomy", *taxonomy(sized((5, 6, 5), (2, 1, 1)), np.random.default_rng(0), sized(4000, 200))),
    ]:
        many = adata.obs["cell_type"].nunique() > fused.MAX_GROUP_SIZE
        for variant, (method, patched) in variants.items():
            for seed in range(1 if many else N_SPLITS) if many or variant != "no groups" else []:
                train, test = split(adata, 0.6, seed)
                with patched:
                    tops = [top_genes(method, train, seed + 100 * n) for n in range(1 + (seed == 0))]
                top = tops[0]
                row = {"known": known_share(top, known), "seeds": overlap(*tops) if seed == 0 else np.nan}
                row |= {f"F1, {n}": held_out_f1(train, test, best_of_each(top, n)) for n in (1, 3)}
                rows.append({"data": name, "variant": variant, **row})
    show(pd.DataFrame(rows).groupby(["data", "variant"], sort=False).mean())


def paper_preset(folder):
    adata, known = next(datasets(folder))[1:]
    for method in ("scloco", "paper"):
        first, second = (top_genes(method, adata, seed) for seed in range(2))
        share = known_share(first, known)
        print(f"{method} on pbmc3k: {share:.2f} known; two seeds share {overlap(first, second):.1f}")


def best_sets(scores, panglaodb):
    """Name each column's best gene set by the t of a linear model of its scores on membership, as decoupler's ULM."""
    members = pd.crosstab(panglaodb["gene"], panglaodb["cell_type"]).reindex(scores.index, fill_value=0) > 0
    members = members.loc[:, members.sum() >= 5].astype(float)
    # With one number of genes, t rises with the correlation.
    return {group: members.corrwith(scores[group]).idxmax() for group in scores}


def enrichment(folder):
    panglaodb, label_map = (pd.read_csv(folder / f"markers/{name}.csv") for name in ("panglaodb_human", "label_map"))
    rows = {}
    for name, adata, known in islice(datasets(folder), len(WITH_PANGLAODB)):
        accepted = label_map[label_map["dataset"] == name].set_index("cell_type")["panglaodb_types"].str.split("|")
        rows[name] = {"types": len(known := [group for group in known if group in set(adata.obs["cell_type"])])}
        for method in ("scloco", "wilcoxon"):
            METHODS[method](adata, 0)
            scores = sc.get.rank_genes_groups_df(adata, None, key="top").pivot(
                index="names", columns="group", values="scores"
            )
            named = best_sets(scores[known], panglaodb)
            rows[name][method] = sum(named[group] in accepted[group] for group in known)
            print(
                name, method, "misses", {group: named[group] for group in known if named[group] not in accepted[group]}
            )
    show(pd.DataFrame(rows).T)


def conserved(folder):
    """Plant in pbmc3k ten genes that mark B cells in one condition only."""
    rows = {}
    for share in some([1 / 2, 10 / 11, 1 / 11]):
        adata, rng = load(folder, "pbmc3k"), np.random.default_rng(0)
        scloco.tl.cluster_loco(adata, "cell_type")
        real = set(adata.uns["cluster_loco"]["names"]["B cells"][:10])
        adata.obs["treated"] = rng.random(adata.n_obs) < share
        X, responding = adata.X.tolil(), adata.obs["treated"] & (adata.obs["cell_type"] == "B cells")
        X[np.flatnonzero(responding), :10] = np.log1p(5 * rng.poisson(8, (responding.sum(), 10)))
        adata.X, row = X.tocsr(), {}
        for name, conserved_in in (("pooled", None), ("conserved", "treated")):
            scloco.tl.cluster_loco(adata, "cell_type", conserved_in=conserved_in)
            top = set(adata.uns["cluster_loco"]["names"]["B cells"][:10])
            row |= {f"{name}: planted": len(top & set(adata.var_names[:10])), f"{name}: real": len(top & real)}
        rows[f"{share:.0%} treated"] = row
    show(pd.DataFrame(rows).T)


PARTS = [quality, siblings, seeds, shortcuts, paper_preset, enrichment, conserved]

if __name__ == "__main__":
    run(__doc__, PARTS)
