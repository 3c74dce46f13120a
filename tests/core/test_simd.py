"""The vector operations against numpy."""

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from scloco.core.fused import simd
from scloco.core.fused.simd import WIDTH, load, store


@numba.njit
def every_operation(floats, integers, column, out):
    a, b = load(floats, 1, column), load(integers, 1, column)
    store(out, 0, 1, simd.multiply_add(a, b, simd.repeat(floats, 0, column)))
    store(out, 1, 1, simd.if_less(a, b, simd.add(a, b), simd.subtract(a, b)))
    store(out, 2, 1, simd.divide(simd.full(3), simd.root(simd.multiply(a, a))))


@given(st.integers(0, 1000), st.integers(0, 5))
def test_operations_are_numpys_at_any_column_and_write_nothing_else(seed, column):
    rng, out = np.random.default_rng(seed), np.zeros((3, WIDTH + 2), np.float32)
    floats, integers = rng.normal(size=(2, 21)).astype(np.float32), rng.integers(-3, 3, (2, 21), np.int16)
    every_operation(floats, integers, column, out)
    a, b = (table[1, column : column + WIDTH] for table in (floats, integers))
    expected = [a * b + floats[0, column], np.where(a < b, a + b, a - b), 3 / np.abs(a)]
    np.testing.assert_allclose(out, np.pad(expected, [(0, 0), (1, 1)]), rtol=1e-5, atol=1e-6)


@pytest.mark.parametrize("table", [np.zeros((2, 32)), np.zeros((2, 32), "f", order="F")], ids=["doubles", "by column"])
def test_tables_that_would_be_misread_do_not_compile(table):
    with pytest.raises(numba.TypingError):
        numba.njit(lambda table, out: store(out, 0, 0, load(table, 0, 0)))(table, np.zeros((1, WIDTH), "f"))
