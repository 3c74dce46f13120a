import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
import scanpy as sc
from scipy import sparse
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA

import scloco
from scloco.learners import Patches

KEY = "cluster_loco"


def planted(sizes=(90, 70, 50), n_genes=120, n_markers=5, **options):
    adata = scloco.datasets.planted_markers(sizes, n_genes, n_markers=n_markers, **options)
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def unshared(adata):
    """Copy an AnnData. Its own `copy` shares the dtypes of structured arrays, which hold the clusters' names."""
    return pickle.loads(pickle.dumps(adata))


def run(adata, groupby="cell_type", **options):
    """Run on a small budget, on which the tail of a top 10 need not settle."""
    if options.get("method", "rampart") in ("rampart", "mp"):
        options.setdefault("n_patches", 600)
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "The top 10 did not settle")
        copy = scloco.tl.cluster_loco(adata, groupby, **options)
    return adata if copy is None else copy


def audited(adata, groupby="cell_type", **options):
    scloco.tl.audit_clusters(adata, groupby, **options)
    return scloco.get.clusters(adata, key="cluster_audit", full=True)


def from_counts(counts, **obs):
    adata = sc.AnnData(sparse.csr_matrix(counts, dtype=np.float32))
    for name, values in obs.items():
        adata.obs[name] = values
    sc.pp.normalize_total(adata)
    sc.pp.log1p(adata)
    return adata


def treated_types(kinds, treated, rng, **obs):
    """Each of four types has 20 genes, two pairs of them share 10 more, and a treatment raises 15 in all."""
    on = [kinds == kind for kind in range(4) for _ in range(20)] + [kinds < 2, kinds >= 2] * 10 + [treated] * 15
    means = np.column_stack([*(0.05 + 4 * each for each in on), np.ones((len(kinds), 150))])
    labels = np.char.add(kinds.astype(str), np.where(treated, "+", ""))
    return from_counts(rng.poisson(means), cell_type=labels, treated=treated, **obs)


def slices(adata, n):
    """Cut cells by k-means, whether or not there is anything to find."""
    return KMeans(n, random_state=0).fit_predict(PCA(5, random_state=0).fit_transform(adata.X.toarray())).astype(str)


def significant(adata, key=KEY, group=None):
    return set(sc.get.rank_genes_groups_df(adata, group, key=key, pval_cutoff=0.05)["names"])


def with_genes(adata, **genes):
    """Add genes, given their log values."""
    X = np.column_stack([adata.X.toarray() if sparse.issparse(adata.X) else adata.X, *genes.values()])
    return sc.AnnData(X.astype(np.float32), adata.obs.copy(), adata.var.reindex([*adata.var_names, *genes]))


def top(adata, n=5, **options):
    table = scloco.get.markers(adata, n_genes=n, **options)
    return {group: set(genes) for group, genes in table.groupby("group", observed=False)["gene"]}


def truth(adata):
    return {group: set(genes.index) for group, genes in adata.var.groupby("marker_of", observed=True)}


def assert_same_result(first, second, **options):
    pd.testing.assert_frame_equal(scloco.get.markers(first), scloco.get.markers(second), **options)


def refused(adata, match, kind=ValueError, groupby="cell_type", tool=run, **options):
    """Check that a call is refused, and that it writes nothing."""
    before = repr(adata)
    with pytest.raises(kind, match=match):
        tool(adata, groupby, **options)
    assert repr(adata) == before


def blobs(sizes=(40, 40, 40), n_noise=7, seed=0):
    """Cluster k is raised in feature k."""
    y = np.repeat(np.arange(len(sizes)), sizes)
    X = np.random.default_rng(seed).normal(size=(len(y), len(sizes) + n_noise))
    X[np.arange(len(y)), y] += 8
    return X, y


def random_patches(X, n_patches, n_cells, n_features, seed=0):
    rng = np.random.default_rng(seed)
    cells, features = (
        np.array([rng.permutation(total)[:size] for _ in range(n_patches)], np.int32)
        for total, size in zip(X.shape, (n_cells, n_features), strict=True)
    )
    return Patches(np.ascontiguousarray(X.T, np.float32), features, cells, np.arange(n_patches))


#: The clusters that each family of eight genes is on in. "t1" and "t2" are one type, cut at random.
FAMILIES = {
    "lymph": ["t1", "t2", "nk", "b"],
    "tnk": ["t1", "t2", "nk"],
    "t": ["t1", "t2"],
    "nk": ["nk"],
    "b": ["b"],
    "myel": ["mono", "dc"],
    "mono": ["mono"],
    "dc": ["dc"],
}
SIZES = {"t1": 110, "mono": 200, "nk": 50, "b": 60, "dc": 40, "t2": 100}


def blood():
    rng = np.random.default_rng(0)
    kinds = np.repeat(list(SIZES), list(SIZES.values()))
    is_on = np.repeat([np.isin(kinds, clusters) for clusters in FAMILIES.values()], 8, axis=0).T
    means = np.hstack([0.05 + 4 * is_on, np.ones((len(kinds), 100))])
    adata = from_counts(rng.poisson(means), cell_type=kinds, donor=np.resize(["x", "y", "y"], len(kinds)))
    adata.var_names = [f"{family}_{n}" for family in FAMILIES for n in range(8)] + [f"other_{n}" for n in range(100)]
    return adata
