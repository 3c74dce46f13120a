"""The paper's experiments, run with scloco."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scanpy as sc
from common import IMAGES, run, show, sized, some
from sklearn.preprocessing import scale

import scloco
from scloco.baselines import BASELINES

N_SEEDS = sized(3, 1)


def pbmc(folder):
    adata = sc.datasets.pbmc68k_reduced()
    adata.obs["theirs"] = pd.read_csv(folder / "paper/pbmc68k_reference_labels.csv", index_col=0)["cluster"]
    theirs = pd.read_csv(folder / "paper/pbmc68k_mp_by_cluster.csv", index_col=0)
    options = {"method": "mp", "preset": "paper", "n_patches": sized(5000, 100), "patch_cells": 300, "patch_genes": 100}
    shared, ratios, progenitors = [], [], []
    for seed in some(range(10)):
        scloco.tl.cluster_loco(adata, "theirs", use_raw=False, rng=seed, **options)
        ours = pd.DataFrame(adata.varm["cluster_loco"], index=adata.var_names, columns=theirs.columns)
        shared.append({k: ours[k].nlargest(10).index.isin(theirs[k].nlargest(10).index).sum() for k in theirs})
        ratios.append(ours.max() / theirs.max())
        progenitors.append({gene: int(ours["5"].rank(ascending=False)[gene]) for gene in ["PRSS57", "EGFL7", "CYTL1"]})
    shared, ratios = pd.DataFrame(shared), pd.DataFrame(ratios)
    table = {"shared of 10": shared.mean(), "top score, ours / theirs": ratios.mean(), "its SD": ratios.std()}
    show(pd.DataFrame(table).T, 2)
    clear = list("034567")
    by_seed = {"shared": shared[clear].mean(axis=1), "top score ratio": ratios[clear].mean(axis=1)}
    print("For each seed: means over clusters 0, 3, 4, 5, 6 and 7, and ranks in CD34+")
    show(pd.DataFrame(progenitors).assign(**by_seed).T, 2)


def figure1(folder):
    rows = []
    for seed in some(range(10)):
        X = scloco.datasets.interlaced_arcs(rng=seed).X[:: sized(1, 5)]
        split = scloco.SplitLOCO(preset="paper", clusterer="spectral", n_clusters=3, random_state=seed)
        rows.append(["Split, spectral", *split.fit(X).feature_importances_])
        for name in ["permutation", "fcm_shap", "lrp", "pbfi"]:
            rows.append([name, *BASELINES[name](X, 3, None, np.random.default_rng(seed)).overall])
    table = pd.DataFrame(rows, columns=["method", "X1", "X2", "X3", "X4", "X5"])
    table["X1, X2 above noise"] = table[["X1", "X2"]].min(axis=1) > table[["X4", "X5"]].max(axis=1)
    show(table.groupby("method", sort=False).mean())


def estimator(kind, **options):
    return lambda X, seed: -kind(clusterer="kmeans", n_clusters=7, random_state=seed, **options).fit(X).ranking_


def baseline(name):
    return lambda X, seed: BASELINES[name](X, 7, None, np.random.default_rng(seed)).overall


METHODS = {
    "RAMPART": estimator(scloco.RampartLOCO),
    "MP": estimator(scloco.MinipatchLOCO),
    "Split": estimator(scloco.SplitLOCO),
    "Split, tree": estimator(scloco.SplitLOCO, classifier="tree"),
    **{name: baseline(name) for name in BASELINES},
}
# Split fits a classifier for each feature, which takes too long beyond these sizes.
MOST_FEATURES = {"Split": 200}


def figure2(folder):
    rows = []
    for regime in some(["easier", "harder"]):
        for family in some(["gaussian", "moons", "gamma"]):
            for p in some([20, 200, 1000]):
                for seed in range(N_SEEDS):
                    X, _, signal = scloco.datasets.sparse_signal(family, p, regime=regime, rng=seed)
                    X = X[:: sized(1, 25)]
                    for method, score in METHODS.items():
                        if p <= MOST_FEATURES.get(method, p):
                            # The columns are shuffled, so ties favour neither signal nor noise.
                            hits = np.isin(np.argsort(-score(scale(X), seed))[:10], signal).mean()
                            rows.append({"panel": f"{family}, {regime}", "p": p, "method": method, "hits": hits})
    hits = pd.DataFrame(rows).groupby(["panel", "method", "p"], sort=False)["hits"].mean()
    cells = hits.groupby(["panel", "method"], sort=False).agg(lambda rates: " / ".join(f"{r:.2f}" for r in rates))
    show(cells.unstack("panel").loc[list(METHODS), hits.index.unique("panel")], disable_numparse=True)
    draw_figure2(hits)


def draw_figure2(hits):
    figure, axes = plt.subplots(2, 3, figsize=(10, 5.5), sharex=True, sharey=True, layout="constrained")
    colours = ["#000000", "#0072B2", "#56B4E9", "#332288", "#E69F00", "#009E73", "#CC79A7", "#D55E00", "#999933"]
    for ax, panel in zip(axes.flat, hits.index.unique("panel"), strict=False):
        for offset, (method, colour, marker) in enumerate(zip(METHODS, colours, "osDd^v<>x", strict=True)):
            rates = hits[panel, method]
            ax.plot(np.arange(len(rates)) + (offset - 4) / 25, rates, marker=marker, color=colour, label=method, lw=1)
        ax.set_title(panel)
        ax.set_xticks(range(hits.index.levshape[2]), hits.index.unique("p"))
    figure.supxlabel("features")
    figure.supylabel("share of the signal in the top 10")
    figure.legend(*ax.get_legend_handles_labels(), loc="outside right center", frameon=False)
    figure.savefig(IMAGES / "figure2.png", dpi=90)


def correlated(folder):
    X, rows = scloco.datasets.correlated_pair().X[:: sized(1, 5)], {}
    methods = {
        "Split, tree": scloco.SplitLOCO(classifier="tree", n_clusters=2),
        "Split, forest": scloco.SplitLOCO(n_clusters=2),
        "MP, paper": scloco.MinipatchLOCO(preset="paper", n_clusters=2),
        "MP, default": scloco.MinipatchLOCO(n_clusters=2),
    }
    for name, method in methods.items():
        pair, alone = (method.fit(data).feature_importances_ for data in (X, X[:, 1:]))
        rows[name] = {"first": pair[0], "second": pair[1], "best noise": pair[2:].max(), "without its twin": alone[0]}
    show(pd.DataFrame(rows).T)


PARTS = [pbmc, figure1, correlated, figure2]

if __name__ == "__main__":
    run(__doc__, PARTS)
