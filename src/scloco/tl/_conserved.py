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
        runs = [judge(replace(self.selection, reported=reported[columns]), cells) for columns, cells in rounds]

        overall, rounds_left, last_score = overall_scores([run for run, _ in runs], best=False)
        scores, difference, pvalues, courses, stability = [], [], [], [], []
        for k in range(len(reported)):
            own = [(*runs[n], list(columns).index(k)) for n, (columns, _) in enumerate(rounds) if k in columns]
            tables = np.array([run.scores[:, :, at].T for run, _, at in own])
            # A gene that any condition dropped has NaN there, which counts as least.
            scores.append(tables[tables[:, :, 0].argmin(axis=0), np.arange(tables.shape[1])].T)
            steps = np.array([run.difference[:, at] for run, _, at in own])
            difference.append(np.maximum(steps.min(axis=0), 0) + np.minimum(steps.max(axis=0), 0))
            pvalues.append(np.where(difference[-1] == 0, 1, np.max([p[:, at] for _, p, at in own], axis=0)))
            shakiest, _, at = min(own, key=lambda each: each[0].stability[each[2]])
            courses.append(shakiest.courses[at])
            stability.append(shakiest.stability[at])
        settings = [each for run, _ in runs for each in run.settings]
        stacked = np.stack([*scores, overall], axis=OVERALL)
        outcome = Outcome(
            stacked, np.column_stack(difference), rounds_left, last_score, settings, courses, np.array(stability)
        )
        return outcome, np.column_stack(pvalues)

    def table(self, job: Job, genes: list[Array]) -> dict[str, Array]:
        """Measure each cluster's leading genes in each condition."""
        selection, expression = self.selection, job.request.expression
        labels, n_clusters = selection.grouping.labels, len(selection.grouping.names)
        summary = job.summarise(
            np.where(labels >= 0, self.conditions.labels * n_clusters + labels, -1), self.sizes.size
        )
        summaries = {
            c: summary.part(slice(c * n_clusters, (c + 1) * n_clusters)) for c in np.flatnonzero(self.sizes.any(axis=1))
        }
        parts = []
        for column, (k, own) in enumerate(zip(selection.reported, genes, strict=True)):
            for c, part in summaries.items():
                sides = part.sides(k, selection.reference(k))[..., expression.features[own]]
                same = {"group": column, "condition": c, "n_cells": self.sizes[c, k], "judged": self.judged[c, column]}
                parts.append(
                    {name: np.full(len(own), value) for name, value in same.items()}
                    | {"gene": own, "place": np.arange(len(own))}
                    | expression_measures(sides, summary.scale, expression.log_base)
                )
        table = {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}
        order = np.lexsort([table.pop("place"), table["group"]])
        return {name: values[order] for name, values in table.items()} | {
            "conditions": np.array(self.conditions.names, object)
        }
