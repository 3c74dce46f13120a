"""What the defaults conclude about donors, rare types and conditions."""

import numpy as np
import pandas as pd
import pytest
from helpers import audited, blood, from_counts, planted, run, truth

import scloco
from scloco.audit.dominance import dominant_batches

pytestmark = pytest.mark.filterwarnings("ignore:No markers for")


def markers(adata, group):
    return set(scloco.get.markers(adata, group).query("marker")["gene"])


def swayed_by_one_donor():
    """Genes 0 to 4 mark "a" in every donor, and 5 to 9 in one donor of four."""
    kind = np.repeat(["a", "b"], 400)
    donor = np.arange(800) % 4
    mean = np.full((800, 120), 0.4)
    mean[kind == "a", :5] = 5
    mean[(kind == "a") & (donor == 0), 5:10] = 30
    return from_counts(np.random.default_rng(0).poisson(mean), cell_type=kind, donor=donor)


def test_by_default_a_marker_recurs_across_donors():
    adata = swayed_by_one_donor()
    assert markers(run(adata, batch_key="donor", test="cluster"), "a") == set("0123456789")
    assert markers(run(adata, batch_key="donor"), "a") == set("01234")
    assert set(scloco.get.markers(adata)["test"]) == {"donors"}

    scloco.tl.cluster_tree(adata, "cell_type", batch_key="donor")
    in_tree = scloco.get.tree_markers(adata, "a", kind="markers").query("marker")
    assert set(in_tree["gene"]) == set("01234")
    assert set(in_tree["test"]) == {"donors"}


def test_a_type_that_few_donors_have_is_tested_within_them_or_not_at_all(log):
    adata = planted((200, 160, 120))
    adata.obs["donor"] = np.resize(list("abcde"), adata.n_obs)
    adata.obs.loc[adata.obs["cell_type"] == "type 2", "donor"] = np.resize(["a", "b"], 120)
    table = scloco.get.markers(run(adata, batch_key="donor"))
    assert table.groupby("group", observed=True)["test"].first().tolist() == ["donors", "donors", "cluster"]
    assert markers(adata, "type 2") == truth(adata)["type 2"]
    assert "enough cells of 'type 2' to tell" in log.text

    with pytest.warns(UserWarning, match="(?s)'type 2' cannot be tested.*No markers for 'type 2': nothing could"):
        run(adata, batch_key="donor", test="donors")
    assert scloco.get.markers(adata, "type 2")["pval_adj"].isna().all()
    (bars,) = scloco.pl.ranking(adata, "type 2", n_genes=3, show=False)
    assert [bar.get_facecolor()[3] < 1 for bar in bars.patches] == [True] * 3


def test_eight_cells_have_a_marker_that_leaks_into_every_droplet():
    kind = np.repeat(["rare", "b", "c"], [8, 500, 500])
    mean = np.full((len(kind), 2000), 0.2)
    mean[kind == "b", 1:20] = mean[kind == "c", 20:40] = 3
    mean[:, 0] = 3
    mean[:8, 0] = np.geomspace(40, 2000, 8)
    mean[kind == "rare", 40:60] = 3
    adata = from_counts(np.random.default_rng(0).poisson(mean), cell_type=kind)
    assert "0" in markers(run(adata, groups="rare"), "rare")


def treated():
    """Treatment raises genes 40 to 59, and cuts each of two types into twins."""
    kind = np.repeat(["T", "B"], 400)
    condition = np.resize(["control", "treated"], 800)
    mean = np.full((800, 150), 0.3)
    mean[kind == "T", :20] = mean[kind == "B", 20:40] = 4
    mean[condition == "treated", 40:60] = 6
    twins = pd.Series(kind) + " " + condition
    return from_counts(np.random.default_rng(0).poisson(mean), cell_type=twins.array, kind=kind, condition=condition)


def test_gene_sets_tell_a_twin_from_its_twin():
    adata = treated()
    scloco.tl.gene_set_loco(adata, "cell_type", {"response": adata.var_names[40:60]}, covariates="condition")
    table = scloco.get.gene_sets(adata).set_index("group")
    assert table["reference"].to_dict() == scloco.get.clusters(adata)["split_from"].to_dict()
    assert table["reference"]["T treated"] == "T control"
    assert table["share"].min() > 0.7


def test_conserved_in_explains_the_gap_inside_a_type():
    adata = treated()
    assert audited(adata, "kind")["can_split"].all()
    run(adata, "kind", conserved_in="condition")
    assert not scloco.get.clusters(adata, key="cluster_loco")["can_split"].any()


def test_a_cluster_of_one_donor_is_flagged_and_not_merged():
    adata = blood()
    adata.obs["donor"] = np.resize(list("wxyz"), adata.n_obs)
    adata.obs.loc[adata.obs["cell_type"] == "b", "donor"] = ["x"] * 57 + list("wyz")
    table = audited(adata, batch_key="donor")
    assert table["mostly_from"].dropna().to_dict() == {"b": "x"}
    assert table["merged_as"]["b"] == "b"
    assert table["flags"]["b"] == "95% from the batch x"


@pytest.mark.parametrize("counts", [[[93, 7], [900, 100]], [[3, 0], [500, 500]]], ids=["its usual share", "by chance"])
def test_a_batch_dominates_only_beyond_its_share_and_chance(counts):
    assert dominant_batches(np.array(counts))[0][0] == -1


def test_replication_does_not_rest_on_three_stray_cells():
    adata = planted((200, 200))
    adata.obs["donor"] = np.where(adata.obs["cell_type"] == "type 0", "a", np.resize(["a", "b"], 400))
    strays = adata.obs_names[adata.obs["cell_type"] == "type 0"][:3]
    adata.obs.loc[strays, "donor"] = "b"
    assert audited(adata, batch_key="donor")["replication"].isna().all()


def test_a_branch_is_not_labelled_by_a_gene_that_is_on_outside_it():
    kind = np.repeat(list("abcd"), 100)
    mean = np.full((400, 100), 1.0)
    mean[:, :20] = np.where(np.isin(kind, ["a", "b"]), 12, 0.7)[:, None]
    for position, each in enumerate("abcd"):
        mean[kind == each, 20 + 3 * position : 23 + 3 * position] = 8
    adata = from_counts(np.random.default_rng(0).poisson(mean), cell_type=kind)
    scloco.tl.cluster_tree(adata, "cell_type")
    tree = scloco.get.tree(adata)
    (label,) = tree.index[tree["clusters"].map(sorted).map("".join) == "ab"]
    assert scloco.get.tree_markers(adata, label)["marker"].any()
    assert not any(f"{gene}+" in label for gene in range(20))
