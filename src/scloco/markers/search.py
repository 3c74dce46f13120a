"""Scoring and testing the genes of some contrasts."""

from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from scloco._execution import Executor
from scloco._typing import Array, GeneTest
from scloco.audit.evidence import Evidence
from scloco.core.estimators.base import BaseLOCO
from scloco.core.explanation import Explanation
from scloco.data.sample import MAX_CELLS, Sample, Source
from scloco.data.scale import Scale
from scloco.data.summary import Summary
from scloco.markers.batches import WithinBatches, compare_within_batches, side_sizes
from scloco.markers.contrasts import Contrast, as_hypotheses
from scloco.markers.findings import ContrastScores, Findings, OverallScores
from scloco.markers.shortlist import can_shortlist, explain_shortlist
from scloco.markers.significance import contrast_pvalues
from scloco.tree import in_deviations


@dataclass(frozen=True)
class MarkerSearch:
    """A labelled matrix, and the means to find markers in it."""

    source: Source
    labels: Array  #: each input cell's cluster; -1 for none
    summary: Summary  #: of all labelled cells
    scale: Scale
    sample: Sample  #: of all clusters. The tests use this one, whatever the estimator draws.
    evidence: Future[Evidence]  #: the audit of `sample`, which may still be running
    estimator: BaseLOCO
    test: GeneTest
    executor: Executor
    finished_run: Explanation | None = None  #: on all clusters, if finding them took one

    def find(self, contrasts: Sequence[Contrast]) -> Findings:
        """Score and test every gene in some contrasts, which must have the same cells in play.

        Contrasts between the same classes share a run of the estimator, as each cluster's with the rest do. No
        contrast's scores depend on which others are asked for.
        """
        if any(contrast.cells is not contrasts[0].cells for contrast in contrasts):
            raise ValueError("Contrasts that are searched together must share their cells.")
        in_play = contrasts[0].in_play(self.labels)
        sample = self.sample if contrasts[0].cells is None else self.source.draw(in_play, MAX_CELLS, self.executor)
        matched = np.full(len(contrasts), False)
        within_batches: Sequence[WithinBatches | None] = [None] * len(contrasts)
        if self.source.batches is None:
            differences = self._differences(contrasts, sample)
        else:
            sizes = side_sizes(self.source.batches, in_play, contrasts, len(self.summary.sizes))
            matched = sizes.can_match
            within_batches = compare_within_batches(self.source, in_play, contrasts, sizes, self.executor)
            differences = [each.difference for each in within_batches]

        scored: dict[int, ContrastScores] = {}
        overall = []
        settings = []
        for positions in self._sharing_a_run(contrasts):
            run = self._explain(contrasts[positions[0]], differences[positions[0]], sample)
            for position in positions:
                scored[position] = ContrastScores.of(run, contrasts[position].targets[0], differences[position])
            overall.append(OverallScores.of(run))
            settings.append(run.settings)
            del run  # its tables would be held while the next are made

        self.executor.stage("testing genes", until=95)
        is_up = np.column_stack([difference > 0 for difference in differences])
        hypotheses = replace(as_hypotheses(contrasts, sample.clusters), within_batches=matched)
        evidence = self.evidence.result()
        pvalues = contrast_pvalues(hypotheses, is_up, sample, self.scale, evidence, self.test, self.executor)
        by_contrast = []
        for position, (pvalue, in_batches) in enumerate(zip(pvalues.T, within_batches, strict=True)):
            if self.test == "donors" and in_batches is not None:
                # Clusters that were cut from noise are cut alike in every donor, so the test of cells must pass too.
                np.maximum(pvalue, in_batches.pvalues(), out=pvalue)
            by_contrast.append(replace(scored[position], pvalue=pvalue, within_batches=in_batches))
        return Findings(
            by_contrast=by_contrast,
            overall=reduce(OverallScores.best_with, overall),
            spread=self.sample.spread,
            settings=settings,
        )

    def _sharing_a_run(self, contrasts: Sequence[Contrast]) -> list[list[int]]:
        """Group the contrasts' positions by the classes that an estimator would see."""
        by_classes = defaultdict(list)
        for position, contrast in enumerate(contrasts):
            classes = contrast.classes(len(self.summary.sizes))
            by_classes[classes.tobytes()].append(position)
        return list(by_classes.values())

    def _explain(self, contrast: Contrast, difference: Array, sample: Sample) -> Explanation:
        """Run the estimator on a contrast's classes. `sample` is that of the cells in play."""
        classes = np.append(contrast.classes(len(self.summary.sizes)), -1)  # the last serves the label -1
        in_play = contrast.in_play(self.labels)
        labels = classes[in_play]
        covers_sample = np.array_equal(labels, in_play)
        if covers_sample and contrast.cells is None and self.finished_run is not None:
            return self.finished_run

        self.executor.stage("scoring genes", until=80)
        if covers_sample and self.estimator.sample_size == MAX_CELLS:
            return self.estimator.explain(self.source, labels, self.executor, sample)
        if can_shortlist(self.estimator):
            is_compared = classes[sample.clusters] >= 0
            effect = in_deviations(difference, sample.variances[:, is_compared].mean(axis=1))
            return explain_shortlist(self.estimator, self.source, sample, labels[sample.cells], effect, self.executor)

        source = self.source
        if source.batches is not None and not covers_sample:
            # Where the two sides share no batch, only the other clusters can show the batches' effects.
            source = replace(source, batches=replace(source.batches, effects=sample.columns.offsets))
        return self.estimator.explain(source, labels, self.executor)

    def _differences(self, contrasts: Sequence[Contrast], sample: Sample) -> list[Array]:
        """Return each contrast's mean in its targets, less that in its reference."""
        if sample is self.sample:
            return [self.summary.difference(contrast.targets, contrast.reference) for contrast in contrasts]
        # Only the sample is limited to the cells in play.
        sides = as_hypotheses(contrasts, sample.clusters)
        weights = _shares(sides.targets, sample.sizes) - _shares(sides.references, sample.sizes)
        return list((sample.means @ weights.T.astype(np.float32)).T)


def _shares(members: Array, sizes: Array) -> Array:
    """Turn contrasts x clusters of booleans into each cluster's share of that side's cells."""
    cells = members * sizes
    return cells / cells.sum(axis=1, keepdims=True)
