"""Time and memory, as ratios measured in one run. Keep the machine otherwise idle."""

import contextlib
import io
import multiprocessing
import os
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from inspect import signature
from pathlib import Path
from unittest import mock

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import scanpy as sc
from common import IS_TINY, counts, load, normalised, run, seconds, seconds_and_gigabytes, show, sized, some, wilcoxon
from simulations import leiden, taxonomy
from tqdm import tqdm

import scloco
from scloco.markers import search


def default(adata, **options):
    scloco.tl.cluster_loco(adata, options.pop("groupby", "cell_type"), **options)


def in_new_process(function, *args, **kwargs):
    """Memory that an earlier step freed is reused without showing, so each measurement gets a process."""
    if IS_TINY:
        return function(*args, **kwargs)
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def measure(make, source, **options):
    """Build an input and load the compiled kernels, then return seconds, and gigabytes before and at the peak."""
    sc.settings.verbosity = 0
    adata = make(*source)
    default(normalised(scloco.datasets.planted_markers((30, 30), 100)))
    return seconds_and_gigabytes(default, adata, **options)


def measure_with_stall(make, source):
    """Add the longest time for which the progress bar stood at one percentage."""
    moves = {}

    class Watched(tqdm):
        def __init__(self, **options):
            super().__init__(**options | {"disable": False, "file": io.StringIO()})
            self.start = time.perf_counter()
            if "desc" in options.get("bar_format", ""):
                moves.clear()
                moves[0] = self.start

        def update(self, n):
            super().update(n)
            if self.start == moves[0]:  # not the silent bar of work in the background
                moves.setdefault(round(self.n), time.perf_counter())

    with mock.patch("scloco._base.execution.tqdm", Watched):
        return *measure(make, source), np.diff([*moves.values(), time.perf_counter()]).max()


def first_call(folder):
    sc.settings.verbosity = 0
    return seconds(default, load(folder, "pbmc3k"))


def first_calls(folder):
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        compiling, cached = (in_new_process(first_call, folder) for _ in range(2))
    print(f"first call: {compiling:.1f} s compiling, {cached:.1f} s in the next process")
    _, before, peak = in_new_process(measure, load, (folder, "pbmc3k"))
    print(f"extra memory: {peak - before:.2f} GB\n")


def with_and_without_audit(adata, seed):
    """Time a call, and another that is handed the first's audit and p-values. They overlap with the patches."""

    steps, results = [(search, "run_audit"), (search, "significance_of")], {}

    def remembering(name, function):
        def remembered(*args, **kwargs):
            if name not in results:
                results[name] = function(*args, **kwargs)
            return results[name]

        return remembered

    with contextlib.ExitStack() as stack:
        for owner, name in steps:
            stack.enter_context(mock.patch.object(owner, name, remembering(name, getattr(owner, name))))
        return {name: seconds(default, adata, rng=seed) for name in ("scloco", "without audit and p-values")}


def everyday(folder):
    sets = {name: load(folder, name) for name in ("pbmc3k", "zeisel", "osmfish")}
    variable = sc.pp.highly_variable_genes(sets["zeisel"], n_top_genes=500, inplace=False)["highly_variable"]
    sets["zeisel, 500 genes"] = sets["zeisel"][:, variable.to_numpy()].copy()
    for name, adata in sets.items():
        default(adata), wilcoxon(adata)
        times = pd.DataFrame(
            [{"Wilcoxon": seconds(wilcoxon, adata)} | with_and_without_audit(adata, seed) for seed in some(range(9))]
        )
        times["scloco / Wilcoxon"] = times["scloco"] / times["Wilcoxon"]
        times["audit adds"] = times["scloco"] / times["without audit and p-values"] - 1
        show(times.agg(["median", "min", "max"]).T.rename_axis(name), 2)


def resolutions(folder):
    adata, columns = load(folder, "pbmc3k"), ["0.2", "0.5", "1", "1.5", "2"]
    graph = leiden(adata)
    for column in columns:
        sc.tl.leiden(graph, resolution=float(column), flavor="igraph", n_iterations=2)
        adata.obs[column] = graph.obs["leiden"]
    one, five = np.median(
        [[seconds(scloco.tl.audit_clusters, adata, each) for each in ("1", columns)] for _ in some(range(5))], axis=0
    )
    print(f"resolution 1: {one:.2f} s; five resolutions: {five:.2f} s, {five / one:.1f} times")


def references(folder):
    for options in ({}, {"reference": "CA1Pyr1", "n_patches": 2000}):
        taken, before, peak = in_new_process(measure, load, (folder, "zeisel"), **options)
        print(f"zeisel, {options}: {taken:.1f} s, {peak - before:.2f} GB extra")


def authors(folder):
    from clim import ClusterLOCOMP
    from clim.utils import hinge_error
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.tree import DecisionTreeClassifier

    X = sc.datasets.pbmc68k_reduced().X[:, : sized(None, 150)]
    n_patches = sized(5000, 40)
    ours = scloco.MinipatchLOCO(preset="paper", n_clusters=10, n_patches=n_patches, patch_cells=300, patch_features=100)
    ours.fit(X)
    theirs = ClusterLOCOMP(10, n_patches, AgglomerativeClustering(10), DecisionTreeClassifier())
    times, scored = [seconds(ours.fit, X) for _ in range(2)], {}
    with contextlib.redirect_stderr(io.StringIO()):
        fit = seconds(theirs.fit, X, patch_n=300, patch_m=100, pprint=False)
        score = seconds(lambda: scored.update(theirs.score(error_metric=hinge_error)))
    taken = np.median([*times, seconds(ours.fit, X)])
    print(f"clusterloco: fit {fit:.0f} s, score {score:.0f} s; scloco {taken:.1f} s")
    print(f"{(fit + score) / taken:.0f} times as fast; {fit / taken:.0f} times their fit alone")
    shared = np.intersect1d(np.argsort(-scored["delta"])[:10], np.argsort(ours.ranking_)[:10])
    print(
        f"global top 10 shared: {len(shared)}; r = {np.corrcoef(scored['delta'], ours.feature_importances_)[0, 1]:.2f}"
    )


def resampled(folder, n_cells):
    """Draw pbmc3k's cells again and again. Each loses some of its counts, so that none is a copy."""
    adata = counts(folder, "pbmc3k")
    sc.pp.filter_genes(adata, min_cells=3)
    rng = np.random.default_rng(0)
    rows = rng.integers(adata.n_obs, size=n_cells)
    X = adata.X[rows]
    X.data = rng.binomial(X.data.astype(int), 0.95).astype(np.float32)
    X.eliminate_zeros()
    obs = adata.obs[["cell_type"]].iloc[rows].reset_index(drop=True).rename(str)
    return normalised(sc.AnnData(X, obs, adata.var[[]]))


def cells(folder):
    from illico import asymptotic_wilcoxon

    def illico(adata):
        asymptotic_wilcoxon(adata, is_log1p=True, group_keys="cell_type", reference=None, n_threads=os.cpu_count())

    small, rows = resampled(folder, sized(2000, 200)), {}
    default(small), wilcoxon(small), illico(small)
    for n_cells in sized((13_000, 130_000), (300,)):
        adata = resampled(folder, n_cells)
        row = {"scloco": np.median([seconds(default, adata, rng=seed) for seed in range(3)])}
        row["Wilcoxon"] = seconds(wilcoxon, adata) if n_cells < 100_000 else np.nan  # it takes minutes
        rows[n_cells] = row | {"illico": seconds(illico, adata)}
    show(pd.DataFrame(rows).T, 1)


def backed(path):
    return sc.read_h5ad(path, backed="r")


def atlas():
    """A million cells in 300 clusters, resampled from 30,000 simulated ones. Noise keeps them from being copies."""
    cells = normalised(scloco.datasets.planted_markers([100] * sized(300, 3), sized(5000, 100)))
    rows = np.random.default_rng(0).integers(cells.n_obs, size=sized(1_000_000, 400))
    X = cells.X[rows]
    X.data[X.indptr[:-1]] *= 1 + np.random.default_rng(0).random(len(rows), np.float32) / 10
    return sc.AnnData(X, cells.obs.iloc[rows].reset_index(drop=True).rename(str), cells.var)


def wide():
    return scloco.datasets.planted_markers([20] * sized(200, 3), sized(60_000, 100))


def write(make, path):
    adata = make()
    (adata if make is atlas else normalised(adata)).write_h5ad(path)


def large(folder):
    rows = {}
    with tempfile.TemporaryDirectory() as scratch:
        in_new_process(write, atlas, path := Path(scratch) / "cells.h5ad")
        rows["1,000,000 cells, 300 clusters, in memory"] = in_new_process(measure_with_stall, sc.read_h5ad, (path,))
        rows["the same, backed"] = in_new_process(measure_with_stall, backed, (path,))
        in_new_process(write, wide, path)
        rows["4,000 cells, 60,000 genes, 200 clusters"] = in_new_process(measure_with_stall, sc.read_h5ad, (path,))
    show(pd.DataFrame(rows.values(), list(rows), ["seconds", "GB before", "GB at the peak", "longest stall"]), 2)


def saved(_):
    """The size of a ranking of 60,000 genes in 200 clusters, and of the part of it that scanpy reads."""
    adata = normalised(wide())
    default(adata, n_patches=2000)
    whole = sc.AnnData(var=adata.var, varm=adata.varm, uns=adata.uns)
    slots = {
        "the gene names": ["names"],
        "what scanpy reads": ["names", "scores", "logfoldchanges", "pvals", "pvals_adj"],
    }
    parts = {
        name: sc.AnnData(uns={slot: adata.uns["cluster_loco"][slot] for slot in kept}) for name, kept in slots.items()
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, part in (parts | {"all of it": whole}).items():
            part.write_h5ad(path := Path(scratch) / "result.h5ad")
            print(f"{name}: {path.stat().st_size / 1e9:.2f} GB")


def donors(_):
    """The tree of 20,000 cells, from few donors and from many."""
    adata = normalised(scloco.datasets.planted_markers(sized([2000] * 10, [100] * 3), sized(5000, 100)))
    times = {20: [], 1000: []}
    for seed in range(3):
        for n_donors, taken in times.items():
            adata.obs["donor"] = np.random.default_rng(seed).integers(sized(n_donors, 5), size=adata.n_obs)
            taken.append(seconds(scloco.tl.cluster_tree, adata, "cell_type", batch_key="donor", rng=seed))
    few, many = map(np.median, times.values())
    print(f"20 donors: {few:.1f} s; 1,000 donors: {many:.1f} s, {many / few:.1f} times")


def panels(_):
    """Panels for few clusters and for many: of the size that each needs, and of the same size."""
    few, many = (
        normalised(scloco.datasets.planted_markers([sized(12_000, 120) // n] * n, sized(2000, 100)))
        for n in sized((12, 120), (2, 3))
    )
    scloco.tl.select_panel(few, "cell_type", n_genes=2)
    for n_genes in (None, 50):
        times = [seconds(scloco.tl.select_panel, adata, "cell_type", n_genes=n_genes) for adata in (few, many)]
        sizes = [len(scloco.get.panel(adata)) for adata in (few, many)]
        print(f"{sizes} genes: {times[0]:.1f} s and {times[1]:.1f} s, {times[1] / times[0]:.1f} times")


def planted(n_clusters, n_genes):
    sizes = sized([10_000 // n_clusters] * n_clusters, [30] * 3)
    return normalised(scloco.datasets.planted_markers(sizes, sized(n_genes, 100)))


def growth(folder):
    cases = {
        "genes, 2,000 to 20,000": [((10, 2000), {}), ((10, 20_000), {})],
        "clusters, 10 to 100": [((10, 5000), {}), ((100, 5000), {})],
        "clusters, 10 to 100, at 8,000 patches": [((n, 5000), {"n_patches": 8000}) for n in (10, 100)],
        "patches, 5,000 to 50,000": [((10, 5000), {"n_patches": n}) for n in (5000, 50_000)],
    }
    rows = {}
    for name, pair in some(cases.items()):
        with tempfile.TemporaryDirectory() as scratch:
            measured = []
            for shape, options in pair:
                planted(*shape).write_h5ad(path := Path(scratch) / "input.h5ad")
                runs = [in_new_process(measure, sc.read_h5ad, (path,), rng=seed, **options) for seed in range(3)]
                measured.append(np.median([(taken, peak - before) for taken, before, peak in runs], axis=0))
        (t0, m0), (t1, m1) = measured
        rows[name] = {
            "s": t0,
            "s, tenfold": t1,
            "time ratio": t1 / t0,
            "GB": m0,
            "GB, tenfold": m1,
            "memory ratio": m1 / m0,
        }
    show(pd.DataFrame(rows).T, 2)


def plots(folder):
    """Draw every plot of 300 clusters: as it comes, and for as many clusters as it takes."""
    plt.switch_backend("agg")
    adata = taxonomy(sized((6, 10, 5), (2, 2, 2)), np.random.default_rng(0), sized(4000, 400))[0]
    adata.obs["subclass"] = (adata.obs["cell_type"].cat.codes // 5).astype(str)
    lists = {f"list {k}": list(adata.var_names[k::400]) for k in range(sized(20, 2))}
    tools = {
        "cluster_loco": default,
        "cluster_tree": partial(scloco.tl.cluster_tree, groupby="cell_type"),
        "gene_set_loco": partial(scloco.tl.gene_set_loco, groupby="cell_type", gene_sets=lists),
        "t-test": partial(sc.tl.rank_genes_groups, groupby="cell_type", method="t-test"),
        "audit_clusters, two columns": partial(scloco.tl.audit_clusters, groupby=["subclass", "cell_type"]),
        "select_panel, 100 genes": partial(scloco.tl.select_panel, groupby="cell_type", n_genes=sized(100, 5)),
    }
    print(adata.shape, {name: round(seconds(tool, adata), 1) for name, tool in tools.items()}, end="\n\n")

    def draw(name, **options):
        options |= {"known_markers": lists} if name == "name_scores" else {}
        data = {"one": adata, "two": adata} if name == "shared_markers" else adata
        try:
            figure = getattr(scloco.pl, name)(data, return_fig=True, **options)
        except ValueError as refusal:
            return str(refusal)
        figure.savefig(io.BytesIO())
        plt.close(figure)
        return "{:.0f} x {:.0f} inches".format(*figure.get_size_inches())

    names, rows = list(adata.obs["cell_type"].cat.categories), []
    for name in scloco.pl.__all__:
        choices = [{}] + [{"groups": names[:48]}] * ("groups" in signature(getattr(scloco.pl, name)).parameters)
        for options in some(choices):
            started = time.perf_counter()
            answer = draw(name, **options)
            rows.append([name, len(options.get("groups", names)), time.perf_counter() - started, answer])
    show(pd.DataFrame(rows, columns=["plot", "clusters", "seconds", "answer"]), 1, index=False)


PARTS = [first_calls, everyday, resolutions, references, cells, growth, donors, panels, large, saved, plots, authors]

if __name__ == "__main__":
    run(__doc__, PARTS)
