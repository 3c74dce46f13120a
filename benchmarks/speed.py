"""Time and memory, as ratios measured in one run. Keep the machine otherwise idle."""

import contextlib
import io
import multiprocessing
import os
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import scanpy as sc
from common import load, normalised, run, seconds, seconds_and_gigabytes, show, wilcoxon

import scloco
from scloco.tl import _evidence


def default(adata, **options):
    scloco.tl.cluster_loco(adata, options.pop("groupby", "cell_type"), **options)


def in_new_process(function, *args, **kwargs):
    """Memory that an earlier step freed is reused without showing, so each measurement gets a process."""
    with ProcessPoolExecutor(1, mp_context=multiprocessing.get_context("spawn")) as pool:
        return pool.submit(function, *args, **kwargs).result()


def measure(make, source, **options):
    """Build an input and load the compiled kernels, then return seconds, and gigabytes before and at the peak."""
    sc.settings.verbosity = 0
    adata = make(*source)
    default(normalised(scloco.datasets.planted_markers((30, 30), 100)))
    return seconds_and_gigabytes(default, adata, **options)


def first_call(folder):
    sc.settings.verbosity = 0
    return seconds(default, load(folder, "pbmc3k"))


def pbmc3k(folder):
    with tempfile.TemporaryDirectory() as cache, mock.patch.dict(os.environ, NUMBA_CACHE_DIR=cache):
        compiling, cached = (in_new_process(first_call, folder) for _ in range(2))
    print(f"first call: {compiling:.1f} s compiling, {cached:.1f} s in the next process")
    adata, evidence = load(folder, "pbmc3k"), []
    default(adata), wilcoxon(adata)

    def timed(function):
        def wrapper(*args):
            results = []
            evidence.append(seconds(lambda: results.append(function(*args))))
            return results[0]

        return wrapper

    rows = []
    for seed in range(9):
        row = {"Wilcoxon": seconds(wilcoxon, adata), "one thread": seconds(default, adata, rng=seed, n_jobs=1)}
        with (
            mock.patch.object(_evidence, "audit_clusters", timed(_evidence.audit_clusters)),
            mock.patch.object(_evidence, "population_tests", timed(_evidence.population_tests)),
        ):
            rows.append(row | {"scloco": seconds(default, adata, rng=seed), "audit and p-values": sum(evidence[-2:])})
    times = pd.DataFrame(rows)
    times["scloco / Wilcoxon"] = times["scloco"] / times["Wilcoxon"]
    times["one thread / two"] = times["one thread"] / times["scloco"]
    times["audit / the rest"] = times["audit and p-values"] / (times["scloco"] - times["audit and p-values"])
    show(times.agg(["median", "min", "max"]).T, 2)
    _, before, peak = in_new_process(measure, load, (folder, "pbmc3k"))
    print(f"extra memory: {peak - before:.2f} GB\n")
    default(adata)
    show(scloco.get.markers(adata, n_genes=10).groupby("group")["gene"].agg(" ".join))


def authors(folder):
    from clim import ClusterLOCOMP
    from clim.utils import hinge_error
    from sklearn.cluster import AgglomerativeClustering
    from sklearn.tree import DecisionTreeClassifier

    X = sc.datasets.pbmc68k_reduced().X
    ours = scloco.MinipatchLOCO(preset="paper", n_clusters=10, n_patches=5000, patch_cells=300, patch_features=100)
    ours.fit(X)
    theirs = ClusterLOCOMP(10, 5000, AgglomerativeClustering(10), DecisionTreeClassifier())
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
    adata = load(folder, "pbmc3k")
    rows = np.random.default_rng(0).integers(adata.n_obs, size=n_cells)
    obs = adata.obs[["cell_type"]].iloc[rows].reset_index(drop=True).rename(str)
    return sc.AnnData(adata.X[rows], obs, adata.var[[]])


def cells(folder):
    from illico import asymptotic_wilcoxon

    def illico(adata):
        asymptotic_wilcoxon(adata, is_log1p=True, group_keys="cell_type", reference=None, n_threads=os.cpu_count())

    small, rows = resampled(folder, 2000), {}
    default(small), wilcoxon(small), illico(small)
    for n_cells in (13_000, 130_000):
        adata = resampled(folder, n_cells)
        row = {"scloco": np.median([seconds(default, adata, rng=seed) for seed in range(3)])}
        rows[n_cells] = row | {"Wilcoxon": seconds(wilcoxon, adata), "illico": seconds(illico, adata)}
    show(pd.DataFrame(rows).T, 1)


def backed(path):
    return sc.read_h5ad(path, backed="r")


def write_resampled(folder, n_cells, path):
    resampled(folder, n_cells).write_h5ad(path)


def million(folder):
    source = folder, 1_000_000
    rows = {
        "in memory": in_new_process(measure, resampled, source),
        "with confidence=True": in_new_process(measure, resampled, source, confidence=True),
        "with groupby=None": in_new_process(measure, resampled, source, groupby=None),
    }
    with tempfile.TemporaryDirectory() as scratch:
        in_new_process(write_resampled, *source, path := Path(scratch) / "million.h5ad")
        rows["backed"] = in_new_process(measure, backed, (path,))
    show(pd.DataFrame(rows, index=["seconds", "GB before", "GB at the peak"]).T, 2)


def planted(n_clusters, n_genes):
    return normalised(scloco.datasets.planted_markers([10_000 // n_clusters] * n_clusters, n_genes))


def growth(folder):
    cases = {
        "genes, 2,000 to 20,000": [((10, 2000), {}), ((10, 20_000), {})],
        "clusters, 10 to 100": [((10, 5000), {}), ((100, 5000), {})],
        "patches, 5,000 to 50,000": [((10, 5000), {"n_patches": n}) for n in (5000, 50_000)],
    }
    rows = {}
    for name, pair in cases.items():
        with tempfile.TemporaryDirectory() as scratch:
            measured = []
            for shape, options in pair:
                planted(*shape).write_h5ad(path := Path(scratch) / "input.h5ad")
                taken, before, peak = in_new_process(measure, sc.read_h5ad, (path,), **options)
                measured.append((taken, peak - before))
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


if __name__ == "__main__":
    run(__doc__, pbmc3k=pbmc3k, authors=authors, cells=cells, million=million, growth=growth)
