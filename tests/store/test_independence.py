"""A call depends only on its arguments, and changes only its own key."""

import pickle
import warnings
from itertools import permutations

import anndata as ad
import numpy as np
import pandas as pd
import pytest
from helpers import planted, run, unshared
from hypothesis import example, given, settings
from hypothesis import strategies as st

import scloco

pytestmark = pytest.mark.filterwarnings("ignore:(No markers|The top 10 did not settle|Too few cells share)")


def cells():
    """Four types, of which the first is cut in two. Every option below changes some verdict or flag."""
    adata = planted((90, 60, 50, 50), n_genes=60, n_markers=10)
    rng = np.random.default_rng(0)
    kinds = adata.obs["cell_type"].cat.codes.to_numpy()
    adata.obs["leiden"] = pd.Categorical(np.where(kinds == 0, np.arange(adata.n_obs) % 2, kinds + 1).astype(str))
    adata.obs["donor"] = np.arange(adata.n_obs) // 2 % 3
    adata.obs["condition"] = np.take(["a", "a", "b", "c"], kinds)
    adata.obs["idle"] = rng.choice(["x", "y"], adata.n_obs)
    adata.obsm["X_own"] = rng.normal(np.take([0, 20, 40, 42], kinds)[:, None], 1, (adata.n_obs, 2))
    adata.layers["other"] = adata.X[rng.permutation(adata.n_obs)]
    adata.var["some"] = adata.var["marker_of"] != "type 1"
    return adata


CELLS = cells()
AUDIT = [("clusters", {"full": True}), ("merged_labels", {"merge_explained": True})]
TOOLS = {
    "ranking": (
        lambda *given, **options: run(*given, n_patches=200, **options),
        [*AUDIT, ("markers", {}), ("importances", {})],
    ),
    "audit": (scloco.tl.audit_clusters, [*AUDIT, ("resolutions", {})]),
    "tree": (
        scloco.tl.cluster_tree,
        [*AUDIT, ("overview", {}), ("tree", {}), ("tree_labels", {}), ("tree_markers", {"kind": "closest"})],
    ),
    "sets": (
        lambda adata, groupby, **options: scloco.tl.gene_set_loco(
            adata, groupby, {"a": CELLS.var_names[:30]}, **options
        ),
        [*AUDIT, ("gene_sets", {})],
    ),
}
CALLS = st.fixed_dictionaries(
    {
        "tool": st.sampled_from(sorted(TOOLS)),
        "key": st.sampled_from(["main", "side"]),
        "groupby": st.sampled_from(["leiden", "leiden", "cell_type"]),
        "options": st.fixed_dictionaries(
            {},
            optional={
                "layer": st.just("other"),
                "mask_var": st.just("some"),
                "covariates": st.sampled_from(["condition", "idle"]),
                "batch_key": st.just("donor"),
                "use_rep": st.just("X_own"),
                "rng": st.integers(1, 2),
            },
        ),
    }
)


def call(tool, key="main", groupby="leiden", **options):
    return {"tool": tool, "key": key, "groupby": groupby, "options": options}


def key_of(key, tool):
    """Main runs go under the tools' own keys."""
    own_keys = {"audit": "cluster_audit", "tree": "cluster_tree", "ranking": "cluster_loco", "sets": "gene_set_loco"}
    return own_keys.get(tool, tool) if key == "main" else f"{key} {tool}"


def make(adata, tool, key, groupby, options):
    TOOLS[tool][0](adata, groupby, key_added=key_of(key, tool), **options)
    return adata


def tables(adata, tool, key, **_):
    return [getattr(scloco.get, name)(adata, key=key_of(key, tool), **given).to_csv() for name, given in TOOLS[tool][1]]


@settings(max_examples=12)
@given(st.lists(CALLS, min_size=2, max_size=4))
@example([call("tree"), call("ranking", "side", layer="other")])
@example([call("audit", batch_key="donor"), call("tree", mask_var="some"), call("tree", "side", use_rep="X_own")])
@example([call("audit", covariates="condition"), call("sets"), call("audit", covariates="idle")])
def test_each_keys_tables_are_those_of_its_call_alone(calls):
    adata = unshared(CELLS)
    last_under_key = {}
    for each in calls:
        key = key_of(each["key"], each["tool"])
        others = {name: pickle.dumps(entry) for name, entry in adata.uns.items() if name != key}
        make(adata, **each)
        assert {name: pickle.dumps(entry) for name, entry in adata.uns.items() if name != key} == others
        last_under_key[key] = each
    for each in last_under_key.values():
        assert tables(adata, **each) == tables(make(unshared(CELLS), **each), **each)


@pytest.mark.parametrize("options", [{}, {"batch_key": "donor", "covariates": "condition", "mask_var": "some"}])
def test_equal_options_give_equal_verdicts_in_every_tool(options):
    adata = unshared(CELLS)
    audits = []
    for tool in TOOLS:
        make(adata, **call(tool, **options))
        audits.append(
            scloco.get.clusters(adata, key=key_of("main", tool), full=True).drop(columns="stability").to_csv()
        )
    assert len(set(audits)) == 1
    scloco.get.clusters(adata)  # with no warning


def test_without_a_key_the_audit_comes_before_the_tree_and_that_before_the_ranking_in_any_order():
    calls = [call("audit", covariates="condition"), call("tree", use_rep="X_own"), call("ranking", layer="other")]
    for order in permutations(calls):
        adata = unshared(CELLS)
        for each in order:
            make(adata, **each)
        for preferred, differences in (("audit", "covariates, use_rep"), ("tree", "layer, use_rep")):
            with pytest.warns(UserWarning, match=rf"in 'cluster_{preferred}'.*\({differences}\).*key="):
                table = scloco.get.clusters(adata)
            pd.testing.assert_frame_equal(table, scloco.get.clusters(adata, key=f"cluster_{preferred}"))
            del adata.uns[f"cluster_{preferred}"]


def test_two_masks_of_one_size_are_other_options():
    adata = unshared(CELLS)
    for key, start in (("main", 0), ("side", 1)):
        make(adata, **call("audit", key, mask_var=np.arange(adata.n_vars) % 2 == start))
    with pytest.warns(UserWarning, match=r"'side audit' \(mask_var\)"):
        scloco.get.clusters(adata)


def test_without_a_key_the_column_is_the_last_one_given_even_after_saving(tmp_path):
    adata = make(unshared(CELLS), **call("audit"))
    make(adata, **call("ranking", groupby="cell_type")).write_h5ad(tmp_path / "cells.h5ad")
    for each in (adata, ad.read_h5ad(tmp_path / "cells.h5ad")):
        assert scloco.get.clusters(each).index[0] == "type 0"


def test_an_audit_of_earlier_clusters_gives_way_to_a_ranking_of_todays():
    adata = make(unshared(CELLS), **call("audit", covariates="condition"))
    adata.obs["leiden"] = adata.obs["cell_type"]
    assert scloco.get.clusters(make(adata, **call("ranking"))).index[0] == "type 0"


def test_a_corrected_covariate_leaves_no_flag():
    adata = make(unshared(CELLS), **call("tree", covariates="condition", use_rep="X_own"))
    assert "condition" in "".join(scloco.get.overview(adata, "cluster_tree")["flags"])
    make(adata, **call("tree", covariates="idle", use_rep="X_own"))
    assert scloco.get.clusters(adata)["explained_by"].isna().all()


def test_a_plain_ranking_leaves_an_audits_merges():
    adata = unshared(CELLS)
    adata.obs["run"] = np.arange(adata.n_obs) % 2  # which is what cuts the first type in two
    adata.obsm["X_own"][:90, 0] += 8 * adata.obs["run"][:90]
    make(adata, **call("audit", covariates="run", use_rep="X_own"))
    before = scloco.get.merged_labels(adata, merge_explained=True)
    assert before.nunique() < scloco.get.merged_labels(adata).nunique()
    with warnings.catch_warnings(action="ignore"):
        after = scloco.get.merged_labels(make(adata, **call("ranking")), merge_explained=True)
    pd.testing.assert_series_equal(after, before)


def test_a_mask_beside_an_embedding_is_said_not_to_reach_it(log):
    make(unshared(CELLS), **call("audit", mask_var="some", use_rep="X_own"))
    assert "still holds the genes" in log.text
