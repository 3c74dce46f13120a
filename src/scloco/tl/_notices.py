"""What the tools tell the user about a result, in warnings and in the log."""

from collections.abc import Sequence

import numpy as np
from scanpy import logging as logg

from scloco._limits import MIN_CLUSTER_SIZE
from scloco._messages import listing, warn
from scloco._typing import Array
from scloco.audit.clusters import Audit
from scloco.audit.pairs import Verdict
from scloco.core.explanation import warn_about_scores
from scloco.data.batches import MIN_BATCH_CELLS, SideSizes
from scloco.markers import Conservation, Findings
from scloco.markers.batches import MIN_REPLICATES
from scloco.markers.conserved import MIN_CONDITION_CELLS
from scloco.tl._grouping import Grouping, Selection

_CLUSTERS_NAMED = 6
_FEW_CELLS = 10


def log_audit(audit: Audit, grouping: Grouping, covariates: Sequence[str]) -> None:
    """Say in a few lines what needs the user's attention."""

    def named(flagged: Array) -> str:
        return listing(grouping.named(audit.clusters[flagged]), _CLUSTERS_NAMED)

    is_noise = audit.verdict == Verdict.NOISE
    if is_noise.any():
        logg.warning(
            f"nothing reproducible tells {named(is_noise)} from a neighbour in {grouping.column!r}. "
            "Consider merging, unless the verdict is borderline: see scloco.get.clusters and get.merged_labels."
        )
    for position, covariate in enumerate(covariates):
        is_explained = audit.explained_by == position
        pairs = np.sort(np.column_stack([audit.clusters, audit.split_from])[is_explained], axis=1)
        splits = [" from ".join(map(repr, grouping.named(pair))) for pair in np.unique(pairs, axis=0)]
        if splits:
            logg.warning(f"{covariate!r} accounts for the split of {_first_few(splits)}. See scloco.get.clusters.")

    blends = []
    for cluster, parents in zip(audit.clusters, audit.mixture_of, strict=True):
        if parents[0] >= 0:
            first, second = grouping.named(parents)
            blends.append(f"{grouping.names[cluster]!r} (of {first!r} and {second!r})")
    if blends:
        logg.warning(f"clusters that look like doublets: {_first_few(blends)}. Check them with a doublet finder.")
    if audit.can_split.any():
        logg.warning(f"clusters with a gap inside: {named(audit.can_split)}. Cluster each again on its own.")


def _first_few(phrases: list[str]) -> str:
    n_left = len(phrases) - _CLUSTERS_NAMED
    return ", ".join(phrases[:_CLUSTERS_NAMED]) + (f" and {n_left} more" if n_left > 0 else "")


def warn_if_unsettled(findings: Findings, audit: Audit, selection: Selection) -> None:
    """Name the clusters whose top genes need more patches."""
    stability = np.array([scores.patch_stability for scores in findings.by_contrast])
    # No budget settles a list of noise, and the audit says so itself.
    stability[audit.look_up(audit.verdict, selection.reported) == Verdict.NOISE] = np.nan
    importances = np.column_stack([findings.importances(), findings.overall.importance.astype(np.float32)])
    warn_about_scores(importances, stability, selection.names)


def warn_if_no_markers(findings: Findings, selection: Selection) -> None:
    """Name the clusters in which no higher gene helps."""
    if all(np.isnan(scores.importance).all() for scores in findings.by_contrast):
        return
    without_markers = []
    for name, scores in zip(selection.names, findings.by_contrast, strict=True):
        helps = (scores.importance > 0) & (scores.difference > 0)
        if not helps.any():
            without_markers.append(name)
    if without_markers:
        warn(
            f"No markers for {listing(without_markers)}: no gene that is higher there has a positive "
            "importance. scloco.get.markers(adata, direction='down') lists the genes that are lower."
        )


def log_conservation(conservation: Conservation, selection: Selection, conditions: Grouping) -> None:
    """Name the clusters that a condition has too few cells of."""
    in_use = np.unique(conditions.labels[selection.grouping.labels >= 0])
    skipped = []
    nowhere = []
    for name, judged in zip(selection.names, conservation.judged.T, strict=True):
        if judged.any():
            skipped += [f"{name} in {condition}" for condition in conditions.named(in_use[~judged[in_use]])]
        else:
            nowhere.append(name)
    if skipped:
        logg.warning(
            f"under {MIN_CONDITION_CELLS} cells, or none to compare with, for {listing(skipped, 30)}: "
            "those clusters are judged on their other conditions."
        )
    if nowhere:
        logg.warning(
            f"{listing(nowhere, 30)} cannot be judged in any one condition, so their "
            "markers come from all conditions together and may not be conserved."
        )


def warn_about_confounding(selection: Selection, sizes: SideSizes) -> None:
    """Name the clusters whose markers cannot be told from batch effects, or hardly."""
    names = np.array(selection.names, object)
    unmatched = ~sizes.can_match
    in_one_batch = np.count_nonzero(sizes.inside, axis=0) == 1
    if (unmatched & in_one_batch).any():
        warn(
            f"All cells of {listing(names[unmatched & in_one_batch])} are in one batch, which hardly holds their "
            "reference. Their markers are kept, but cannot be told from that batch's genes."
        )
    if (unmatched & ~in_one_batch).any():
        warn(
            f"No batch links {listing(names[unmatched & ~in_one_batch])} with the reference by {MIN_CLUSTER_SIZE} "
            "cells of each. Their markers are kept, but cannot be told from batch effects."
        )
    n_smaller = np.minimum(sizes.inside.sum(axis=0), sizes.outside.sum(axis=0))
    on_few_cells = ~unmatched & (sizes.n_shared < _FEW_CELLS) & (2 * sizes.n_shared < n_smaller)
    if on_few_cells.any():
        logg.warning(
            f"the markers of {listing(names[on_few_cells])} rest on under {_FEW_CELLS} cells, since few batches hold "
            "both the cluster and its reference. Real markers may miss significance."
        )


def warn_about_unmatched_branches(forks: list[list[Array]], grouping: Grouping) -> None:
    """Name the sibling branches that cannot be compared within batches, each given by its clusters."""
    if forks:
        splits = [" from ".join(f"({listing(grouping.named(branch), 3)})" for branch in fork) for fork in forks]
        warn(
            f"Too few cells share a batch to tell {_first_few(splits)} within batches. "
            "Their genes are kept, but cannot be told from batch effects."
        )


def check_replicates(selection: Selection, sizes: SideSizes, *, by_condition: bool) -> None:
    """Refuse a test across batches if no cluster has enough of them, and name the clusters that lack them."""
    n_replicates = sizes.enough.sum(axis=0)
    needs = (
        f"test='donors' needs {MIN_REPLICATES} batches that each hold {MIN_BATCH_CELLS} cells of a cluster and "
        f"{MIN_BATCH_CELLS} of its reference"
    )
    if by_condition:
        needs += ", in each condition"
    if n_replicates.max() < MIN_REPLICATES:
        raise ValueError(f"{needs}, and no cluster has more than {n_replicates.max()}. Use test='cluster' instead.")
    lacking = np.array(selection.names, object)[n_replicates < MIN_REPLICATES]
    if len(lacking):
        warn(
            f"{needs}. With fewer, {listing(lacking)} cannot be tested: their p-values are 1, so they have no markers."
        )
