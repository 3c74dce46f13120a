"""Gene panels, beside top lists and peers."""

import contextlib
import io
import tempfile

import numpy as np
import pandas as pd
import scanpy as sc
from common import counts, held_out_f1, load, run, seconds, show, sized, some, split, wilcoxon, without_rare
from sklearn.neighbors import KNeighborsClassifier

import scloco

DATASETS = some(["pbmc3k", "zheng_sorted", "baron_human", "zeisel"])
SIZES = some([8, 16, 48, 150])
N_SPLITS = sized(3, 1)


def splits(folder, n_splits=N_SPLITS):
    for name in DATASETS:
        adata = without_rare(load(folder, name))
        for seed in range(n_splits):
            train, test = split(adata, 0.6, seed)
            yield name, seed, train.copy(), test


def ours(train, size, **options):
    scloco.tl.select_panel(train, "cell_type", n_genes=size, **options)
    return list(scloco.get.panel(train)["gene"])


def in_turn(train, key):
    """Take each cluster's best gene, then each one's second, and so on."""
    return list(pd.unique(np.array(train.uns[key]["names"][: max(SIZES)].tolist()).ravel()))


def variable(train, n_genes):
    chosen = sc.pp.highly_variable_genes(train, n_top_genes=n_genes, inplace=False)["highly_variable"]
    return train[:, chosen.to_numpy()].copy()


def scgenefit(train, size):
    from scGeneFit.functions import get_markers

    train = variable(train, 1000)
    labels = train.obs["cell_type"].cat.codes.to_numpy()
    with contextlib.redirect_stdout(io.StringIO()):
        chosen = get_markers(train.X.toarray(), labels, size, method="centers", redundancy=0.25)
    return list(train.var_names[chosen])


def spapros(train, size):
    from spapros import se

    small = {"n_trees": 10, "subsample": 500, "test_subsample": 1000}
    selector = se.ProbesetSelector(variable(train, 2000), "cell_type", None, n=size, verbosity=0, forest_hparams=small)
    selector.select_probeset()
    return list(selector.probeset.index[selector.probeset["selection"]])


def ns_forest(train):
    from nsforest import nsforesting, preprocessing

    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(io.StringIO()):
        prepared = preprocessing.prep_binary_scores(preprocessing.prep_medians(train.copy(), "cell_type"), "cell_type")
        found = nsforesting.NSForest(prepared, "cell_type", n_trees=100, output_folder=f"{scratch}/")
    return list(dict.fromkeys(gene for genes in found["NSForest_markers"] for gene in genes))


def scored(name, method, size, train, test, genes):
    f1, neighbours = (held_out_f1(train, test, genes[:size], model) for model in (None, KNeighborsClassifier(5)))
    return {"data": name, "method": method, "size": size, "F1": f1, "neighbours": neighbours}


def report(rows):
    table = pd.DataFrame(rows).groupby(["size", "method", "data"], sort=False).mean()
    for measure in table:
        print(measure, end="\n\n")
        wide = table[measure].unstack().reindex(columns=DATASETS)
        show(wide.assign(mean=wide.mean(axis=1, skipna=False)).reset_index(), index=False)


def quality(folder):
    rows = []
    for name, _, train, test in splits(folder):
        scloco.tl.cluster_loco(train, "cell_type")
        wilcoxon(train)
        lists = {"scloco": ours(train, max(SIZES)), "our top lists": in_turn(train, "cluster_loco")}
        lists["Wilcoxon's top lists"] = in_turn(train, "rank_genes_groups")
        reported = scloco.get.panel_accuracy(train).groupby("n_genes")["f1"].mean()
        for size in SIZES:
            rows += [scored(name, method, size, train, test, genes) for method, genes in lists.items()]
            rows.append({"data": name, "method": "scloco, as reported", "size": size, "F1": reported[size]})
    report(rows)


def thinned(raw, share, rng):
    """Keep each count with some chance, as a less sensitive platform would, and normalise."""
    thin = raw.copy()
    thin.X.data = rng.binomial(thin.X.data.astype(int), share).astype("f")
    thin.X.eliminate_zeros()
    sc.pp.normalize_total(thin, target_sum=1e4)
    sc.pp.log1p(thin)
    return thin


def ubiquitous(folder):
    """Panels of 24 with and without the genes that all types have. The last two data sets were set aside."""
    rows = []
    for name in some(["pbmc3k", "kang_8donors", "baron_human", "zheng_sorted", "pbmc_cite_bremsc", "mop_500genes"]):
        adata = without_rare(load(folder, name))
        raw = counts(folder, name)[adata.obs_names, adata.var_names]
        thin = thinned(raw, 0.2, np.random.default_rng(0))
        for allow in (False, True):
            print(name, f"allow_ubiquitous={allow}:", *ours(adata, 24, allow_ubiquitous=allow), end="\n\n")
            for seed in range(N_SPLITS):
                train, test = split(adata, 0.6, seed)
                genes = ours(train.copy(), 24, allow_ubiquitous=allow)
                row = {"F1": held_out_f1(train, test, genes)}
                row["test cells thinned"] = held_out_f1(train, thin[test.obs_names], genes)
                row["all cells thinned"] = held_out_f1(thin[train.obs_names], thin[test.obs_names], genes)
                rows.append({"data": name, "allow_ubiquitous": allow, **row})
    show(pd.DataFrame(rows).groupby(["data", "allow_ubiquitous"], sort=False).mean().reset_index(), index=False)


def against(folder, method, choose, sizes):
    """One split only, for peers that are slow. They need an environment of their own: see the README."""
    for name, _, train, test in splits(folder, 1):
        for size in sizes(train):
            theirs = choose(train, size)
            chosen = ours(train, len(theirs), allow_ubiquitous=True)
            both = (held_out_f1(train, test, genes) for genes in (chosen, theirs))
            print(f"{name}, {len(theirs)} genes: scloco {next(both):.3f}, {method} {next(both):.3f}", flush=True)


def peer_ns_forest(folder):
    against(folder, "NS-Forest", lambda train, size: ns_forest(train), lambda train: [None])


def peer_scgenefit(folder):
    against(folder, "scGeneFit", scgenefit, lambda train: SIZES)


def peer_spapros(folder):
    # It fits forests for every cluster, which takes too long for zeisel's.
    against(folder, "Spapros", spapros, lambda train: [16] * (train.obs["cell_type"].nunique() <= 20))


def shuffled(folder):
    adata = load(folder, "pbmc3k")
    adata.obs["cell_type"] = np.random.default_rng(0).permutation(adata.obs["cell_type"])
    ours(adata, 48)
    f1 = scloco.get.panel_accuracy(adata).groupby("n_genes")["f1"].mean()
    print(f"mean F1 from {f1.min():.3f} to {f1.max():.3f}; chance is {1 / adata.obs['cell_type'].nunique():.3f}")


def speed(folder):
    rows = {}
    for name, size in some([("pbmc3k", 48), ("zeisel", 300)]):
        adata = load(folder, name)
        ours(adata, 2), wilcoxon(adata)
        times = np.median([(seconds(ours, adata, size), seconds(wilcoxon, adata)) for _ in range(3)], axis=0)
        rows[f"{name}, {size} genes"] = {"scloco": times[0], "Wilcoxon": times[1], "ratio": times[0] / times[1]}
    show(pd.DataFrame(rows).T, 1)


PARTS = [quality, ubiquitous, shuffled, speed, peer_ns_forest, peer_scgenefit, peer_spapros]

if __name__ == "__main__":
    run(__doc__, PARTS)
