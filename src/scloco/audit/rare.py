"""The test of a gene that is far higher in a handful of cells.

A t test has few degrees of freedom there, and a gene that leaks into every droplet is detected on both sides. So this
test bets on each cell: half of the stake is kept, and half is multiplied by the cell's amount over the mean amount of
both sides. If the gene is no higher in those cells, the bets win nothing on average, whatever its distribution and
whatever the cells' depths. By Markov's inequality, one over the winnings is then a p-value.
"""

import numpy as np
from scipy import sparse

from scloco._base.types import Array
from scloco.audit.statistics import EXACT_BELOW, Hypotheses
from scloco.data.matrix import dense
from scloco.data.sample import Sample


def rare_tails(sample: Sample, hypotheses: Hypotheses, log_base: float) -> dict[int, Array]:
    """Return each gene's one-sided p-value, by the position of each contrast that has few cells in its targets."""
    n_inside = hypotheses.targets @ np.bincount(sample.labels)
    rare = np.flatnonzero((n_inside > 0) & (n_inside < EXACT_BELOW) & hypotheses.references.any(axis=1))
    if not len(rare):
        return {}
    amounts = sample.columns.unlogged(np.arange(len(sample.means)), log_base).values.T
    amounts = sparse.csr_array(amounts) if sparse.issparse(amounts) else amounts
    is_matched = np.broadcast_to(hypotheses.within_batches, len(n_inside))

    tails = {}
    for contrast in rare.tolist():
        inside = np.flatnonzero(hypotheses.targets[contrast, sample.labels])
        is_compared = (hypotheses.targets[contrast] | hypotheses.references[contrast])[sample.labels]
        batches = sample.batches if is_matched[contrast] and sample.batches is not None else np.zeros(len(is_compared))
        own_batches, batch_of = np.unique(batches[inside], return_inverse=True)
        peers = (batches == own_batches[:, None]) & is_compared
        means = peers.astype(np.float32) @ amounts / peers.sum(axis=1, keepdims=True, dtype=np.float32)
        tails[contrast] = betting_tails(dense(amounts[inside]), means[batch_of])
    return tails


def betting_tails(amounts: Array, means: Array) -> Array:
    """Return each gene's p-value, from cells x genes of amounts and of the means that they would have by chance."""
    ratios = np.divide(amounts, means, out=np.zeros_like(means), where=means > 0)
    log_winnings = np.log((1 + ratios) / 2).sum(axis=0, dtype=float)
    return np.exp(-np.maximum(log_winnings, 0))
