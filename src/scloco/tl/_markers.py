"""The computing in `cluster_loco`: labels, importances, the audit and the p-values, in the order that they need."""

from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from scloco._execution import Executor
from scloco._store import Audited, Result
from scloco._typing import Array, GeneTest
from scloco.core.estimators.base import BaseLOCO
from scloco.core.explanation import Explanation, warn_about_scores, warn_about_small
from scloco.data.sample import MAX_CELLS, Sample, Source
from scloco.data.summary import Summary
from scloco.tl._conserved import Conservation
from scloco.tl._contrasts import Outcome, explain_selection
from scloco.tl._evidence import AuditOptions, Evidence, view_of
from scloco.tl._grouping import Grouping, Selection, warn_about_confounding
from scloco.tl._methods import storable
from scloco.tl._request import Job
from scloco.tl._tables import mean_differences, tabulate


@dataclass(frozen=True)
class _Findings:
    """What outlives the working sample, which is freed before the far larger tables of ranks are made."""

    selection: Selection  #: with its rivals resolved
    outcome: Outcome
    pvalues: Array
    spread: Array
    audit: Audited
    conservation: Conservation | None
    confidence: Array | None


@dataclass(frozen=True)
class MarkerSearch:
    """One call's settings."""

    job: Job
    estimator: BaseLOCO
    options: AuditOptions
    test: GeneTest
    conditions: Grouping | None
    confidence: bool

    def explain(self, labels: Array | None, sample: Sample | None = None, drawn: Sample | None = None) -> Explanation:
        """Run the estimator on some labels. `sample` is that of all clusters, whose batch effects then hold."""
        request, batches = self.job.request, self.job.request.batches
        if batches is not None and sample is not None:
            # Clusters outside a contrast may be the only ones that show the effects of its batches.
            batches = replace(batches, effects=sample.columns.offsets)
        X, features = request.expression.X, request.expression.features
        self.job.executor.stage("scoring genes", until=80)
        return self.estimator.explain(Source(X, features, batches, request.seed), labels, self.job.executor, drawn)

    def run(self, selection: Selection, done: Explanation | None, params: dict[str, Any]) -> Result:
        """Find the markers. `done` is the run on all clusters, if finding them took one already."""
        job = self.job
        summary = job.summary if done is None else job.summarise(selection.grouping.labels)
        found = self._measure(selection, summary, done)
        selection, outcome = found.selection, found.outcome
        job.executor.stage("ranking genes", until=99)
        result, leading = tabulate(
            job, selection, summary, outcome, found.spread, found.pvalues, storable(outcome.params()) | params
        )
        return replace(
            result,
            convergence=outcome.convergence(),
            audit=found.audit,
            conservation={} if found.conservation is None else found.conservation.table(job, leading),
            found=done is not None,
            confidence=found.confidence,
        )

    def _audit(self, grouping: Grouping, sample: Sample, executor: Executor) -> Evidence:
        job = replace(self.job, executor=executor)
        return Evidence.gather(job, grouping, sample, view_of(sample, executor), self.options)

    def _score_while_auditing(self, selection: Selection, done: Explanation | None) -> tuple[Outcome, Sample, Evidence]:
        job, labels = self.job, selection.grouping.labels
        shared = self.estimator.preset == "markers" and self.estimator.max_cells in (None, MAX_CELLS)
        sample = done.sample if done and shared else job.sample(labels)
        drawn = sample if shared else None
        auditing = job.executor.meanwhile(partial(self._audit, selection.grouping, sample))
        outcome = Outcome.of(done or self.explain(labels, drawn=drawn), selection.reported)
        job.executor.stage("auditing clusters", until=95)
        return outcome, sample, auditing.result()

    def _measure(self, selection: Selection, summary: Summary, done: Explanation | None) -> _Findings:
        job, grouping = self.job, selection.grouping
        warn_about_small(grouping.labels, grouping.names)
        if selection.references is None and not selection.wants_rivals and self.conditions is None:
            outcome, sample, evidence = self._score_while_auditing(selection, done)
        else:
            outcome, sample = None, job.sample(grouping.labels)
            job.executor.stage("auditing clusters", until=35)
            evidence = self._audit(grouping, sample, job.executor)
        if selection.wants_rivals:
            rivals = evidence.link("confused_with")
            selection = replace(selection, references={k: rivals[[k]] for k in selection.reported})
        if job.request.batches is not None:
            warn_about_confounding(selection, job.request.batches)

        def score(part: Selection, in_play: Array) -> Outcome:
            return explain_selection(part, in_play, lambda labels: self.explain(labels, sample))

        def score_and_test(part: Selection, in_play: Array) -> tuple[Outcome, Array]:
            tested = job.sample(in_play)
            found = replace(score(part, in_play), difference=_sample_differences(part, tested))
            return found, evidence.pvalues(job, part, tested, found.difference > 0, self.test)

        conservation = None if self.conditions is None else Conservation.plan(selection, self.conditions)
        if conservation is not None:
            outcome, pvalues = conservation.least(score_and_test)
        else:
            outcome = outcome or score(selection, grouping.labels)
            # The working sample's means are only needed where they are corrected.
            plain = job.request.batches is None
            difference = mean_differences(selection, summary) if plain else _sample_differences(selection, sample)
            outcome = replace(outcome, difference=difference)
            pvalues = evidence.pvalues(job, selection, sample, outcome.difference > 0, self.test)

        # No budget settles a list of noise, and the audit says so itself.
        stability = np.where(np.isin(selection.reported, evidence.noise), np.nan, outcome.stability)
        warn_about_scores(outcome.scores[0], stability, selection.names)
        evidence.log()
        confidence = evidence.confidence(job, self.options) if self.confidence else None
        return _Findings(selection, outcome, pvalues, sample.spread, evidence.stored(), conservation, confidence)


def _sample_differences(selection: Selection, sample: Sample) -> Array:
    """Like `mean_differences`, from the sample that is tested. An estimator's own sample must not steer the tests."""
    targets = selection.reported[:, None] == sample.clusters
    references = selection.against()[:, sample.clusters] * sample.sizes
    weights = targets - references / references.sum(axis=1, keepdims=True)
    return sample.means @ weights.T.astype(np.float32)
