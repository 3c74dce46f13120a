"""Every shared study, clustered as in the manual's guide, in each design that it allows."""

from dataclasses import dataclass

import numpy as np
import scanpy as sc
from common import sized

#: Each study's column of donors or other batches, and of the conditions that cross or hold them.
STUDIES = {
    "mca_gut": ("donor", "tissue"),
    "tm_kidney_preqc": ("donor", "sex"),
    "baron_human": ("batch", None),
    "kang_8donors": ("donor", "batch"),
    "oligodendroglioma": ("donor", None),
    "cellbench_5cl": ("batch", None),
    "cellbench_rnamix": ("batch", None),
    "mop_500genes": ("batch", None),
    "pbmc3k": (None, None),
    "zheng_sorted": (None, None),
    "pbmc_cite_bremsc": (None, None),
    "pancreas_endocrinogenesis": (None, None),
    "paul15_240genes": (None, None),
    "zeisel": (None, None),
    "osmfish": (None, None),
    "hashing_cell_lines": (None, None),
    "hek293t": (None, None),
    "airway_pig": ("donor", "condition"),
    "moncada_pdac": (None, None),
}
#: No rule was chosen on these.
SET_ASIDE = ["airway_pig", "moncada_pdac"]
STRAY_SHARES = sized((0, 0.01, 0.03), (0.03,))


@dataclass(frozen=True)
class Design:
    """A study's cells, and the columns that the manual's calls are given."""

    name: str
    adata: sc.AnnData
    batch_key: str | None = None
    condition: str | None = None
    conserved_in: str | None = None


def clustered(adata):
    """Take counts through the guide's steps of scanpy."""
    sc.pp.normalize_total(adata, target_sum=1e4)
    sc.pp.log1p(adata)
    sc.pp.highly_variable_genes(adata, n_top_genes=2000)
    sc.pp.pca(adata, n_comps=30)
    sc.pp.neighbors(adata, transformer="sklearn")
    sc.tl.leiden(adata, resolution=1, flavor="igraph", n_iterations=2)
    return adata


def study(folder, name):
    return clustered(sc.read_h5ad(folder / f"{name}.h5ad"))


def sorted_samples(types, share, rng):
    """Give each type a sample of its own, and put a share of the cells in the sample of another cell."""
    samples = types.astype(str).to_numpy()
    is_stray = rng.random(len(samples)) < share
    return np.where(is_stray, rng.permutation(samples), samples)


def designs(name, adata):
    """Yield one sample, sorted samples and, if the study has them, its donors, three of those, and its conditions."""
    donors, condition = STUDIES[name]
    yield Design("one sample", adata)
    if donors is not None:
        yield Design("donors", adata, donors)
        largest = adata.obs[donors].value_counts().index
        if len(largest) > 3:
            yield Design("three donors", adata[adata.obs[donors].isin(largest[:3])].copy(), donors)
    if condition is not None:
        is_nested = adata.obs.groupby(donors, observed=True)[condition].nunique().max() == 1
        yield Design("conditions", adata, donors, condition)
        if is_nested:
            yield Design("nested, conserved_in", adata, donors, condition, conserved_in=condition)
    if adata.obs["cell_type"].nunique() > 1:
        for share in STRAY_SHARES:
            adata.obs["sample"] = sorted_samples(adata.obs["cell_type"], share, np.random.default_rng(0))
            yield Design(f"sorted, {share:.0%} strays", adata, "sample")
