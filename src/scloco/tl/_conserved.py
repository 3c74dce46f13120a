"""Markers that hold in every condition: each is given its weakest showing in any."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from anndata import AnnData
from scanpy import logging as logg

from scloco._limits import MAX_CONDITIONS, MIN_CLUSTER_SIZE, check_limit
from scloco._messages import listing
from scloco._typing import Array
from scloco.core.scoring.scores import OVERALL
from scloco.tl._contrasts import Outcome, overall_scores
from scloco.tl._grouping import Grouping, Selection, read_partition
from scloco.tl._request import Job
from scloco.tl._tables import expression_measures

#: A cluster is judged in the conditions in which both it and its reference have this many cells.
MIN_CONDITION_CELLS = 10


def read_conditions(adata: AnnData, conserved_in: str, labels: Array) -> Grouping:
    """Read the conditions, and refuse too few or too many."""
    conditions = read_partition(adata, conserved_in, labels, "condition")
    if len(np.unique(conditions.labels[labels >= 0])) < 2:
        raise ValueError(f"conserved_in needs two conditions or more, and the cells of {conserved_in!r} have one.")
    check_limit("conditions", len(conditions.names), MAX_CONDITIONS, "For many donors, use batch_key.")
    return conditions


@dataclass(frozen=True)
class Conservation:
    """Which clusters can be judged in which conditions."""

    selection: Selection
    conditions: Grouping
    sizes: Array  #: conditions x clusters
    judged: Array  #: conditions x reported clusters

    @classmethod
    def plan(cls, selection: Selection, conditions: Grouping) -> "Conservation":
        """Count the cells, and name in the log the clusters that a condition has too few of."""
        labels = selection.grouping.labels
        sizes = np.zeros((len(conditions.names), len(selection.grouping.names)), int)
        np.add.at(sizes, (conditions.labels[labels >= 0], labels[labels >= 0]), 1)
        outside = (sizes * (sizes >= MIN_CLUSTER_SIZE)) @ selection.against().T
        judged = np.minimum(sizes[:, selection.reported], outside) >= MIN_CONDITION_CELLS
        lacking = ~judged & (sizes.sum(axis=1, keepdims=True) > 0)
        gaps = [
            f"{selection.names[k]} in {conditions.names[c]}" for k, c in np.argwhere(lacking.T) if judged[:, k].any()
        ]
        if gaps:
            logg.warning(
                f"under {MIN_CONDITION_CELLS} cells, or none to compare with, for {listing(gaps, 30)}: "
                "those clusters are judged on their other conditions."
            )
        if len(nowhere := selection.reported[~judged.any(axis=0)]):
            logg.warning(
                f"{listing(selection.grouping.named(nowhere), 30)} cannot be judged in any one condition, so their "
                "markers come from all conditions together and may not be conserved."
            )
        return cls(selection, conditions, sizes, judged)

    def least(self, judge: Callable[[Selection, Array], tuple[Outcome, Array]]) -> tuple[Outcome, Array]:
        """Get scores and p-values in each condition, from its clusters and labels, and keep the weakest."""
        labels, reported = self.selection.grouping.labels, self.selection.reported
        rounds = [(row, np.where(self.conditions.labels == c, labels, -1)) for c, row in enumerate(self.judged)]
        rounds = [
            (np.flatnonzero(row), cells) for row, cells in [*rounds, (~self.judged.any(axis=0), labels)] if row.any()
        ]
        # Each condition's tables cover all genes, so only the weakest so far are kept.
        runs: list[Outcome] = []
        weakest: dict[int, tuple[Outcome, Array]] = {}
        for columns, cells in rounds:
            run, pvalues = judge(replace(self.selection, reported=reported[columns]), cells)
            for at, k in enumerate(columns):
                own = replace(run, scores=run.scores[:, :, [at]], difference=run.difference[:, [at]])
                own = replace(own, courses=[run.courses[at]], stability=run.stability[[at]])
                weakest[k] = _weaker(weakest.get(k), own, pvalues[:, at].copy())
            runs.append(replace(run, scores=run.scores[:, :, [OVERALL]], difference=np.zeros(0)))

        overall, rounds_left, last_score = overall_scores(runs, best=False)
        found = [weakest[k][0] for k in range(len(reported))]
        outcome = Outcome(
            np.concatenate([*(each.scores for each in found), overall[:, :, None]], axis=OVERALL),
            np.hstack([each.difference for each in found]),
            rounds_left,
            last_score,
            [each for run in runs for each in run.settings],
            [each.courses[0] for each in found],
            np.concatenate([each.stability for each in found]),
        )
        pvalues = np.column_stack([weakest[k][1] for k in range(len(reported))])
        return outcome, np.where(outcome.difference == 0, 1, pvalues)

    def table(self, job: Job, genes: list[Array]) -> dict[str, Array]:
        """Measure each cluster's leading genes in each condition."""
        selection, needed = self.selection, np.unique(np.concatenate(genes))
        labels, n_clusters = selection.grouping.labels, len(selection.grouping.names)
        groups = np.where(labels >= 0, self.conditions.labels * n_clusters + labels, -1)
        summary = job.summarise(groups, self.sizes.size, needed)
        parts = []
        for column, (k, own, others) in enumerate(zip(selection.reported, genes, selection.against(), strict=True)):
            for c in np.flatnonzero(self.sizes.any(axis=1)):
                part = summary.part(slice(c * n_clusters, (c + 1) * n_clusters), np.searchsorted(needed, own))
                same = {"group": column, "condition": c, "n_cells": self.sizes[c, k], "judged": self.judged[c, column]}
                parts.append(
                    {name: np.full(len(own), value) for name, value in same.items()}
                    | {"gene": own, "place": np.arange(len(own))}
                    | expression_measures(part.side(np.array([k])), part.side(np.flatnonzero(others)), job.scale)
                )
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        order = np.lexsort([table.pop("place"), table["group"]])
        return {name: values[order] for name, values in table.items()} | {
            "conditions": np.array(self.conditions.names, object)
        }


def _weaker(before: tuple[Outcome, Array] | None, new: Outcome, pvalues: Array) -> tuple[Outcome, Array]:
    """Give each gene of one cluster the weaker of its showings in two conditions."""
    if before is None:
        return new, pvalues
    old, old_pvalues = before
    # A gene that a condition dropped has NaN there, which counts as least.
    is_lower = np.argmin([old.scores[0], new.scores[0]], axis=0) == 1
    lowest, highest = np.minimum(old.difference, new.difference), np.maximum(old.difference, new.difference)
    shakier = new if new.stability[0] < old.stability[0] else old
    scores = np.where(is_lower, new.scores, old.scores)
    difference = np.maximum(lowest, 0) + np.minimum(highest, 0)
    return replace(shakier, scores=scores, difference=difference), np.maximum(old_pvalues, pvalues)
