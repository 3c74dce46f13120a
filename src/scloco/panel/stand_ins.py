"""Which clusters each gene of a panel tells apart, and which other genes could take its place."""

import numpy as np
from scipy.special import ndtr

from scloco._base.types import Array
from scloco.data.sample import Sample

N_STAND_INS = 2
#: A stand-in's correlation with its gene is at least this.
MIN_CORRELATION = 0.4
#: In the cluster that the gene serves, a stand-in has more than this share of its relative contrast.
MIN_CONTRAST_SHARE = 0.5
# Both sides of a split gain from a gene, but a probe is read as marking the side that has it.
_CREDIT_FOR_HIGHER = 3
_TINY = 1e-20


def served_clusters(sample: Sample, genes: Array, gains: Array) -> tuple[Array, Array]:
    """Return the cluster that gains most from each gene, and whether the gene is higher there than on average."""
    is_higher = _contrasts(sample.means[genes]) > 0
    credit = gains * np.where(is_higher, _CREDIT_FOR_HIGHER, 1)
    served = credit.argmax(axis=1)
    return served, is_higher[np.arange(len(genes)), served]


def opposed_clusters(sample: Sample, genes: Array, served: Array, is_higher: Array, positions: Array) -> Array:
    """Return the cluster that each gene does most to tell its own from, beyond the genes before it; -1 for none.

    `positions` is genes x clusters, on axes that are independent and of unit variance.
    """
    opposed = np.full(len(genes), -1)
    for row, (gene, cluster) in enumerate(zip(genes, served, strict=True)):
        squares = np.square(positions[: row + 1] - positions[: row + 1, [cluster]], dtype=float)
        mistaken_before = ndtr(-np.sqrt(squares[:-1].sum(axis=0)) / 2)
        mistaken_after = ndtr(-np.sqrt(squares.sum(axis=0)) / 2)
        difference = sample.means[gene, cluster] - sample.means[gene]
        on_other_side = np.flatnonzero(difference > 0 if is_higher[row] else difference < 0)
        if len(on_other_side):
            opposed[row] = on_other_side[(mistaken_before - mistaken_after)[on_other_side].argmax()]
    return opposed


def find_stand_ins(sample: Sample, weights: Array, genes: Array, served: Array, spare: Array) -> Array:
    """Return the spare genes that are most like each chosen one, of those that do its job in its cluster.

    Each cluster's `weights` add up to 1. The result is genes x `N_STAND_INS`, with -1 for none.
    """
    weights = weights.astype(np.float32) / len(sample.sizes)
    chosen_values = _standardise(sample.columns.dense(genes), weights)
    spare_values = _standardise(sample.columns.dense(spare), weights)
    correlations = chosen_values @ spare_values.T

    own_contrast = _relative_contrasts(sample.means[genes])[np.arange(len(genes)), served, None]
    spare_contrast = _relative_contrasts(sample.means[spare]).T[served]
    # The product also asks for the same sign.
    does_the_job = spare_contrast * own_contrast > MIN_CONTRAST_SHARE * own_contrast**2

    # Placeholders at the threshold take the places that no gene is good enough for.
    placeholders = np.full((len(genes), N_STAND_INS), MIN_CORRELATION)
    scores = np.column_stack([correlations * does_the_job, placeholders])
    options = np.append(spare, np.full(N_STAND_INS, -1))
    best = np.argsort(-scores, axis=1, kind="stable")[:, :N_STAND_INS]
    return options[best]


def _standardise(values: Array, weights: Array) -> Array:
    """Scale genes x cells so that the product of two rows is their weighted correlation."""
    means = values @ weights
    centred = (values - means[:, None]) * np.sqrt(weights)
    return centred / (np.linalg.norm(centred, axis=1, keepdims=True) + _TINY)


def _contrasts(means: Array) -> Array:
    """Return genes x clusters: the mean, less that of the average cluster."""
    return means - means.mean(axis=1, keepdims=True)


def _relative_contrasts(means: Array) -> Array:
    """Divide by the level of expression, so that a gene which every cell has cannot stand in for a marker."""
    level = np.abs(means)
    return _contrasts(means) / (level + level.mean(axis=1, keepdims=True) + _TINY)
