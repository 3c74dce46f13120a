"""Running an estimator for each comparison that was asked for, and putting the runs together."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scloco._typing import Array
from scloco.core.explanation import Explanation
from scloco.core.scoring.scores import OVERALL
from scloco.tl._grouping import Selection


@dataclass(frozen=True)
class Contrast:
    """A target cluster, the clusters that it is told from, and the cells in play."""

    target: int
    reference: Array
    in_play: Array  #: labels, with -1 for the cells that are not

    @property
    def labels(self) -> Array:
        """The labels of the cells that a run on this contrast sees."""
        return np.where(np.isin(self.in_play, [self.target, *self.reference]), self.in_play, -1)


@dataclass(frozen=True)
class Outcome:
    """What is kept of runs: scores of the masked genes for some clusters, and not the samples behind them."""

    #: (importance, standard error, its part from the patches) x genes x (clusters, then all together)
    scores: Array
    difference: Array  #: genes x clusters; its sign is the gene's direction
    rounds_left: Array  #: how many rounds before the last a gene was dropped; infinite for constant ones
    last_score: Array
    settings: list[dict[str, Any]]  #: of each run
    courses: list[dict[int, float]]  #: each cluster's stability by the patches spent
    stability: Array

    @classmethod
    def of(cls, run: Explanation, clusters: Array) -> "Outcome":
        """Copy out some clusters' part of a run."""
        columns = [list(run.sample.clusters).index(k) for k in clusters]
        scores = np.empty((3, len(run.rounds), len(columns) + 1), np.float32)
        for table, source in zip(scores, (run.scores.value, run.scores.se, run.scores.patch_se), strict=True):
            table[:] = source[:, [*columns, OVERALL]]
        courses = [{int(n): row[k] for n, row in zip(run.checkpoints, run.convergence, strict=True)} for k in columns]
        left = np.where(run.rounds > 0, run.rounds.max() - run.rounds, np.inf)
        difference = run.sample.difference[:, columns]
        return cls(scores, difference, left, run.last_score, [run.settings], courses, run.stability[columns])

    @property
    def rounds(self) -> Array:
        """The last round that each gene took part in; 0 for constant ones."""
        last = max(len(each.get("round_genes", [0])) for each in self.settings)
        return np.maximum(last - self.rounds_left, 0).astype(np.int16)

    def params(self) -> dict[str, Any]:
        """Return the runs' settings, with the sizes in which they differ strung together."""
        settings = dict(self.settings[0])
        for name, first in settings.items():
            values = [each[name] for each in self.settings]
            if isinstance(first, int | np.integer | np.ndarray) and not all(np.array_equal(first, v) for v in values):
                settings[name] = np.hstack(values)
        return settings

    def convergence(self) -> dict[str, Array]:
        """Return the stability and its course, as they are stored."""
        if not (n_patches := sorted(set().union(*self.courses))):
            return {}
        course = np.array([[each.get(n, np.nan) for each in self.courses] for n in n_patches])
        return {"n_patches": np.array(n_patches), "course": course, "stability": self.stability}


def explain_selection(selection: Selection, in_play: Array, explain: Callable[[Array], Explanation]) -> Outcome:
    """Run once on all clusters or, with references, once for each cluster, so that other `groups` cannot change it."""
    if selection.references is None:
        return Outcome.of(explain(in_play), selection.reported)
    contrasts = [Contrast(k, selection.references[k], in_play) for k in selection.reported]
    runs = [Outcome.of(explain(each.labels), np.array([each.target])) for each in contrasts]
    overall, rounds_left, last_score = overall_scores(runs, best=True)
    return Outcome(
        np.concatenate([*(run.scores[:, :, :OVERALL] for run in runs), overall[:, :, None]], axis=2),
        np.hstack([run.difference for run in runs]),
        rounds_left,
        last_score,
        [run.settings[0] for run in runs],
        [run.courses[0] for run in runs],
        np.concatenate([run.stability for run in runs]),
    )


def overall_scores(runs: list[Outcome], *, best: bool) -> tuple[Array, Array, Array]:
    """Give each gene the overall scores, rounds left and last score of the run in which it did best, or worst."""
    left, last = np.array([run.rounds_left for run in runs]), np.array([run.last_score for run in runs])
    chosen = np.lexsort([-np.nan_to_num(last, nan=-np.inf), left], axis=0)[0 if best else -1], np.arange(last.shape[1])
    return np.array([run.scores[:, :, OVERALL].T for run in runs])[chosen].T, left[chosen], last[chosen]
