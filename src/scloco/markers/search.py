"""Scoring and testing the genes of some contrasts."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from scloco._base.effect import effect_unit
from scloco._base.execution import Executor
from scloco._base.reasons import WhyNot
from scloco._base.types import Array, GeneTest
from scloco.audit.evidence import Annotations, Evidence, run_audit
from scloco.core.estimators.base import BaseLOCO
from scloco.core.explanation import Explanation
from scloco.data.batches import SideSizes
from scloco.data.sample import MAX_CELLS, Sample
from scloco.data.survey import Survey
from scloco.markers.batches import are_replicated, compare_within_batches, side_sizes
from scloco.markers.contrasts import Contrast, as_hypotheses
from scloco.markers.findings import ContrastScores, Findings, OverallScores
from scloco.markers.shortlist import can_shortlist, explain_shortlist
from scloco.markers.significance import Significance, significance_of


@dataclass(frozen=True)
class MarkerSearch:
    """A labelled matrix, and the means to find markers in it."""

    survey: Survey
    sample: Sample  #: of all clusters. The tests use this one, whatever the estimator draws.
    evidence: Callable[[], Evidence]  #: gives the audit, which may still be running
    estimator: BaseLOCO
    executor: Executor
    test: GeneTest = "auto"
    finished_run: Explanation | None = None  #: on all clusters, if finding them took one

    @classmethod
    def start(
        cls,
        survey: Survey,
        annotations: Annotations,
        estimator: BaseLOCO,
        executor: Executor,
        test: GeneTest,
        finished_run: Explanation | None,
    ) -> "MarkerSearch":
        """Draw the working sample, and start its audit. That is mostly Python, so it runs beside the patches."""
        if finished_run and not np.array_equal(finished_run.labels, survey.labels):
            finished_run = None  # it saw cells twice
        drew_the_sample = estimator.preset == "markers" and estimator.sample_size == MAX_CELLS
        sample = finished_run.sample if finished_run and drew_the_sample else survey.working_sample(executor)
        evidence = executor.meanwhile(partial(run_audit, survey, survey.labels, annotations, sample=sample))
        return cls(survey, sample, evidence.result, estimator, executor, test, finished_run)

    def find(self, contrasts: Sequence[Contrast], only_tested: Sequence[Contrast] = ()) -> Findings:
        """Score and test every gene in some contrasts, which must have the same cells in play.

        Contrasts between the same classes share a run of the estimator, as each cluster's with the rest do. No
        contrast's scores depend on which others are asked for. Those `only_tested` come last, without importances.
        """
        all_contrasts = [*contrasts, *only_tested]
        sample = self._sample_of(all_contrasts)
        scores = self._compare(all_contrasts, sample)
        overall = None
        settings = []
        self.executor.stage("scoring genes", until=80)
        for positions in self._sharing_a_run(contrasts):
            run = self._explain(contrasts[positions[0]], scores[positions[0]].difference, sample)
            for position in positions:
                scores[position] = scores[position].scored_by(run, contrasts[position].targets[0])
            overall = OverallScores.of(run) if overall is None else overall.best_with(OverallScores.of(run))
            settings.append(run.settings)
            del run  # its tables would be held while the next are made
        assert overall is not None
        by_contrast = self._tested(all_contrasts, scores, sample)
        return Findings(by_contrast, overall, self.sample.spread, overall.varying, settings)

    def measure(self, contrasts: Sequence[Contrast]) -> list[ContrastScores]:
        """Like `find`, but without importances."""
        sample = self._sample_of(contrasts)
        return self._tested(contrasts, self._compare(contrasts, sample), sample)

    def _sample_of(self, contrasts: Sequence[Contrast]) -> Sample:
        if any(contrast.cells is not contrasts[0].cells for contrast in contrasts):
            raise ValueError("Contrasts that are searched together must share their cells.")
        if contrasts[0].cells is None:
            return self.sample
        return self.survey.source.draw(contrasts[0].in_play(self.survey.labels), MAX_CELLS, self.executor)

    def _side_sizes(self, contrasts: Sequence[Contrast]) -> SideSizes | None:
        if self.survey.source.batches is None:
            return None
        return side_sizes(
            self.survey.source.batches,
            contrasts[0].in_play(self.survey.labels),
            contrasts,
            len(self.survey.summary.sizes),
        )

    def _compare(self, contrasts: Sequence[Contrast], sample: Sample) -> list[ContrastScores]:
        """Take each contrast's differences, within batches if there are any."""
        sizes = self._side_sizes(contrasts)
        if sizes is None:
            return [ContrastScores.unscored(difference) for difference in self._differences(contrasts, sample)]
        in_play = contrasts[0].in_play(self.survey.labels)
        within_batches = compare_within_batches(self.survey.source, in_play, contrasts, sizes, self.executor)
        return [ContrastScores.unscored(each.difference, each) for each in within_batches]

    def _tested(
        self, contrasts: Sequence[Contrast], scores: list[ContrastScores], sample: Sample
    ) -> list[ContrastScores]:
        """Add the p-values."""
        self.executor.stage("testing genes", until=95)
        is_up = np.column_stack([each.difference > 0 for each in scores])
        sizes = self._side_sizes(contrasts)
        hypotheses = as_hypotheses(contrasts, sample.clusters)
        if sizes is not None:
            hypotheses = replace(hypotheses, within_batches=sizes.can_match)
        scale = self.survey.scale
        log_base = scale.log_base if scale.is_log_normalised else None
        found = significance_of(hypotheses, is_up, sample, log_base, self.evidence(), self.test, self.executor)

        tests = np.full(len(contrasts), "cluster" if self.test == "auto" else self.test, object)
        if sizes is not None and self.test == "auto":
            tests[are_replicated(sizes)] = "donors"
        if sizes is not None and self.test == "donors":
            for position in np.flatnonzero(~are_replicated(sizes)):
                found[position] = Significance.of_none(len(is_up), WhyNot.UNTESTED)
        shares_batches = np.zeros(len(contrasts), bool) if sizes is None else sizes.can_match
        return [
            replace(each, significance=own, test=test, shares_batches=bool(shares))
            for each, own, test, shares in zip(scores, found, tests, shares_batches, strict=True)
        ]

    def _sharing_a_run(self, contrasts: Sequence[Contrast]) -> list[list[int]]:
        """Group the contrasts' positions by the classes that an estimator would see."""
        by_classes = defaultdict(list)
        for position, contrast in enumerate(contrasts):
            classes = contrast.classes(len(self.survey.summary.sizes))
            by_classes[classes.tobytes()].append(position)
        return list(by_classes.values())

    def _explain(self, contrast: Contrast, difference: Array, sample: Sample) -> Explanation:
        """Run the estimator on a contrast's classes. `sample` is that of the cells in play."""
        classes = np.append(contrast.classes(len(self.survey.summary.sizes)), -1)  # the last serves the label -1
        in_play = contrast.in_play(self.survey.labels)
        labels = classes[in_play]
        covers_sample = np.array_equal(labels, in_play)
        if covers_sample and contrast.cells is None and self.finished_run is not None:
            return self.finished_run

        if covers_sample and self.estimator.sample_size == MAX_CELLS:
            return self.estimator.explain(self.survey.source, labels, self.executor, sample)
        if can_shortlist(self.estimator):
            is_compared = classes[sample.clusters] >= 0
            effect = difference / effect_unit(np.sqrt(sample.variances[:, is_compared].mean(axis=1)))
            return explain_shortlist(
                self.estimator, self.survey.source, sample, labels[sample.cells], effect, self.executor
            )

        source = self.survey.source
        if source.batches is not None and not covers_sample:
            # Where the two sides share no batch, only the other clusters can show the batches' effects.
            source = replace(source, batches=replace(source.batches, effects=sample.columns.offsets))
        return self.estimator.explain(source, labels, self.executor)

    def _differences(self, contrasts: Sequence[Contrast], sample: Sample) -> list[Array]:
        """Return each contrast's mean in its targets, less that in its reference."""
        if sample is self.sample:
            return [self.survey.summary.difference(contrast.targets, contrast.reference) for contrast in contrasts]
        # Only the sample is limited to the cells in play.
        sides = as_hypotheses(contrasts, sample.clusters)
        weights = _shares(sides.targets, sample.sizes) - _shares(sides.references, sample.sizes)
        return list((sample.means @ weights.T.astype(np.float32)).T)


def _shares(members: Array, sizes: Array) -> Array:
    """Turn contrasts x clusters of booleans into each cluster's share of that side's cells."""
    cells = members * sizes
    return cells / cells.sum(axis=1, keepdims=True)
