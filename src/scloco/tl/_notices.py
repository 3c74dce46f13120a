"""What the tools tell the user about a result, in warnings and in the log."""

import numpy as np
from scanpy import logging as logg

from scloco._messages import listing, warn
from scloco._typing import Array
from scloco.audit.clusters import Audit
from scloco.audit.pairs import Verdict
from scloco.core.explanation import warn_about_scores
from scloco.data.batches import Batches
from scloco.markers import Conservation, Findings
from scloco.markers.conserved import MIN_CONDITION_CELLS
from scloco.tl._grouping import Grouping, Selection

_CLUSTERS_NAMED = 6


def log_audit(audit: Audit, grouping: Grouping) -> None:
    """Say in a line or two what needs the user's attention."""

    def named(flagged: Array) -> str:
        return listing(grouping.named(audit.clusters[flagged]), _CLUSTERS_NAMED)

    is_noise = audit.verdict == Verdict.NOISE
    if is_noise.any():
        logg.warning(
            f"nothing reproducible tells {named(is_noise)} from a neighbour in {grouping.column!r}. "
            "Consider merging, unless the verdict is borderline: see scloco.get.clusters and get.merged_labels."
        )
    flags = {
        "split by a covariate": audit.explained_by >= 0,
        "like doublets": audit.mixture_of[:, 0] >= 0,
        "with a gap inside": audit.can_split,
    }
    notes = [f"{what}: {named(flagged)}" for what, flagged in flags.items() if flagged.any()]
    if notes:
        logg.warning(f"clusters {'; '.join(notes)}. See scloco.get.clusters.")


def warn_if_unsettled(findings: Findings, audit: Audit, selection: Selection) -> None:
    """Name the clusters whose top genes another seed would change."""
    stability = np.array([scores.stability for scores in findings.by_contrast])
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


def warn_about_confounding(selection: Selection, batches: Batches) -> None:
    """Name the clusters whose markers cannot be told from batch effects."""
    grouping = selection.grouping
    n_batches, linked = batches.link(grouping.labels)
    sizes = np.bincount(grouping.labels[grouping.labels >= 0])
    lone, apart = [], []
    for k, others in zip(selection.reported, selection.against(), strict=True):
        if n_batches[k] == 1:
            lone.append(grouping.names[k])
        elif np.average(linked[others] != linked[k], weights=sizes[others]) >= 0.5:
            apart.append(grouping.names[k])
    if lone:
        warn(f"All cells of {listing(lone)} are in one batch, so their markers may be that batch's.")
    if apart:
        warn(f"No batch links {listing(apart)} with most of the reference, so their markers may be batch effects.")
