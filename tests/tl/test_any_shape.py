"""Few genes, many clusters and lopsided batches, in any combination."""

import numpy as np
import pytest
from helpers import from_counts, run
from hypothesis import example, given, settings
from hypothesis import strategies as st

import scloco


@pytest.mark.filterwarnings("ignore::UserWarning")  # such data earns warnings, which have tests of their own
@settings(max_examples=10)
@given(
    n_clusters=st.sampled_from([2, 5, 20]),
    size=st.sampled_from([4, 25]),
    n_genes=st.sampled_from([8, 40, 150]),
    n_donors=st.sampled_from([1, 3, 30]),
    follows_cluster=st.sampled_from([0, 0.9, 1]),
)
@example(n_clusters=20, size=25, n_genes=150, n_donors=3, follows_cluster=0)
def test_every_tool_answers_for_every_cluster(n_clusters, size, n_genes, n_donors, follows_cluster):
    rng = np.random.default_rng(0)
    kinds = np.repeat(np.arange(n_clusters), size)
    is_raised = rng.random((n_clusters, n_genes)) < 0.02
    donors = np.where(rng.random(len(kinds)) < follows_cluster, kinds, rng.permutation(len(kinds)) // 2) % n_donors
    adata = from_counts(rng.poisson(3 + 6 * is_raised[kinds]), cell_type=kinds.astype(str), donor=donors)
    clusters = set(adata.obs["cell_type"])

    scloco.tl.cluster_tree(adata, "cell_type", batch_key="donor")
    run(adata, batch_key="donor", confidence=True)
    scloco.tl.gene_set_loco(adata, "cell_type", {"set": ["0", "1"]}, batch_key="donor")
    scloco.tl.select_panel(adata, "cell_type", n_genes=2, batch_key="donor")

    verdicts = scloco.get.clusters(adata)["verdict"]
    assert verdicts.notna().all()
    assert scloco.get.overview(adata, known_markers={"name": ["0", "1"]})["verdict"].to_dict() == verdicts.to_dict()
    assert set(verdicts.index) == set(scloco.get.gene_sets(adata)["group"]) == clusters
    assert set(scloco.get.panel_accuracy(adata)["group"]) == clusters
    assert scloco.get.markers(adata)["pval_adj"].dropna().between(0, 1).all()
    assert adata.obs["cluster_loco_confidence"].between(0, 1).all()
