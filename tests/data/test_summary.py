"""The passes over all cells."""

import dask.array as da
import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from scloco._base.execution import executing
from scloco.data import summary


def test_a_pass_for_some_donors_reads_only_the_blocks_that_hold_them(monkeypatch, executor):
    X = np.random.default_rng(0).random((60, 4), np.float32)
    donors, labels = np.repeat(range(6), 10), np.arange(60) % 2
    first_rows, read = [], summary.read
    monkeypatch.setattr(
        summary, "read", lambda X, rows, columns: first_rows.append(rows.start) or read(X, rows, columns)
    )
    monkeypatch.setattr(summary, "BLOCK_VALUES", 2 * 2 * 4)  # two donors to a pass

    parts = dict(summary.summarise_parts(da.from_array(X, (20, 4)), labels, donors, np.arange(4), executor))

    assert first_rows == [0, 20, 40]
    for donor in range(6):
        expected = [X[(donors == donor) & (labels == label)].sum(axis=0) for label in range(2)]
        np.testing.assert_allclose(parts[donor].sums, expected, rtol=1e-6)


@given(st.integers(0, 1000), st.sampled_from([np.asarray, sparse.csr_array]))
def test_sums_are_those_of_each_clusters_cells_on_any_number_of_threads(seed, kind):
    rng = np.random.default_rng(seed)
    X = rng.random((80, 6), np.float32) * (rng.random((80, 6)) < 0.5)
    labels = rng.permutation(np.arange(80) % 10 - 1)
    found = []
    for n_threads in (1, 3):
        with executing(n_threads) as executor:
            found.append(summary.summarise(kind(X), labels, np.arange(6), executor))
    np.testing.assert_array_equal(found[0].sums, found[1].sums)
    np.testing.assert_allclose(found[0].sums, [X[labels == k].sum(axis=0) for k in range(9)], rtol=1e-6)
    np.testing.assert_array_equal(found[0].nonzero, [np.count_nonzero(X[labels == k], axis=0) for k in range(9)])
