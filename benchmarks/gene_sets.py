"""Shares of gene sets: in simulations, on splits that a programme made, beside decoupler and clustering again."""

from itertools import product

import numpy as np
import pandas as pd
import scanpy as sc
from common import load, normalised, run, seconds, show, sized, some
from simulations import cell_type_counts, from_counts, leiden, negative_binomial, shuffled
from sklearn.metrics import roc_auc_score

import scloco

#: The rules were chosen without these, which were run last.
SET_ASIDE = ["hek293t", "zheng_sorted"]
PROGRAMMES = "INTERFERON|E2F_TARGETS|G2M_CHECKPOINT"
N_DRAWS = sized(30, 1)


def hallmark(folder):
    lines = (line.split("\t") for line in (folder / "gene_sets/hallmark.gmt").read_text().splitlines())
    return {name.removeprefix("HALLMARK_"): genes for name, _, *genes in lines}


def split_with_share(share, n_cells, n_moved, fold, rng, n_genes=2000):
    """Two groups that differ alike in some genes, of which a share is in a set. Depth varies, as do modules."""
    kind = np.repeat(["a", "b"], n_cells)
    mean = np.tile(np.append(np.full(n_moved, 0.7), rng.lognormal(-1, 1, n_genes - n_moved)), (len(kind), 1))
    mean[np.ix_(kind == "a", np.arange(0, n_moved, 2))] *= fold
    mean[np.ix_(kind == "b", np.arange(1, n_moved, 2))] *= fold
    mean *= np.repeat(rng.lognormal(0, 0.2, (len(kind), n_genes // 10)), 10, axis=1)
    mean *= rng.lognormal(0, 0.3, (len(kind), 1))
    adata = sc.AnnData(rng.poisson(mean).astype("f"), pd.DataFrame({"cell_type": kind}).rename(str))
    return normalised(adata), [str(gene) for gene in [*range(round(share * n_moved)), *range(1000, 1010)]]


def simulated(_):
    """Strong splits of a few genes, and weak ones of many. A draw that gets no share counts as a miss."""
    rows = []
    splits = {"strong, 40 cells": (40, 40, 3), "strong, 300": (300, 40, 3)}
    splits |= {"weak, 100": (100, 400, 1.4), "weak, 300": (300, 400, 1.25)}
    for (name, split), truth, seed in some(product(splits.items(), (0, 0.16, 0.5, 1), range(N_DRAWS))):
        adata, genes = split_with_share(truth, *split, np.random.default_rng(seed))
        scloco.tl.gene_set_loco(adata, "cell_type", {"set": genes}, groups="a", reference="b")
        share, se = scloco.get.gene_sets(adata).iloc[0][["share", "se"]]
        error = abs(share - truth)
        row = {"has one": pd.notna(share), "share": share, "within 0.1": error <= 0.1, "covered": error <= 1.96 * se}
        rows.append({"split": name, "truth": truth, **row})
    show(pd.DataFrame(rows).groupby(["split", "truth"], sort=False).mean().reset_index(), index=False)


def chance(folder, names=("pbmc3k", "kang_8donors", "baron_human", "zheng_sorted")):
    """Random sets on real types, and any sets on clusters of noise."""
    rng = np.random.default_rng(0)
    for name in some(names):
        adata = load(folder, name)
        sizes = rng.integers(10, min(200, adata.n_vars), 300)
        sets = {f"set {n}": list(rng.choice(adata.var_names, size, replace=False)) for n, size in enumerate(sizes)}
        scloco.tl.gene_set_loco(adata, "cell_type", sets)
        table = scloco.get.gene_sets(adata)
        without = table[table["share"].isna()]["group"].unique().tolist()
        print(f"{name}: {table.dropna()['beyond_random'].mean():.1%} of random sets pass; no share for {without}")

    real = cell_type_counts(folder)
    has_share = []
    for null, seed in some(product((shuffled, negative_binomial), range(10))):
        adata = from_counts(null(real, np.random.default_rng(seed)))
        leiden(adata, scale=seed % 2 == 0)
        for reference in ("nearest", "rest") if adata.obs["leiden"].nunique() > 1 else ():
            scloco.tl.gene_set_loco(adata, "leiden", {"set": adata.var_names[:100]}, reference=reference)
            has_share += scloco.get.gene_sets(adata)["share"].notna().tolist()
    print(f"{sum(has_share)} of {len(has_share)} contrasts between clusters of noise get a share")


def programme_splits(folder, with_set_aside=True):
    """Yield a data set's name, one type's cells, and a column `piece` that a programme cuts them by."""
    adata = load(folder, "kang_8donors")
    for kind, cells in adata.obs.groupby("cell_type", observed=True).groups.items():
        part = adata[cells].copy()
        part.obs["piece"] = np.where(part.obs["batch"] == "STIM", "on", "off")
        yield "kang_8donors", kind, part

    adata = load(folder, "pancreas_endocrinogenesis")
    cycling = {"pancreas_endocrinogenesis": (adata, ["Ductal", "Ngn3 low EP"])}
    if with_set_aside:
        adata = load(folder, "hek293t")
        lists = [line.split("\t")[2:] for line in (folder / "gene_sets/cell_cycle.gmt").read_text().splitlines()]
        sc.tl.score_genes_cell_cycle(adata, s_genes=lists[0], g2m_genes=lists[1])
        cycling["hek293t"] = (adata, ["293T"])
    for name, (adata, kinds) in cycling.items():
        for kind in kinds:
            for phase in ("S", "G2M"):
                part = adata[(adata.obs["cell_type"] == kind) & adata.obs["phase"].isin(["G1", phase])].copy()
                part.obs["piece"] = np.where(part.obs["phase"] == phase, "on", "off")
                if part.obs["piece"].value_counts().reindex(["on", "off"]).min(skipna=False) >= 10:
                    yield name, f"{kind}, {phase}", part


def real_splits(folder, with_set_aside=True):
    """The same for each type of 30 cells or more and its closest."""
    names = ["kang_8donors", "pancreas_endocrinogenesis", "pbmc3k", "baron_human"] + ["zheng_sorted"] * with_set_aside
    for name in names:
        adata = load(folder, name)
        sizes = adata.obs["cell_type"].value_counts()
        adata = adata[adata.obs["cell_type"].isin(sizes.index[sizes >= 30])].copy()
        scloco.tl.audit_clusters(adata, "cell_type")
        for pair in sorted({tuple(sorted(pair)) for pair in scloco.get.clusters(adata)["closest"].items()}):
            part = adata[adata.obs["cell_type"].isin(pair)].copy()
            part.obs["piece"] = np.where(part.obs["cell_type"] == pair[0], "on", "off")
            yield name, " and ".join(pair), part


def by_ora(part, sets):
    """Return decoupler's over-representation of each set among the markers of either side: -log10 p and odds ratio."""
    import decoupler

    scloco.tl.cluster_loco(part, "piece", groups="on", reference="off", n_patches=500)
    markers = scloco.get.markers(part, direction="both").query("marker")["gene"].str.upper()
    net = pd.Series(sets).explode().rename_axis("source").reset_index(name="target")
    net = net[net["target"].isin(part.var_names.str.upper())]
    table = decoupler.mt.query_set(features=list(markers), net=net, n_bg=part.n_vars).set_index("source")
    return -np.log10(table["pval"].clip(1e-300)), table["stat"]


def still_split(part, genes):
    """Cluster the two sides again without some genes. Return the AUROC with which Leiden's clusters tell them apart."""
    rest = part[:, ~part.var_names.str.upper().isin(genes)].copy()
    leiden(rest, 0.5, n_components=min(30, rest.n_obs - 1))
    is_on = rest.obs["piece"] == "on"
    return roc_auc_score(is_on, is_on.groupby(rest.obs["leiden"], observed=True).transform("mean"))


def programmes(folder, with_set_aside=True):
    """Tell the splits that a programme made from those between types, by the best of the programmes' sets."""
    sets = hallmark(folder)
    of_programmes = [name for name in sets if pd.Series(name).str.contains(PROGRAMMES).all()]
    genes = {gene for name in of_programmes for gene in sets[name]}
    rows = []
    for is_programme, splits in ((True, programme_splits), (False, real_splits)):
        for name, split, part in some(splits(folder, with_set_aside)):
            row = {"data": name, "split": split, "by a programme": is_programme}
            row["our seconds"] = seconds(scloco.tl.gene_set_loco, part, "piece", sets, groups="on", reference="off")
            shares = scloco.get.gene_sets(part).set_index("gene_set")["share"].fillna(0)
            significance, odds = by_ora(part, sets)
            row |= {"first": shares.idxmax(), "share": shares[of_programmes].max(), "share, any set": shares.max()}
            row |= {"ORA p": significance.reindex(of_programmes).max(), "ORA p, any set": significance.max()}
            row["ORA odds"] = odds.reindex(of_programmes).max()
            if is_programme:
                row["AUROC of clusters"] = still_split(part, set())
                row["their seconds"] = seconds(lambda: row.update({"without": still_split(part, genes)}))  # noqa: B023
            rows.append(row)
    table = pd.DataFrame(rows)
    show(table, 2, index=False)
    measures = ["share", "share, any set", "ORA p", "ORA p, any set", "ORA odds"]
    aurocs = {}
    for is_aside, part in table.groupby(table["data"].isin(SET_ASIDE)):
        scores = {measure: roc_auc_score(part["by a programme"], part[measure].fillna(0)) for measure in measures}
        aurocs["set aside" if is_aside else "tuned on"] = scores
    show(aurocs)


def batches(folder):
    """CD14 monocytes are mostly treated here, and CD16 monocytes mostly not. Interferon only follows the batch."""
    adata = load(folder, "kang_8donors")
    is_typical = (adata.obs["cell_type"] == "CD14 Mono") == (adata.obs["batch"] == "STIM")
    adata = adata[is_typical | (np.random.default_rng(0).random(adata.n_obs) < 0.1)].copy()
    for batch_key in (None, "batch"):
        options = {"groups": "CD14 Mono", "reference": "CD16 Mono", "batch_key": batch_key}
        scloco.tl.gene_set_loco(adata, "cell_type", hallmark(folder), **options)
        print(f"batch_key={batch_key}")
        show(scloco.get.gene_sets(adata).query("gene_set.str.contains('INTERFERON')"), 2, index=False)


def cost(folder):
    rng = np.random.default_rng(0)
    rows = {}
    for name in some(["pbmc3k", "kang_8donors", "zeisel"]):
        adata = load(folder, name)
        many = {
            f"set {n}": list(adata.var_names[rng.choice(adata.n_vars, 100, replace=False)])
            for n in range(sized(5000, 60))
        }
        calls = {
            "cluster_loco": (scloco.tl.cluster_loco,),
            "50 sets": (scloco.tl.gene_set_loco, dict(list(many.items())[:50])),
            "5,000 sets": (scloco.tl.gene_set_loco, many),
        }
        times = [
            {call: seconds(tool, adata, "cell_type", *rest) for call, (tool, *rest) in calls.items()}
            for _ in some(range(5))
        ]
        medians = pd.DataFrame(times).median()
        rows[name] = medians / medians["cluster_loco"]
    show(pd.DataFrame(rows).T, 2)


PARTS = [simulated, chance, programmes, batches, cost]

if __name__ == "__main__":
    run(__doc__, PARTS)
