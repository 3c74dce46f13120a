"""The passes over all cells."""

import dask.array as da
import numpy as np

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
