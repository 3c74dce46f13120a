"""Markers and verdicts with batch_key, beside scranpy's blocked markers and Wilcoxon."""

import numpy as np
import pandas as pd
import scanpy as sc
import scranpy
from common import counts, held_out_f1, load, normalised, run, seconds, show, wilcoxon
from markers import by_effect
from simulations import donors_acting_by_type, leiden, score_cell_cycle
from sklearn.cluster import KMeans

import scloco

#: Data sets with their column of batches. The rules were chosen on the first, and the others were run last.
TUNED_ON = [("kang_8donors", "donor"), ("kang_8donors", "batch"), ("baron_human", "batch")]
SET_ASIDE = [("airway_pig", "donor"), ("cellbench_5cl", "batch"), ("mop_500genes", "batch")]
SETS = TUNED_ON + SET_ASIDE
N_DRAWS = 10


def markers(adata):
    table = scloco.get.markers(adata).query("marker")
    return set(zip(table["group"], table["gene"], strict=True))


def top_genes(adata, n_genes, key="cluster_loco"):
    names = adata.uns[key]["names"]
    return {group: list(names[group][:n_genes]) for group in names.dtype.names}


def overlap(first, second):
    return np.mean([len(set(first[group]) & set(second[group])) / len(first[group]) for group in first])


def relabel(adata, batch_key, rng):
    """Call the largest type "left" in 90% of its cells in every second batch, and in 10% in the others."""
    labels = adata.obs["cell_type"].astype(str)
    in_even_batch = adata.obs[batch_key].astype("category").cat.codes % 2 == 0
    is_left = rng.random(adata.n_obs) < np.where(in_even_batch, 0.9, 0.1)
    adata.obs["relabelled"] = labels.mask(labels == labels.mode()[0], np.where(is_left, "left", "right"))


def between_left_and_right(adata, **options):
    scloco.tl.cluster_loco(adata, "relabelled", groups=["left", "right"], reference="nearest", **options)
    table = scloco.get.markers(adata, direction="both").query("marker")
    return int(table["reference"].isin(["left", "right"]).sum())


def relabelling(folder):
    """Within a batch the two groups are the same cells, so every marker between them is false."""
    rows = []
    for name, batch_key in SETS:
        adata = load(folder, name)
        for seed in range(N_DRAWS):
            relabel(adata, batch_key, np.random.default_rng(seed))
            without = between_left_and_right(adata) if seed == 0 else np.nan
            n_false = between_left_and_right(adata, batch_key=batch_key)
            pair = scloco.get.clusters(adata).loc[["left", "right"]]
            rows.append(
                {
                    "data": f"{name}, {batch_key}",
                    "false markers without batch_key": without,
                    "false markers": n_false,
                    "noise": (pair["verdict"] == "noise").all(),
                    "flagged": pair["explained_by"].notna().all(),
                    "replication": pair["replication"].max(),
                }
            )
    by_data = pd.DataFrame(rows).groupby("data", sort=False)
    show(by_data.mean().assign(highest_replication=by_data["replication"].max()), 2)


def simulated(_):
    """Eight donors that act on each type differently. Two types differ in nothing else."""
    rows = []
    for seed in range(5):
        adata, planted = donors_acting_by_type(np.random.default_rng(seed))
        for test in ("cluster", "donors"):
            scloco.tl.cluster_loco(adata, "cell_type", batch_key="donor", test=test, groups="a", reference="twin of a")
            n_false = scloco.get.markers(adata, direction="both")["marker"].sum()
            scloco.tl.cluster_loco(adata, "cell_type", batch_key="donor", test=test)
            rows.append(
                {"test": test, "false markers": n_false, "planted found": len(planted & markers(adata)) / len(planted)}
            )
    show(pd.DataFrame(rows).groupby("test").mean())


def real_types(folder):
    """What batch_key keeps of the authors' types, and what idle batches change."""
    rows = {}
    for name, batch_key in SETS:
        adata = load(folder, name)
        scloco.tl.cluster_loco(adata, "cell_type")
        plain_markers = markers(adata)
        plain_top = top_genes(adata, 10)
        plain_verdicts = scloco.get.clusters(adata)["verdict"]
        scloco.tl.cluster_loco(adata, "cell_type", rng=1)
        row = {
            "markers": len(plain_markers),
            "kept by another seed": len(plain_markers & markers(adata)) / len(plain_markers),
        }
        row["top 10, another seed"] = overlap(plain_top, top_genes(adata, 10))

        scloco.tl.cluster_loco(adata, "cell_type", batch_key=batch_key)
        row["kept"] = len(plain_markers & markers(adata)) / len(plain_markers)
        replication = scloco.get.clusters(adata).query("n_cells >= 20")["replication"]
        row["lowest replication"] = replication.min()
        if "CD14 Mono" in replication:
            print(f"{batch_key}: CD14 Mono begins", *top_genes(adata, 10)["CD14 Mono"], end="\n\n")

        adata.obs["idle"] = np.random.default_rng(0).integers(8, size=adata.n_obs)
        scloco.tl.cluster_loco(adata, "cell_type", batch_key="idle")
        row["top 10, idle batches"] = overlap(plain_top, top_genes(adata, 10))
        row["verdicts changed"] = (scloco.get.clusters(adata)["verdict"] != plain_verdicts).sum()
        rows[f"{name}, {batch_key}"] = row
    show(pd.DataFrame.from_dict(rows, orient="index"))


def ours(adata, batch_key):
    scloco.tl.cluster_loco(adata, "cell_type", batch_key=batch_key)
    return top_genes(adata, 10)


def ours_without_batches(adata, _):
    return ours(adata, None)


def by_effect_within_batches(adata, batch_key):
    by_effect(adata, 0, batch_key=batch_key)
    return top_genes(adata, 10, "top")


def by_wilcoxon(adata, _):
    wilcoxon(adata)
    return top_genes(adata, 10, "rank_genes_groups")


def by_scranpy(adata, batch_key):
    """Order by the mean Cohen's d over the other types, as scran's book does."""
    found = scranpy.score_markers(adata.X.T.tocsc(), list(adata.obs["cell_type"]), block=list(adata.obs[batch_key]))
    tops = {}
    for group, effects in zip(found["group_ids"], found["cohens_d"].as_list(), strict=True):
        tops[group] = list(adata.var_names[np.argsort(-np.nan_to_num(effects["mean"]), kind="stable")[:10]])
    return tops


def new_donors(folder):
    """Choose genes in half of the batches, and classify the cells of the other half."""
    rows = []
    for name, batch_key in SETS:
        adata = load(folder, name)
        batches = np.array(adata.obs[batch_key].unique())
        halvings = {
            frozenset(np.random.default_rng(seed).permutation(batches[1:])[: len(batches) // 2]) for seed in range(4)
        }
        for half in sorted(halvings, key=sorted):
            in_half = adata.obs[batch_key].isin(half)
            sizes = pd.crosstab(adata.obs["cell_type"], in_half).min(axis=1)
            is_common = adata.obs["cell_type"].isin(sizes.index[sizes >= 10])
            halves = [adata[is_common & in_half].copy(), adata[is_common & ~in_half].copy()]
            for method in (ours, ours_without_batches, by_effect_within_batches, by_scranpy, by_wilcoxon):
                tops = [method(part, batch_key) for part in halves]
                scores = []
                for train, test, top in zip(halves, halves[::-1], tops, strict=True):
                    genes = sorted({gene for genes in top.values() for gene in genes[:3]})
                    scores.append(held_out_f1(train, test, genes))
                row = {"F1 of the top 3": np.mean(scores), "top 10 shared": overlap(*tops)}
                rows.append({"data": f"{name}, {batch_key}", "method": method.__name__, **row})
    show(pd.DataFrame(rows).groupby(["data", "method"], sort=False).mean().reset_index(), index=False)


def audit(adata, groupby, **options):
    scloco.tl.audit_clusters(adata, groupby, **options)
    return scloco.get.clusters(adata)


def explained(folder):
    adata = load(folder, "baron_human")
    for scale in (True, False):
        leiden(adata, scale=scale, n_components=30)
        kind = pd.crosstab(adata.obs["leiden"], adata.obs["cell_type"]).idxmax(axis=1)
        for options in ({"covariates": "batch"}, {"batch_key": "batch"}):
            audit(adata, "leiden", **options)
            merged = scloco.get.merged_labels(adata, merge_explained=True)
            kinds = (
                kind[adata.obs["leiden"]].groupby(merged.to_numpy()).agg(lambda kinds: " + ".join(sorted(set(kinds))))
            )
            print(
                f"baron_human, scaled: {scale}, {options}, {len(kind)} clusters become", kinds.value_counts().to_dict()
            )

    adata = counts(folder, "kang_8donors")
    adata.obs["depth"] = np.ravel(adata.X.sum(axis=1))
    adata.obs["ribosomal"] = np.ravel(adata[:, adata.var_names.str.match("RP[SL]")].X.sum(axis=1)) / adata.obs["depth"]
    adata = normalised(adata)
    is_monocyte = adata.obs["cell_type"] == "CD14 Mono"
    adata.obs["split"] = adata.obs["cell_type"].astype(str).mask(is_monocyte, "Mono " + adata.obs["batch"].astype(str))
    leiden(adata)
    for groupby in ("cell_type", "split", "leiden"):
        for batch_key in (None, "donor"):
            table = audit(adata, groupby, covariates=["depth", "ribosomal", "batch"], batch_key=batch_key)
            print(f"kang_8donors, {groupby}, batch_key={batch_key}:", table["explained_by"].dropna().to_dict())

    adata = normalised(sc.read_h5ad(folder / "hek293t.h5ad"))
    score_cell_cycle(adata)
    leiden(adata, scale=False)
    adata.obs["kmeans"] = KMeans(5, n_init=10, random_state=0).fit_predict(adata.obsm["X_pca"]).astype(str)
    table = audit(adata, "kmeans", covariates=["S_score", "G2M_score", "phase"])
    show(table[["n_cells", "verdict", "explained_by", "split_from"]])

    adata = load(folder, "cellbench_rnamix")
    leiden(adata)
    kind = pd.crosstab(adata.obs["leiden"], adata.obs["cell_type"]).idxmax(axis=1)
    for options in ({"covariates": "batch"}, {"batch_key": "batch"}):
        partners = audit(adata, "leiden", **options)["split_from"].dropna()
        same = (kind[partners.index] == kind[partners].to_numpy()).sum()
        n_pieces = kind.duplicated(keep=False).sum()
        print(f"cellbench_rnamix, {options}: {same} of {n_pieces} pieces, and {len(partners) - same} others")


def one_patient(folder):
    """Each malignant group is one patient's, and two patients have no other cells."""
    adata = load(folder, "oligodendroglioma")
    rows = {}
    for batch_key in (None, "donor"):
        scloco.tl.cluster_loco(adata, "cell_type", batch_key=batch_key)
        table = scloco.get.markers(adata).groupby("group", observed=False)
        rows[f"markers, batch_key={batch_key}"] = table["marker"].sum()
    rows["batches with both sides"] = table["n_batches"].max()
    rows["top 5"] = {group: " ".join(genes) for group, genes in top_genes(adata, 5).items()}
    show(pd.DataFrame(rows))


def cost(folder):
    rows = {}
    for name in ("kang_8donors", "baron_human"):
        adata = load(folder, name)
        for n_donors in (8, 200):
            adata.obs[f"{n_donors} donors"] = np.random.default_rng(0).integers(n_donors, size=adata.n_obs)
        calls = {
            "none": None,
            "own": "donor" if "donor" in adata.obs else "batch",
            "8": "8 donors",
            "200": "200 donors",
        }
        times = {call: [] for call in calls}
        for seed in range(4):
            for call, batch_key in calls.items():
                times[call].append(seconds(scloco.tl.cluster_loco, adata, "cell_type", batch_key=batch_key, rng=seed))
        medians = pd.DataFrame(times).median()
        rows[name] = medians / medians["none"]
    show(pd.DataFrame(rows).T, 2)


if __name__ == "__main__":
    parts = (relabelling, simulated, real_types, new_donors, explained, one_patient, cost)
    run(__doc__, **{part.__name__: part for part in parts})
