"""Running an estimator for each comparison that was asked for."""

from collections.abc import Callable
from typing import Any

import numpy as np

from scloco._typing import Array
from scloco.core.explanation import Explanation
from scloco.core.scores import OVERALL, Scores
from scloco.tl._grouping import Selection
from scloco.tl._tables import Ranking


def explain_contrasts(
    selection: Selection, explain: Callable[[Array], Explanation], done: Explanation | None
) -> list[Explanation]:
    """Return the run behind each reported cluster: one for all or, with a reference, one each.

    A run with a reference sees that cluster and the reference only, so the other `groups` cannot change it.
    `done` is the run on all clusters, if finding them took one already.
    """
    labels = selection.grouping.labels
    if selection.reference is None:
        return [done or explain(labels)] * len(selection.reported)
    return [explain(np.where(np.isin(labels, [k, *selection.reference]), labels, -1)) for k in selection.reported]


def settings_of(runs: list[Explanation]) -> dict[str, Any]:
    """Return the runs' settings, with the sizes in which they differ strung together."""
    settings = dict(runs[0].settings)
    for name, first in settings.items():
        values = [run.settings[name] for run in runs]
        if isinstance(first, int | np.integer | np.ndarray) and not all(np.array_equal(first, v) for v in values):
            settings[name] = np.hstack(values)
    return settings


def combine(selection: Selection, runs: list[Explanation]) -> tuple[Ranking, dict[str, Array]]:
    """Collect each cluster's column and convergence. Over several runs, a gene's global score is its best."""
    columns = [(run, list(run.sample.clusters).index(k)) for run, k in zip(runs, selection.reported, strict=True)]
    last_score = np.array([run.last_score for run in runs])
    remaining = np.array([np.where(run.rounds > 0, run.rounds.max() - run.rounds, np.inf) for run in runs])
    best = (np.lexsort([-np.nan_to_num(last_score, nan=-np.inf), remaining], axis=0)[0], np.arange(last_score.shape[1]))

    def collect(table: Callable[[Scores], Array]) -> Array:
        overall = np.array([table(run.scores)[:, OVERALL] for run in runs])[best]
        return np.column_stack([*(table(run.scores)[:, column] for run, column in columns), overall])

    scores = Scores(collect(lambda s: s.value), collect(lambda s: s.patch_se), collect(lambda s: s.cell_se))
    rounds = np.maximum(max(run.rounds.max() for run in runs) - remaining[best], 0).astype(int)
    difference = np.column_stack([run.sample.difference[:, column] for run, column in columns])
    ranking = Ranking(scores, rounds, last_score[best], difference)

    n_patches = np.unique(np.concatenate([run.checkpoints for run in runs]))
    if len(n_patches) == 0:
        return ranking, {}
    course = np.full((len(n_patches), len(runs)), np.nan)
    for position, (run, column) in enumerate(columns):
        course[np.searchsorted(n_patches, run.checkpoints), position] = run.convergence[:, column]
    stability = np.array([run.stability[column] for run, column in columns])
    return ranking, {"n_patches": n_patches, "course": course, "stability": stability}
