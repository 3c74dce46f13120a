"""Covariates, doublets and gaps inside a cluster."""

import numpy as np
import pytest
from helpers import audited, from_counts, planted
from scipy import sparse

import scloco


@pytest.mark.filterwarnings("ignore:Too few cells share")
def test_a_donor_explains_its_split_and_no_other():
    adata = scloco.datasets.planted_markers((100, 100, 200), 300, n_markers=15)
    donor = np.concatenate([np.zeros(100), np.ones(100), np.arange(200) % 2])
    adata = from_counts(adata.X, cell_type=adata.obs["cell_type"].to_numpy(), donor=donor, idle=np.arange(400) % 150)
    adata.obs["idle"] = adata.obs["idle"].astype(str)
    adata.obsm["X_own"] = (
        np.random.default_rng(0).normal(size=(400, 3)) + np.repeat([0, 5, 30], [100, 100, 200])[:, None]
    )
    for options in ({"batch_key": "donor"}, {"covariates": ["idle", "donor"]}, {"covariates": "donor"}):
        explained = audited(adata, use_rep="X_own", **options)["explained_by"]
        assert explained.dropna().to_dict() == {"type 0": "donor", "type 1": "donor"}


def test_a_number_explains_a_split_only_if_none_of_its_values_holds_both_sides():
    rng = np.random.default_rng(0)
    adata = planted((200, 200), n_markers=15)
    adata.obs["overlapping"] = rng.normal(3 * adata.obs["cell_type"].cat.codes)
    adata.obs["apart"] = rng.normal(9 * adata.obs["cell_type"].cat.codes)
    adata.obs.loc[adata.obs_names[:20], "apart"] = np.nan
    assert audited(adata, covariates="overlapping")["explained_by"].isna().all()
    assert list(audited(adata, covariates="apart")["explained_by"]) == ["apart", "apart"]


def test_a_deeper_type_is_not_explained_by_depth():
    rng, kind = np.random.default_rng(0), np.repeat([0, 1], 200)
    mean = rng.lognormal(-1.5, 1, 600) * np.where(np.outer(kind, np.arange(600) < 15), 8, 1)
    counts = rng.poisson(mean * rng.lognormal(1.2 * kind, 0.25)[:, None])
    adata = from_counts(counts, cell_type=kind.astype(str), depth=counts.sum(axis=1))
    adata.X = (30 * adata.X.expm1()).log1p()  # as when shallow cells are normalised to 10,000
    assert audited(adata, covariates="depth")["explained_by"].isna().all()


def test_doublets_are_named_and_their_parents_stay_distinct(log):
    raw = scloco.datasets.planted_markers((150, 150, 150), 500, n_markers=30)
    counts = sparse.vstack([raw.X, raw.X[:50] + raw.X[300:350]])
    table = audited(from_counts(counts, cell_type=[*raw.obs["cell_type"], *["doublets"] * 50]))
    assert table["mixture_of"].dropna().to_dict() == {"doublets": "type 0 + type 2"}
    assert (table["verdict"].drop("doublets") == "distinct").all()
    assert "like doublets: 'doublets' (of type 0 + type 2)" in log.text


@pytest.mark.parametrize("by_donor", [False, True])
def test_two_types_under_one_label_can_split_unless_a_covariate_parts_them(by_donor):
    adata = planted((120, 120, 60), 300, n_markers=25)
    adata.obs["joined"], adata.obs["donor"] = adata.obs["cell_type"] == "type 0", adata.obs["cell_type"] == "type 2"
    table = audited(adata, "joined", covariates=["donor"] * by_donor)
    assert table["can_split"].to_dict() == {"False": not by_donor, "True": False}


@pytest.mark.parametrize("seed", range(3))
def test_a_dozen_doublets_of_shallow_cells_are_found_and_get_no_name(seed):
    rng = np.random.default_rng(seed)
    profiles = np.tile(rng.lognormal(-3, 1, 2000), (3, 1))
    profiles[:, :60] += 2.0 * np.repeat(np.eye(3), 20, axis=1)
    counts = rng.poisson(np.repeat([*profiles, profiles[0] + profiles[1]], [200, 200, 200, 12], axis=0))
    adata = from_counts(counts, cell_type=np.repeat(["a", "b", "c", "doublets"], [200, 200, 200, 12]))
    scloco.tl.cluster_tree(adata, "cell_type")
    table = scloco.get.overview(adata, known_markers={"A": ["0", "1", "2"], "C": ["40", "41"]})
    assert table["known_as"].dropna().to_dict() == {"a": "A", "c": "C"}
    assert table["unnamed_because"]["doublets"] == "looks like doublets"


def test_doublets_that_touch_one_parent_do_not_count_against_it():
    raw = scloco.datasets.planted_markers((150, 150), 500, n_markers=30)
    adata = from_counts(
        sparse.vstack([raw.X, raw.X[:100] + raw.X[150:250]]), cell_type=[*raw.obs["cell_type"], *["doublets"] * 100]
    )
    adata.obsm["X_own"] = (
        np.random.default_rng(0).normal(size=(400, 3)) + np.repeat([0, 9, 1], [150, 150, 100])[:, None]
    )
    is_distinct = audited(adata, use_rep="X_own")["verdict"] == "distinct"
    assert is_distinct.to_dict() == {"doublets": False, "type 0": True, "type 1": True}


def test_the_middle_of_a_gradient_is_no_doublet():
    """It is a blend of the ends, and has the genes of both."""
    rng = np.random.default_rng(0)
    time = rng.random(600)
    mean = 0.02 + 2 * np.repeat(np.column_stack([time, 1 - time]), 100, axis=1)
    table = audited(from_counts(rng.poisson(mean), cell_type=(3 * time).astype(int).astype(str)))
    assert table["mixture_of"].isna().all()
    assert (table["verdict"] == "continuous").all()


def test_a_relatives_strays_do_not_hide_a_split_by_condition():
    """A few treated cells of a close type look untreated, and so lie in its untreated cluster."""
    rng = np.random.default_rng(0)
    centres = {"nk control": [0, 0], "nk treated": [0, 12], "t control": [7, 0], "t treated": [7, 12]}
    labels = np.repeat(list(centres), 150)
    own_genes = np.repeat([np.char.startswith(labels, kind) for kind in ("nk", "t")], 25, axis=0).T
    adata = from_counts(rng.poisson(1 + 3 * own_genes), cell_type=labels)
    adata.obsm["X_own"] = rng.normal(np.repeat(list(centres.values()), 150, axis=0))
    adata.obs["treated"] = np.char.endswith(labels, "treated") | ((labels == "t control") & (np.arange(600) % 25 == 0))
    table = audited(adata, covariates="treated", use_rep="X_own")
    assert list(table["split_from"]) == ["nk treated", "nk control", "t treated", "t control"]


def test_no_merge_hides_a_flag_unless_asked_to(log):
    raw = scloco.datasets.planted_markers((300, 100, 300), 500, n_markers=30)
    counts = sparse.vstack([raw.X, raw.X[:300] + raw.X[400:]])
    adata = from_counts(counts, cell_type=[*raw.obs["cell_type"], *["doublets a", "doublets b"] * 150])
    table = audited(adata).loc[["doublets a", "doublets b"]]
    assert table["mixture_of"].notna().all()
    assert list(table["verdict"]) == ["noise", "noise"]
    assert not table["borderline"].any()
    assert scloco.get.merged_labels(adata).nunique() == 5
    assert scloco.get.merged_labels(adata, keep="distinct").nunique() == 4
    assert "merged 'doublets a', 'doublets b', flagged for doublets" in log.text

    # A donor may have more doublets than the others.
    stored = adata.uns["cluster_audit"]["audits"]["0"]["clusters"]
    stored["split_from"][0] = 2
    assert scloco.get.merged_labels(adata, merge_explained=True).nunique() == 5


@pytest.mark.filterwarnings("ignore:Too few cells share")
@pytest.mark.parametrize(("n_in_other_condition", "is_blamed"), [(4, True), (25, False)])
def test_a_wide_split_shows_within_conditions_unless_mislabelled_cells_could_show_it(n_in_other_condition, is_blamed):
    adata = planted((200, 200), 300, n_markers=25)
    is_exception = np.arange(400) % 200 < n_in_other_condition
    adata.obs["treated"] = (adata.obs["cell_type"] == "type 1") ^ is_exception
    for option in ("covariates", "batch_key"):
        assert audited(adata, **{option: "treated"})["explained_by"].notna().tolist() == [is_blamed] * 2


def test_the_strays_of_a_cut_between_two_conditions_do_not_show_it_within_them():
    rng = np.random.default_rng(0)
    treated = np.repeat([False, True], 300)
    position = rng.normal(size=(600, 5)) + np.outer(treated, [3, 0, 0, 0, 0])
    adata = from_counts(rng.poisson(1, (600, 50)), cell_type=(position[:, 0] > 1.5).astype(str), treated=treated)
    adata.obsm["X_own"] = position
    assert list(audited(adata, covariates="treated", use_rep="X_own")["explained_by"]) == ["treated", "treated"]
