"""The paragraph for a paper says what a call did, and nothing else."""

from pathlib import Path

import anndata
import numpy as np
import pytest
import scanpy as sc
from helpers import planted, run

import scloco

#: Words that must be there for the calls that name their topic, and for no other.
TOPICS = {
    "within": "within each mouse",
    "recurs": "from one mouse to the next",
    "donor": "mouse",
    "pooled": "all cells were pooled",
    "conditions": "each diet (chow and fat) separately",
    "diet": "diet",
    "rest": "with all other cells",
    "nearest": "with its closest cluster",
    "named": "with cluster type",
    "embedding": "in the embedding X_harmony",
    "paper": "the published recipe, with Ward's method to cluster, a decision tree",
    "markers": "scloco's settings for markers, with k-means",
    "rampart": "RAMPART",
    "predicted": "the other genes predicted",
    "selected": "60 selected genes",
    "found": "found in the same run, by k-means",
    "merged": "merg",
}
USUAL = {"rest", "markers", "rampart", "predicted"}
CALLS = [
    ({}, USUAL),
    ({"batch_key": "mouse"}, USUAL | {"within", "recurs", "donor"}),
    ({"batch_key": "mouse", "test": "cluster"}, USUAL | {"within", "donor"}),
    ({"batch_key": "sorted mouse"}, USUAL | {"pooled", "donor"}),
    ({"batch_key": "diet"}, USUAL | {"diet"}),
    ({"conserved_in": "diet"}, USUAL | {"conditions", "diet"}),
    ({"covariates": "diet"}, USUAL | {"diet"}),
    ({"reference": "nearest"}, USUAL - {"rest"} | {"nearest"}),
    ({"reference": "type1"}, USUAL - {"rest"} | {"named"}),
    ({"use_rep": "X_harmony"}, USUAL | {"embedding"}),
    ({"preset": "paper", "method": "mp", "n_patches": 100}, {"rest", "paper", "predicted"}),
    ({"method": "split", "classifier": "tree", "test": "external"}, {"rest", "markers"}),
    ({"mask_var": np.arange(120) < 60}, USUAL | {"selected"}),
    ({"groupby": None, "n_clusters": 3}, USUAL | {"found"}),
]


@pytest.fixture
def mice():
    adata = planted()
    adata.obs["cell_type"] = adata.obs["cell_type"].cat.rename_categories(["type0", "type1", "type2"])
    adata.obs["mouse"] = np.resize(list("abc"), adata.n_obs)
    adata.obs["sorted mouse"] = adata.obs["cell_type"]
    adata.obs["diet"] = np.resize(["chow", "fat"], adata.n_obs)
    adata.obsm["X_harmony"] = sc.pp.pca(adata.X.toarray(), 5)
    return adata


@pytest.mark.filterwarnings("ignore:Too few cells share")
@pytest.mark.parametrize(("options", "topics"), CALLS)
def test_it_names_what_was_done_and_nothing_else(mice, options, topics):
    paragraph = scloco.get.methods(run(mice, rng=7, **options))
    assert {topic for topic, words in TOPICS.items() if words in paragraph} == topics
    assert f"scloco {scloco.__version__} (seed 7)" in paragraph


def test_a_cluster_that_few_donors_have_is_named(mice):
    mice.obs.loc[mice.obs["cell_type"] == "type2", "mouse"] = "a"
    assert "enough cells, except for cluster type2," in scloco.get.methods(run(mice, batch_key="mouse"))
    with pytest.warns(UserWarning, match="cannot be tested"):
        run(mice, batch_key="mouse", test="donors")
    assert "too few cells or batches to test cluster type2" in scloco.get.methods(mice)


def test_a_trees_pooled_pairs_are_counted(mice):
    mice.obs["mouse"] = mice.obs["mouse"].mask(mice.obs["cell_type"] == "type1", "a")
    mice.obs["mouse"] = mice.obs["mouse"].mask(mice.obs["cell_type"] == "type2", "b")
    mice.obs["cell_type"] = mice.obs["cell_type"].astype(str)
    mice.X = np.asarray(mice.X.todense())
    mice.X[(mice.obs["cell_type"] != "type0").to_numpy(), 60:90] += 2
    with pytest.warns(UserWarning, match="Too few cells share"):
        scloco.tl.cluster_tree(mice, "cell_type", batch_key="mouse")
    assert "In 2 of the 5 comparisons between clusters" in scloco.get.methods(mice, "cluster_tree")


def test_scaled_values_have_no_rule_of_shares_or_fold_changes(mice):
    assert "in 10% or more of the cluster's cells, were at least 2-fold" in scloco.get.methods(run(mice))
    mice.X = sc.pp.scale(mice.X.toarray())
    with pytest.warns(UserWarning, match="scaled"):
        paragraph = scloco.get.methods(run(mice))
    assert [words in paragraph for words in ("scaled expression", "log-normalised", "%", "fold")] == [1, 0, 0, 0]


def test_a_tree_an_audit_and_a_baseline_have_their_own(mice):
    scloco.tl.cluster_tree(mice, "cell_type", batch_key="mouse")
    scloco.tl.audit_clusters(mice, "cell_type")
    scloco.tl.baseline_importance(mice, "cell_type", method="pbfi")
    scloco.tl.select_panel(mice, "cell_type", n_genes=3)
    for key, said in [("cluster_tree", [1, 1, 1, 1]), ("cluster_audit", [0, 0, 0, 1]), ("pbfi", [0, 0, 0, 0])]:
        paragraph = scloco.get.methods(mice, key)
        assert [words in paragraph for words in ("LOCO", "p-value", "each mouse", "distinct")] == said
    with pytest.raises(ValueError, match="none of those"):
        scloco.get.methods(mice, "panel")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("number", [3, 5])
@pytest.mark.parametrize("key", ["cluster_loco", "cluster_tree"])
def test_an_earlier_versions_result_is_not_described_by_todays_rules(number, key):
    paragraph = scloco.get.methods(anndata.read_h5ad(Path(__file__).parents[1] / f"saved/format_{number}.h5ad"), key)
    assert paragraph.endswith("The tests and rules were those of that version.")
    assert "likelihood" not in paragraph
