"""Markers and verdicts with batch_key, beside scranpy's blocked markers and Wilcoxon."""

from functools import partial
from itertools import combinations, product

import numpy as np
import pandas as pd
import scanpy as sc
from common import counts, held_out_f1, load, normalised, run, seconds, show, sized, some, wilcoxon
from markers import by_effect
from simulations import donors_acting_by_type, leiden, score_cell_cycle
from sklearn.cluster import KMeans

import scloco

#: Data sets with their column of batches. The rules were chosen on the first, and the others were run last.
TUNED_ON = [("kang_8donors", "donor"), ("kang_8donors", "batch"), ("baron_human", "batch")]
SET_ASIDE = [("airway_pig", "donor"), ("cellbench_5cl", "batch"), ("mop_500genes", "batch")]
SETS = some(TUNED_ON + SET_ASIDE)
IN_ONE_DONOR = some([TUNED_ON[0], TUNED_ON[2], SET_ASIDE[0], SET_ASIDE[2]])
N_DRAWS = sized(5, 1)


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
            pair = scloco.get.clusters(adata, key="cluster_loco").loc[["left", "right"]]
            is_rejoined = (
                scloco.get.merged_labels(adata, key="cluster_loco", merge_explained=True).nunique()
                < adata.obs["relabelled"].nunique()
            )
            has_donors = scloco.get.markers(adata, direction="both")["n_batches"].max() >= 3
            across = between_left_and_right(adata, batch_key=batch_key, test="donors") if has_donors else np.nan
            scloco.tl.cluster_tree(adata, "relabelled", batch_key=batch_key)
            own = scloco.get.tree_markers(adata, ["left", "right"])["marker"].sum() / 2
            rows.append(
                {
                    "data": f"{name}, {batch_key}",
                    "false markers without batch_key": without,
                    "false markers": n_false,
                    "across donors": across,
                    "own genes in the tree": own,
                    "rejoined": is_rejoined,
                    "noise": (pair["verdict"] == "noise").all(),
                    "flagged": pair["explained_by"].notna().all(),
                    "replication": pair["replication"].max(),
                }
            )
    by_data = pd.DataFrame(rows).groupby("data", sort=False)
    show(by_data.mean().assign(highest_replication=by_data["replication"].max()), 2)


def by_pydeseq2(raw, batch_key, group, reference=None):
    """Return each gene's adjusted p-value and log2 fold change, from pseudobulks that are paired by donor."""
    from pydeseq2.dds import DeseqDataSet
    from pydeseq2.ds import DeseqStats

    is_inside = raw.obs["cell_type"] == group
    is_outside = ~is_inside if reference is None else raw.obs["cell_type"] == reference
    bulks = {}
    for donor in raw.obs[batch_key].unique():
        sides = {"in": is_inside, "out": is_outside}
        sides = {side: (cells & (raw.obs[batch_key] == donor)).to_numpy() for side, cells in sides.items()}
        if min(cells.sum() for cells in sides.values()) >= 3:
            bulks |= {(str(donor), side): np.ravel(raw.X[cells].sum(axis=0)) for side, cells in sides.items()}
    design = pd.DataFrame(list(bulks), columns=["donor", "side"]).rename(str)
    sums = pd.DataFrame(list(bulks.values()), design.index, raw.var_names).round().astype(int)
    model = DeseqDataSet(
        counts=sums.loc[:, sums.sum() >= 10], metadata=design, design="~donor + side", quiet=True, n_cpus=2
    )
    model.deseq2()
    statistics = DeseqStats(model, contrast=["side", "in", "out"], quiet=True, n_cpus=2)
    statistics.summary()
    return statistics.results_df


def simulated(_):
    """Donors that act on each type differently. "a" and its twin differ in nothing else, and "b" in planted genes."""
    rows = []
    for n_donors, seed in some(product((3, 4, 8), range(5))):
        raw, planted = donors_acting_by_type(np.random.default_rng(seed), n_donors, sized(2000, 240), sized(80, 15))
        adata = normalised(raw)
        differing = {gene for kind, gene in planted if kind in ("b", "c")}
        calls = {}
        for test in ("cluster", "auto"):
            options = {"batch_key": "donor", "test": test}
            scloco.tl.cluster_loco(adata, "cell_type", groups="a", reference="twin of a", **options)
            n_false = scloco.get.markers(adata, direction="both")["marker"].sum()
            scloco.tl.cluster_loco(adata, "cell_type", groups="b", reference="c", **options)
            significant = sc.get.rank_genes_groups_df(adata, "b", key="cluster_loco", pval_cutoff=0.05)["names"]
            calls[test] = n_false, set(significant)
        between_twins = by_pydeseq2(raw, "donor", "a", "twin of a").query("padj < 0.05 and abs(log2FoldChange) >= 1")
        calls["PyDESeq2"] = len(between_twins), set(by_pydeseq2(raw, "donor", "b", "c").query("padj < 0.05").index)
        for test, (n_false, significant) in calls.items():
            row = {"donors": n_donors, "test": test, "false markers": n_false}
            row["false discovery rate"] = len(significant - differing) / max(len(significant), 1)
            rows.append(row | {"planted found": len(significant & differing) / len(differing)})
    show(pd.DataFrame(rows).groupby(["donors", "test"], sort=False).mean().reset_index(), index=False)


def default_test(folder, sets=(*SETS, ("oligodendroglioma", "donor"), ("cellbench_rnamix", "batch"))):
    """What the default keeps of the top 20 markers of the test within batches, and what it costs."""
    rows = {}
    for name, batch_key in some(sets):
        adata = load(folder, name)
        call = partial(seconds, scloco.tl.cluster_loco, adata, "cell_type", batch_key=batch_key)
        ratio = np.median([call() / call(test="cluster", key_added="within") for _ in some(range(5))])
        tops = scloco.get.markers(adata, key="within").query("marker").groupby("group", observed=True).head(20)
        is_kept = pd.Series(pd.MultiIndex.from_frame(tops[["group", "gene"]]).isin(markers(adata)), tops["group"])
        by_type = is_kept.groupby("group", observed=True).mean()
        by_type = by_type[adata.obs["cell_type"].value_counts()[by_type.index] >= 20]
        row = {"top markers": len(tops), "kept": is_kept.mean(), "least for a type of 20 cells": by_type.min()}
        rows[f"{name}, {batch_key}"] = row | {"time": ratio}
    show(pd.DataFrame.from_dict(rows, orient="index"), 2)


def known_genes(folder):
    """The hormones in baron_human's four donors, and the B cells' genes in each three of kang_8donors' eight."""
    adata = load(folder, "baron_human")
    scloco.tl.cluster_loco(adata, "cell_type", batch_key="batch", test="donors")
    table = scloco.get.markers(adata).set_index(["group", "gene"])
    print(table.loc[[("beta", "INS"), ("alpha", "GCG"), ("delta", "SST"), ("gamma", "PPY")], ["pval_adj", "marker"]])
    print(f"{table['marker'].sum()} markers in all")

    adata = load(folder, "kang_8donors")
    found = []
    for donors in some(combinations(adata.obs["donor"].unique(), 3)):
        part = adata[adata.obs["donor"].isin(donors)].copy()
        scloco.tl.cluster_loco(
            part, "cell_type", groups="B", batch_key="donor", test="donors", method="mp", n_patches=100
        )
        found.append(bool({("B", "MS4A1"), ("B", "CD79A")} & markers(part)))
    print(f"MS4A1 or CD79A is a marker with {sum(found)} of {len(found)} sets of three donors")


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
    import scranpy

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
        for half in some(sorted(halvings, key=sorted)):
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
    return scloco.get.clusters(adata, key="cluster_audit", full=True)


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


def kept_in_one_donor(folder, sets=IN_ONE_DONOR):
    """Keep each type in one donor in turn: in each of the two that have most of it. None of them should be merged."""
    rows = []
    for name, batch_key in sets:
        adata = load(folder, name)
        column = "cell_type_coarse" if name == "mop_500genes" else "cell_type"
        sizes = pd.crosstab(adata.obs[column], adata.obs[batch_key])
        for kind, in_donors in some(sizes.iterrows()):
            for donor in in_donors[in_donors >= sized(10, 3)].nlargest(2).index:
                part = adata[(adata.obs[column] != kind) | (adata.obs[batch_key] == donor)].copy()
                for option in ("batch_key", "covariates"):
                    table = audit(part, column, **{option: batch_key})
                    merged = scloco.get.merged_labels(part, merge_explained=True)
                    is_merged = part.obs[column][merged == merged[part.obs[column] == kind].iloc[0]].nunique() > 1
                    rows.append({"data": name, "option": option, "merged": is_merged})
                    if is_merged:
                        print(f"{name}, {option}: {kind} in {donor} joins", *table.loc[kind, ["split_from", "closest"]])
    show(pd.DataFrame(rows).groupby(["data", "option"], sort=False)["merged"].agg(["sum", "size"]))


def leaning_types(folder):
    """Keep each type mostly in one half of the batches, and its closest mostly in the other. Neither is their doing."""
    rows = []
    for name, batch_key in some([TUNED_ON[1], TUNED_ON[2], SET_ASIDE[0], SET_ASIDE[1]]):
        adata = load(folder, name)
        types = adata.obs["cell_type"]
        in_first_half = pd.factorize(adata.obs[batch_key])[0] % 2 == 0
        closest = audit(adata, "cell_type").query(f"n_cells >= {sized(100, 10)}")["closest"]
        for first, second in some(sorted({tuple(sorted(pair)) for pair in closest.items()})):
            is_away = ((types == first) & in_first_half) | ((types == second) & ~in_first_half)
            for share in (0.15, 0.05):
                part = adata[~is_away | (np.random.default_rng(0).random(len(types)) < share)].copy()
                is_blamed = audit(part, "cell_type", batch_key=batch_key)["split_from"].get(first) == second
                rows.append({"data": name, "kept in the other half": share, "blamed": is_blamed})
    show(pd.DataFrame(rows).groupby(["kept in the other half", "data"], sort=False)["blamed"].agg(["sum", "size"]))


def split_by_condition(folder):
    """Cut kang_8donors' types by interferon, all at once and each alone, and by Leiden. The pieces should be merged."""
    adata = load(folder, "kang_8donors")
    types = adata.obs["cell_type"].astype(str)
    pieces = types + " " + adata.obs["batch"].astype(str)
    for options in ({}, {"batch_key": "donor"}):

        def is_rejoined(labels, options=options):
            adata.obs["cut"] = labels
            audit(adata, "cut", covariates="batch", **options)
            merged = scloco.get.merged_labels(adata, merge_explained=True)
            return (merged.groupby(types).nunique() == 1) & (merged.nunique() >= types.nunique())

        alone = [is_rejoined(types.mask(types == kind, pieces))[kind] for kind in some(types.unique())]
        print(f"{options}: {is_rejoined(pieces).sum()} of 10 types are rejoined at once, and {sum(alone)} alone")
    leiden(adata, n_components=30)
    audit(adata, "leiden", covariates="batch")
    merged = scloco.get.merged_labels(adata, merge_explained=True)
    kind = pd.crosstab(adata.obs["leiden"], types).idxmax(axis=1)
    print("Leiden:", kind.groupby(merged.groupby(adata.obs["leiden"]).first(), observed=True).agg(" + ".join).tolist())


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
            adata.obs[f"{n_donors} donors"] = np.random.default_rng(0).integers(sized(n_donors, 8), size=adata.n_obs)
        calls = {
            "none": None,
            "own": "donor" if "donor" in adata.obs else "batch",
            "8": "8 donors",
            "200": "200 donors",
        }
        times = {call: [] for call in calls}
        for seed in some(range(4)):
            for call, batch_key in calls.items():
                times[call].append(seconds(scloco.tl.cluster_loco, adata, "cell_type", batch_key=batch_key, rng=seed))
        medians = pd.DataFrame(times).median()
        rows[name] = medians / medians["none"]
    show(pd.DataFrame(rows).T, 2)


PARTS = [
    relabelling,
    simulated,
    default_test,
    known_genes,
    real_types,
    new_donors,
    explained,
    kept_in_one_donor,
    leaning_types,
    split_by_condition,
    one_patient,
    cost,
]

if __name__ == "__main__":
    run(__doc__, PARTS)
