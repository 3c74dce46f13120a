"""A paragraph for a paper's Methods. Every sentence rests on something that the call stored."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from anndata import AnnData

from scloco import _store
from scloco._base import marker_rule
from scloco._base.docs import shared_docs
from scloco._base.limits import SIGNIFICANCE

Params = Mapping[str, Any]

_VALUES = {
    "log": "log-normalised expression",
    "assumed log": "log-normalised expression",
    "log of counts": "logged counts",
    "scaled": "scaled expression",
    "counts": "raw counts",
    "unlogged": "normalised, unlogged expression",
    "logged twice": "twice-logged expression",
}
_ALGORITHMS = {
    "rampart": "minipatches in rounds that halve the genes (RAMPART; Chen, Tang and Allen, 2025)",
    "mp": "one round of minipatches",
    "split": "one split of the cells into two halves",
}
_BASELINES = {
    "pbfi": "the differences between the clusters' centres (PBFI)",
    "fcm_shap": "the SHAP values of fuzzy c-means memberships",
    "permutation": "the share of cells that change cluster when the gene is shuffled",
    "lrp": "layer-wise relevance propagation in neuralised k-means",
    "impacc": "IMPACC",
}
_LEARNERS = {
    "kmeans": "k-means",
    "ward": "Ward's method",
    "spectral": "spectral clustering",
    "leiden": "the Leiden algorithm",
    "centroid": "a nearest-centroid classifier",
    "tree": "a decision tree",
    "forest": "a random forest",
}
# A list of more clusters than this is only counted.
_MOST_NAMED = 6
# The first format that stores all that the sentences need.
_FIRST_FORMAT = 6


@shared_docs
def methods(adata: AnnData, key: str = "cluster_loco") -> str:
    """Return a paragraph for a paper's Methods, made from what one call really did.

    It knows nothing of your own steps, such as quality control, clustering, merging and naming. Add those yourself.

    Parameters
    ----------
    {result}
    key
        The `key_added` of a ranking, a tree or an audit.

    Examples
    --------
    {example_result}
    >>> paragraph = scloco.get.methods(adata)
    """
    kind = _store.kind_of(adata.uns.get(key))
    if kind in ("panel", "gene_sets"):
        raise ValueError(f"There is a paragraph for a ranking, a tree or an audit, and {key!r} is none of those.")
    entry = _store.find(adata, key, "ranking", "tree", "audit")
    software = f"scloco {entry['version']} (seed {entry['params']['rng']})"
    if kind == "tree":
        sentences = _of_tree(_store.load_tree(adata, key), software)
    elif kind == "ranking":
        sentences = _of_ranking(_store.load(adata, key), software)
    else:
        sentences = [f"Clusters were audited with {software}."]
    # Earlier versions had other tests, rules and verdicts, which today's words would misstate.
    if adata.uns[key]["format_version"] < _FIRST_FORMAT:
        return f"{sentences[0]} The tests and rules were those of that version."
    if entry["audits"]:
        sentences += _of_audit(_store.load_audits(adata, key)[0], entry["params"], has_tests=kind != "audit")
    return " ".join(sentences)


def _of_ranking(stored: _store.Stored, software: str) -> list[str]:
    params = stored.params
    n_groups, n_clusters = len(stored.entry["groups"]), len(stored.names.stored)
    clusters = f"{n_groups} of the {n_clusters} clusters" if n_groups < n_clusters else f"{n_clusters} clusters"
    baseline = _BASELINES.get(params["method"])
    ranked_by = baseline or "Cluster LOCO (He and Allen, 2026)"
    sentences = [f"Genes were ranked for {clusters} by {ranked_by}, as implemented in {software}, {_on_data(params)}."]
    if baseline or "scale" not in params:
        return sentences

    if params.get("reference_clusterer") is not None:
        how = "a consensus of the minipatches" if params.get("consensus") else _learner(params["reference_clusterer"])
        sentences.append(f"The clusters were found in the same run, by {how}.")
    sentences.append(_of_estimator(params))
    sentences.append(f"Each cluster was compared with {_reference(params)}.")
    if params.get("batch_key") is not None:
        sentences += _of_batches(params, stored.ranked, stored.entry["shares_batches"])
    if params.get("conserved_in") is not None:
        sentences += _of_conditions(stored)
    sentences += _of_test(params, stored.ranked, stored.entry.get("tests", []))
    if untested := [group for group in stored.groups if np.isnan(stored.column("pvals", group)).all()]:
        sentences.append(f"There were too few cells or batches to test {_some_clusters(untested)}.")
    return sentences


def _of_tree(stored: _store.StoredTree, software: str) -> list[str]:
    params = stored.params
    sentences = [
        f"A tree of {stored.tree.n_leaves} clusters was built with {software}, {_on_data(params)}.",
        "Genes were ranked by Cluster LOCO (He and Allen, 2026) for each cluster against all other cells and against "
        "its closest cluster, and for each branch against its sibling.",
    ]
    if "scale" not in params:
        return sentences
    of_leaves = stored.genes("markers").groupby("node").first()
    names = [stored.leaf_names[leaf] for leaf in of_leaves.index]
    if params.get("batch_key") is not None:
        sentences += _of_batches(params, names, of_leaves["shares_batches"])
        of_pairs = stored.genes("pairs").groupby(["node", "reference"])["shares_batches"].first()
        if of_leaves["shares_batches"].any() and not of_pairs.all():
            n_pooled = f"{np.count_nonzero(~of_pairs)} of the {len(of_pairs)} comparisons between clusters or branches"
            sentences.append(f"In {n_pooled}, too few cells shared a {params['batch_key']}, so all were pooled.")
    return sentences + _of_test(params, names, of_leaves.get("test", []))


def _on_data(params: Params) -> str:
    values = _VALUES.get(params.get("scale", ""), "expression")
    chosen = "" if params.get("mask_var") is None else " selected"
    genes = f" of {params['n_genes']:,}{chosen} genes" if "n_genes" in params else ""
    return f"on the {values}{genes}"


def _of_estimator(params: Params) -> str:
    recipe = "the published recipe" if params["preset"] == "paper" else "scloco's settings for markers"
    sizes = ""
    if params["algorithm"] != "split":
        patches, cells, genes = (_span(params[name]) for name in ("n_patches", "patch_cells", "patch_genes"))
        last = "the last round had" if params["algorithm"] == "rampart" else "there were"
        sizes = f"; {last} {patches} patches of {cells} cells and {genes} genes"
    is_repeated = params.get("conserved_in") is not None or params["reference"] != "rest"
    sample = f"{_span(params['n_cells'])} cells{' at a time' if is_repeated else ''}"
    return (
        f"Importances were estimated on {sample} from {_ALGORITHMS[params['algorithm']]}, "
        f"following {recipe}, with {_learner(params['clusterer'])} to cluster, {_learner(params['classifier'])} to "
        f"classify, and the {params['error']} error{sizes}."
    )


def _learner(name: str) -> str:
    return _LEARNERS.get(name, name)


def _span(sizes: Any) -> str:
    """Write a size, or the range of those that several runs had."""
    least, most = np.min(sizes), np.max(sizes)
    return f"{least:,}" if least == most else f"{least:,} to {most:,}"


def _reference(params: Params) -> str:
    if "reference_groups" in params:
        return _some_clusters(list(params["reference_groups"]), most=len(params["reference_groups"]))
    return "its closest cluster" if params["reference"] == "nearest" else "all other cells"


def _of_batches(params: Params, names: Sequence[str | None], shares_batches: Any) -> list[str]:
    batch = params["batch_key"]
    pooled = [name for name, shares in zip(names, shares_batches, strict=True) if not shares]
    if len(pooled) == len(names):
        return [f"Too few cells shared a {batch} for comparisons within it, so all cells were pooled."]
    exceptions = f", except for {_some_clusters(pooled)}, for which all cells were pooled" if pooled else ""
    return [f"Markers came from comparisons within each {batch}{exceptions}."]


def _of_conditions(stored: _store.Stored) -> list[str]:
    column = stored.params["conserved_in"]
    is_judged = stored.conservation().groupby(["group", "condition"], observed=True)["judged"].any()
    in_none = is_judged.groupby("group", observed=True).sum() == 0
    if in_none.all():
        return []
    conditions = list(stored.entry["conservation"]["conditions"])
    named = f" ({_joined(conditions)})" if len(conditions) <= _MOST_NAMED else ""
    where = "" if is_judged.all() else " that had enough cells of the cluster"
    sentences = [f"Genes were scored in each {column}{named} separately, and a marker had to hold in every one{where}."]
    if in_none.any():
        lacking = _some_clusters(list(in_none.index[in_none]))
        sentences.append(f"For {lacking}, no {column} had enough cells, so they were pooled.")
    return sentences


def _of_test(params: Params, names: Sequence[str | None], tests: Any) -> list[str]:
    test = params.get("test")
    between = " between whole populations of clusters without a gap" if test == "population" else ""
    cells = (
        "on the labels as given"
        if test == "external"
        else "both on the cells as labelled and on the cells that the other genes predicted to belong to the cluster, "
        "which allows for clusters that were made from the same data"
    )
    sentences = [f"Each gene was tested{between} by a likelihood ratio, {cells}."]
    unreplicated = [name for name, own in zip(names, tests, strict=False) if own != "donors"]
    if len(unreplicated) < len(tests):
        too_few = f"whose cells came from too few values of {params['batch_key']}"
        but = f", except for {_some_clusters(unreplicated)}, {too_few}" if unreplicated else ""
        sentences.append(
            f"Its difference also had to recur from one {params['batch_key']} to the next, in a test of the weakest "
            f"that had enough cells{but}."
        )
    return [*sentences, _marker_rule(params["scale"])]


def _marker_rule(scale: str) -> str:
    rules = [f"had a Benjamini-Hochberg adjusted p-value below {SIGNIFICANCE}"]
    if scale != "scaled":
        rules.append(f"were detected in {marker_rule.ENOUGH_TO_SEE:.0%} or more of the cluster's cells")
    if scale not in ("scaled", "logged twice"):
        plain, over_background = 2**marker_rule.VISIBLE_CHANGE, 2**marker_rule.VISIBLE_OVER_BACKGROUND
        rules.append(
            f"were at least {plain}-fold higher than in the compared cells ({over_background}-fold if most of those "
            "expressed the gene)"
        )
    rules.append("did not belong to another cluster with a far higher mean")
    return f"Markers were the genes that {_joined(rules)}."


def _of_audit(audit: _store.StoredAudit, of_call: Params, *, has_tests: bool) -> list[str]:
    params = audit.params
    embedding = "" if params.get("use_rep") is None else f" in the embedding {params['use_rep']}"
    sentences = [
        "Each cluster was judged against the most similar clusters as distinct (with a gap in "
        f"density{embedding}), continuous (with no gap, but a difference on which two halves of the genes agreed) "
        "or noise."
    ]
    has_noise = (audit.columns["noise_group"] != audit.columns["cluster"]).any()
    if has_tests and has_noise and of_call.get("test") not in ("external", "population"):
        sentences.append("Clusters that differed only by noise were tested as one.")
    if covariates := list(params.get("covariates", [])):
        sentences.append(f"Splits between clusters were checked for confounding with {_joined(covariates)}.")
    return sentences


def _some_clusters(names: Sequence[str | None], most: int = _MOST_NAMED) -> str:
    noun = "cluster" if len(names) == 1 else "clusters"
    if len(names) > most or None in names:
        return f"{len(names)} {noun}"
    return f"{noun} {_joined(list(map(str, names)))}"


def _joined(words: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), words[-1]]))
