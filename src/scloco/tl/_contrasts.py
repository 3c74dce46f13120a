"""Running an estimator for each comparison that was asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from scloco._typing import Array
from scloco.core.explanation import Explanation
from scloco.core.scoring.scores import OVERALL, Scores
from scloco.tl._grouping import Selection
from scloco.tl._tables import Ranking


@dataclass(frozen=True)
class Contrast:
    """A target cluster, the clusters that it is told from, and the cells in play."""

    target: int
    reference: Array
    cells: Array | None = None  #: a mask; None is all cells of those clusters

    def labels(self, labels: Array) -> Array:
        """Leave out the labels of cells that are not in play."""
        in_play = np.isin(labels, [self.target, *self.reference])
        return np.where(in_play if self.cells is None else in_play & self.cells, labels, -1)


@dataclass(frozen=True)
class Outcome:
    """What is kept of a run for one target: vectors over the genes, and not the run's sample."""

    scores: Scores  #: two columns: the target's, and the overall one
    difference: Array
    rounds: Array
    last_score: Array
    settings: dict[str, Any]
    checkpoints: Array
    course: Array
    stability: float

    @classmethod
    def of(cls, run: Explanation, target: int) -> "Outcome":
        """Copy out the target's part."""
        column = list(run.sample.clusters).index(target)
        tables = (run.scores.value, run.scores.patch_se, run.scores.cell_se)
        scores = Scores(*(table[:, [column, OVERALL]] for table in tables))
        course = run.convergence[:, column] if len(run.checkpoints) else np.zeros(0)
        difference = run.sample.difference[:, column].copy()
        return cls(
            scores, difference, run.rounds, run.last_score, run.settings, run.checkpoints, course, run.stability[column]
        )


def explain_each(selection: Selection, explain: Callable[[Array], Explanation]) -> list[Outcome]:
    """Give each reported cluster a run on itself and its reference, so that other `groups` cannot change it."""
    contrasts = [Contrast(k, selection.against(k)) for k in selection.reported]
    return [Outcome.of(explain(each.labels(selection.grouping.labels)), each.target) for each in contrasts]


def settings_of(runs: list[Outcome]) -> dict[str, Any]:
    """Return the runs' settings, with the sizes in which they differ strung together."""
    settings = dict(runs[0].settings)
    for name, first in settings.items():
        values = [run.settings[name] for run in runs]
        if isinstance(first, int | np.integer | np.ndarray) and not all(np.array_equal(first, v) for v in values):
            settings[name] = np.hstack(values)
    return settings


def combine(runs: list[Outcome]) -> tuple[Ranking, dict[str, Array]]:
    """Collect each cluster's column and convergence. Over several runs, a gene's global score is its best."""
    last_score = np.array([run.last_score for run in runs])
    remaining = np.array([np.where(run.rounds > 0, run.rounds.max() - run.rounds, np.inf) for run in runs])
    best = (np.lexsort([-np.nan_to_num(last_score, nan=-np.inf), remaining], axis=0)[0], np.arange(last_score.shape[1]))

    def collect(table: Callable[[Scores], Array]) -> Array:
        overall = np.array([table(run.scores)[:, OVERALL] for run in runs])[best]
        return np.column_stack([*(table(run.scores)[:, 0] for run in runs), overall])

    scores = Scores(collect(lambda s: s.value), collect(lambda s: s.patch_se), collect(lambda s: s.cell_se))
    rounds = np.maximum(max(run.rounds.max() for run in runs) - remaining[best], 0).astype(int)
    difference = np.column_stack([run.difference for run in runs])
    ranking = Ranking(scores, rounds, last_score[best], difference)

    n_patches = np.unique(np.concatenate([run.checkpoints for run in runs]))
    if len(n_patches) == 0:
        return ranking, {}
    course = np.full((len(n_patches), len(runs)), np.nan)
    for position, run in enumerate(runs):
        course[np.searchsorted(n_patches, run.checkpoints), position] = run.course
    stability = np.array([run.stability for run in runs])
    return ranking, {"n_patches": n_patches, "course": course, "stability": stability}
