"""The names that clusters get from short lists and from whole databases."""

from itertools import product

import numpy as np
import pandas as pd
import scanpy as sc
from common import counts, load, normalised, run, show, sized, some
from designs import study
from lineages import judge, lineage, main_types
from name_lists import SHORT, panglaodb, right_names, sctype, short_lists
from simulations import leiden, with_doublets
from tree import at_resolutions

import scloco

#: The rule was chosen without these, which were run last.
SET_ASIDE = ["pbmc_cite_bremsc", "moncada_pdac"]
WHOLE = ["pbmc3k", "kang_8donors", "zheng_sorted", "baron_human", "pancreas_endocrinogenesis", "mca_gut"]
WHOLE += ["tm_kidney_preqc"]
#: These files hold a few chosen genes, and lack most of a database's.
PARTIAL = ["zeisel", "mop_500genes"]


def mostly_one_type(adata, column):
    """Return the right short names of each cluster that is 70% one type."""
    types = adata.obs["cell_type"].astype(str)
    right = {kind: right_names(kind) for kind in types.value_counts().index}
    # Types that no list tells apart count as one.
    alike = {kind: next(other for other in right if right[other] == names) for kind, names in right.items()}
    shares = pd.crosstab(adata.obs[column], types.map(alike), normalize="index")
    return {cluster: right[kind] for cluster, kind in shares.idxmax(axis=1)[shares.max(axis=1) >= 0.7].items()}


def by_scloco(adata, lists):
    return scloco.get.overview(adata, known_markers=lists)["known_as"]


def by_ulm(adata, lists):
    """Take the list with the highest significant score of decoupler's linear model, on the clusters' z-scored means."""
    import decoupler

    column = adata.uns["cluster_tree"]["params"]["groupby"]
    if ("means", column) not in adata.uns.setdefault("kept", {}):
        means = sc.get.aggregate(adata[adata.obs[column].notna()], column, "mean").to_df("mean")
        adata.uns["kept"]["means", column] = ((means - means.mean()) / means.std()).dropna(axis=1)
    net = pd.Series(lists).explode().rename_axis("source").reset_index(name="target").drop_duplicates()
    scores, pvalues = decoupler.mt.ulm(adata.uns["kept"]["means", column], net, tmin=1)
    significant = scores.where((pvalues < 0.05) & (scores > 0), -np.inf)
    return significant.idxmax(axis=1).where(significant.max(axis=1) > 0)


def tally(outcomes):
    return f"{outcomes.dropna().sum():.0f} of {outcomes.count()}"


def short(folder):
    """Name Leiden's clusters from short lists, and from those without the cluster's own."""
    rows = []
    for name in some(SHORT):
        adata = at_resolutions(folder, name)
        lists = short_lists(name)
        for column, method in product(("0.5", "2"), (by_scloco, by_ulm)):
            if method is by_scloco:
                scloco.tl.cluster_tree(adata, column)
            proposed = method(adata, lists)
            for cluster, right in mostly_one_type(adata, column).items():
                # The CD8 list holds a gene of all T cells, so it goes with theirs.
                own = right | ({"CD8 T"} if "T" in right else set())
                withheld = method(adata, {kind: genes for kind, genes in lists.items() if kind not in own})[cluster]
                row = {"method": method.__name__, "part": "set aside" if name in SET_ASIDE else "tuned on"}
                row["unnamed when withheld"] = pd.isna(withheld)
                if right:
                    row["right"] = proposed[cluster] in right
                    row["wrong"] = pd.notna(proposed[cluster]) and proposed[cluster] not in right
                rows.append(row)
    show(pd.DataFrame(rows).groupby(["method", "part"]).agg(tally).reset_index(), index=False)


def databases(folder):
    """Name the authors' types and Leiden's clusters from all of a database. Lineages that it lacks are left out."""
    rows = []
    for name in some([*WHOLE, *PARTIAL, *SET_ASIDE]):
        adata = study(folder, name)
        part = "set aside" if name in SET_ASIDE else "few genes" if name in PARTIAL else "tuned on"
        for column in sized(("cell_type", "leiden"), ("leiden",)):
            scloco.tl.cluster_tree(adata, column)
            for database, table in {"PanglaoDB": panglaodb(folder, name), "ScType": sctype(folder)}.items():
                found = scloco.get.gene_lists(adata, table).query("found and sign > 0")
                lists = found.groupby("name", observed=True)["gene"].agg(list).to_dict()
                known = set(map(lineage, lists))
                for method, proposed in {"scloco": by_scloco(adata, table), "ULM": by_ulm(adata, lists)}.items():
                    for cluster, truth in main_types(adata, column).items():
                        if lineage(truth) in known and cluster in proposed:
                            row = {"database": database, "part": part, "study": name, "method": method, "type": truth}
                            rows.append(row | {"name": proposed[cluster], "outcome": judge(proposed[cluster], truth)})
    table = pd.DataFrame(rows)
    ours = table.query("method == 'scloco'")
    show(ours.query("outcome != 'right' and part != 'few genes'").drop(columns=["part", "method"]), index=False)
    show(pd.crosstab([ours["database"], ours["study"]], ours["outcome"]).reset_index(), index=False)
    show(pd.crosstab([table["database"], table["part"], table["method"]], table["outcome"]).reset_index(), index=False)


def conditions(folder):
    """The guide's recipe on kang_8donors, unintegrated. Count each name's cells by condition."""
    adata = load(folder, "kang_8donors")
    leiden(adata, scale=False, n_components=30)
    scloco.tl.cluster_tree(adata, "leiden", batch_key="donor", covariates="batch")
    proposed = by_scloco(adata, short_lists("kang_8donors"))
    twins = scloco.get.clusters(adata)["split_from"].dropna()
    differ = proposed[twins.index].fillna("").to_numpy() != proposed[twins].fillna("").to_numpy()
    print(f"{len(twins)} of {len(proposed)} clusters have a twin, and {differ.sum()} have another name than it")
    show(pd.crosstab(adata.obs["leiden"].astype(str).map(proposed).fillna("no name"), adata.obs["batch"]))
    show(pd.crosstab(adata.obs["cell_type"], adata.obs["batch"]))


def steady_names(folder):
    """Count the trials in which a change elsewhere leaves every other cluster's name as it was."""
    rows = []
    for name in some(SHORT):
        raw = counts(folder, name)
        raw.obs["cell_type"] = at_resolutions(folder, name).obs["0.5"].astype(str)
        lists = short_lists(name)

        def named(adata, seed=0, lists=lists):
            scloco.tl.cluster_tree(adata, "cell_type", rng=seed)
            return by_scloco(adata, lists).fillna("")

        adata = normalised(raw)
        before = named(adata)
        largest = list(raw.obs["cell_type"].value_counts().index.intersection(before.index[before != ""], sort=False))
        others = [cluster for cluster in largest if before[cluster] != before[largest[0]]]
        # A cluster is unrelated to the rest if its name is its own.
        unrelated = [cluster for cluster in largest if (before == before[cluster]).sum() == 1][:3]
        trials = [("seed", named(adata, seed)) for seed in (1, 2)]
        trials += [("removed", named(adata[adata.obs["cell_type"] != cluster].copy())) for cluster in unrelated]
        for other, n_doublets in zip(others, (13, 50, 100), strict=False):
            trials.append(
                ("doublets", named(with_doublets(raw, largest[0], other, np.random.default_rng(0), n_doublets)))
            )
        for change, after in trials:
            kept = before.index.intersection(after.index)
            n_changed = (before[kept] != after[kept]).sum()
            rows.append(
                {"part": "set aside" if name in SET_ASIDE else "tuned on", "change": change, "same": n_changed == 0}
            )
            if n_changed:
                print(
                    name,
                    change,
                    {
                        cluster: (before[cluster], after[cluster])
                        for cluster in kept
                        if before[cluster] != after[cluster]
                    },
                )
    show(pd.DataFrame(rows).groupby(["part", "change"])["same"].agg(["sum", "size"]).reset_index(), index=False)

    raw = counts(folder, "baron_human")
    for other, n_doublets in some(product(("alpha", "ductal"), (13, 50))):
        adata = with_doublets(raw, "beta", other, np.random.default_rng(0), n_doublets)
        scloco.tl.cluster_tree(adata, "cell_type")
        own = scloco.get.tree_markers(adata, "beta").query("marker")["gene"]
        print(f"{n_doublets} doublets with {other}: beta's lineage genes begin", *own[:4])


PARTS = [short, databases, conditions, steady_names]

if __name__ == "__main__":
    run(__doc__, PARTS)
