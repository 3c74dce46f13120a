"""What is kept of an estimator's runs: the genes' scores, and not the samples behind them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from scloco._base.types import Array
from scloco.core.explanation import Explanation, rank_features
from scloco.core.scoring.scores import OVERALL
from scloco.markers.batches import WithinBatches
from scloco.markers.significance import Significance


@dataclass(frozen=True)
class ContrastScores:
    """The evidence for each gene in one contrast. Genes that were dropped before the last round have no importance."""

    importance: Array
    se: Array
    patch_se: Array  #: the part of `se` that comes from the patches
    difference: Array  #: the targets' mean less the reference's; its sign is the gene's direction
    stability: float  #: the share of the top genes that another seed would give again
    course: dict[int, float]  #: the stability from the patches alone, by the patches spent
    within_batches: WithinBatches | None = None
    significance: Significance | None = None  #: None for a baseline, like the next
    test: str | None = None
    shares_batches: bool = False  #: whether the two sides were compared within batches, or else pooled

    @property
    def patch_stability(self) -> float:
        """Where the course ends; NaN without patches."""
        return self.course[max(self.course)] if self.course else np.nan

    @classmethod
    def unscored(cls, difference: Array, within_batches: WithinBatches | None = None) -> "ContrastScores":
        """Start from the differences alone."""
        unknown = np.broadcast_to(np.float32(np.nan), difference.shape)
        return cls(unknown, unknown, unknown, difference, np.nan, {}, within_batches)

    def scored_by(self, run: Explanation, target: int) -> "ContrastScores":
        """Copy one class's part out of a run."""
        column = list(run.sample.clusters).index(target)
        patch_se = run.scores.patch_se[:, column].astype(np.float32)
        return replace(
            self,
            importance=run.scores.value[:, column].astype(np.float32),
            se=np.hypot(patch_se, run.scores.cell_se[:, column], dtype=np.float32),
            patch_se=patch_se,
            stability=float(run.stability[column]),
            course={int(n): float(row[column]) for n, row in zip(run.checkpoints, run.convergence, strict=True)},
        )


@dataclass(frozen=True)
class OverallScores:
    """Each gene's score over all the clusters of a run."""

    importance: Array
    se: Array
    rounds_left: Array  #: how many rounds before the last it was dropped; infinite for constant genes
    last_score: Array  #: its importance in the last round that it took part in

    @classmethod
    def of(cls, run: Explanation) -> "OverallScores":
        """Copy them out of a run."""
        return cls(
            importance=run.scores.value[:, OVERALL].astype(float),
            se=np.hypot(run.scores.patch_se[:, OVERALL], run.scores.cell_se[:, OVERALL]).astype(float),
            rounds_left=np.where(run.rounds > 0, run.rounds.max() - run.rounds, np.inf),
            last_score=run.last_score,
        )

    @property
    def varying(self) -> Array:
        """A mask of the genes that are not constant."""
        return np.isfinite(self.rounds_left)

    def best_with(self, other: "OverallScores") -> "OverallScores":
        """Give each gene the scores of the run in which it did better."""
        return self._replaced_by(other, where=other._beats(self))

    def worst_with(self, other: "OverallScores") -> "OverallScores":
        """Give each gene the scores of the run in which it did worse."""
        return self._replaced_by(other, where=~other._beats(self))

    def _beats(self, other: "OverallScores") -> Array:
        """Mark the genes that lasted more rounds here, or as many with a higher score."""
        scored_higher = np.nan_to_num(self.last_score, nan=-np.inf) > np.nan_to_num(other.last_score, nan=-np.inf)
        return np.where(self.rounds_left == other.rounds_left, scored_higher, self.rounds_left < other.rounds_left)

    def _replaced_by(self, other: "OverallScores", where: Array) -> "OverallScores":
        return OverallScores(
            importance=np.where(where, other.importance, self.importance),
            se=np.where(where, other.se, self.se),
            rounds_left=np.where(where, other.rounds_left, self.rounds_left),
            last_score=np.where(where, other.last_score, self.last_score),
        )


@dataclass(frozen=True)
class Findings:
    """The scores of some contrasts."""

    by_contrast: list[ContrastScores]
    overall: OverallScores
    spread: Array  #: each gene's standard deviation over all cells
    varying: Array  #: whether it differs between any cells. One condition of several may lack it.
    settings: list[dict[str, Any]]  #: of each run

    def importances(self) -> Array:
        """Return genes x contrasts."""
        return np.column_stack([scores.importance for scores in self.by_contrast])

    def by_gene(self) -> dict[str, Array]:
        """Return each gene's overall scores, and where it has its highest importance by being higher or lower."""
        n_genes = len(self.spread)
        position = np.full(n_genes, -1)
        highest = np.full(n_genes, -np.inf)
        direction = np.zeros(n_genes, np.int8)
        for number, scores in enumerate(self.by_contrast):
            is_higher = (scores.importance > highest) & (scores.difference != 0) & self.overall.varying
            position[is_higher] = number
            highest[is_higher] = scores.importance[is_higher]
            direction[is_higher] = np.sign(scores.difference[is_higher])

        n_rounds = max(len(settings.get("round_genes", [None])) for settings in self.settings)
        last_round = np.maximum(n_rounds - self.overall.rounds_left, 0).astype(np.int16)
        return {
            "importance": self.overall.importance,
            "se": self.overall.se,
            "rank": rank_features(last_round, self.overall.last_score).astype(float),
            "round": last_round,
            "group": position,
            "group_importance": np.where(position >= 0, highest, np.nan),
            "group_direction": direction,
        }

    def joined_settings(self) -> dict[str, Any]:
        """Return the runs' settings, with the sizes in which they differ strung together."""
        joined = dict(self.settings[0])
        for name, first in joined.items():
            values = [settings[name] for settings in self.settings]
            is_size = isinstance(first, int | np.integer | np.ndarray)
            if is_size and not all(np.array_equal(first, value) for value in values):
                joined[name] = np.hstack(values)
        return joined
