"""Cluster LOCO on a shortlist of genes, for contrasts between a few of many clusters.

Loading cells and screening every gene with patches costs as much for two clusters as for all. So such contrasts share
the working sample, and its means take the place of the screening rounds.
"""

from dataclasses import replace

import numpy as np
from sklearn.base import clone

from scloco._base.execution import Executor
from scloco._base.types import Array
from scloco.core.estimators.base import BaseLOCO
from scloco.core.estimators.rampart import RampartLOCO
from scloco.core.explanation import Explanation, spread_scores
from scloco.data.sample import MAX_CELLS, Sample, Source

#: Unless the user sets them, the patches draw each gene of a shortlist about as often as a full run does a finalist.
PATCHES_PER_GENE = 20
_LEAST_PATCHES = 2_000


def can_shortlist(estimator: BaseLOCO) -> bool:
    """Whether an estimator screens genes, and with learners that see no more in a gene than a shift of its mean."""
    if not isinstance(estimator, RampartLOCO) or estimator.preset != "markers":
        return False
    has_default_learners = estimator.clusterer is None and estimator.classifier is None
    return has_default_learners and estimator.patch_features is None and estimator.sample_size == MAX_CELLS


def explain_shortlist(
    estimator: BaseLOCO, source: Source, sample: Sample, classes: Array, effect: Array, executor: Executor
) -> Explanation:
    """Score the genes of the highest and the lowest `effect`. `classes` labels the sample's cells; -1 is left out."""
    assert isinstance(estimator, RampartLOCO)
    by_effect = sample.varying[np.argsort(effect[sample.varying], kind="stable")]
    genes = np.union1d(by_effect[: estimator.n_top], by_effect[-estimator.n_top :])
    n_patches = estimator.n_patches or max(PATCHES_PER_GENE * len(genes), _LEAST_PATCHES)
    one_round = clone(estimator).set_params(n_top=len(genes), n_patches=n_patches)

    part = sample.part(genes, classes)
    run = one_round.explain(replace(source, features=source.features[genes]), classes, executor, part)

    rounds = np.zeros(len(effect), int)
    rounds[sample.varying] = 1
    rounds[genes] = 2
    last_score = np.abs(effect).astype(float)
    last_score[genes] = run.last_score
    settings = run.settings | {
        "n_top": estimator.n_top,
        "round_genes": np.array([len(sample.varying), len(genes)]),
        "round_patches": np.array([0, n_patches]),
    }
    scores = spread_scores(run.scores, genes, sample)
    return replace(run, scores=scores, rounds=rounds, last_score=last_score, settings=settings, ensemble=None)
