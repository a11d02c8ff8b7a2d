"""A call is planned once, and its program then serves new data."""

from unittest import mock

import numpy as np
import pytest

import numbapool
from numbapool._cpu.runtime import running
from numbapool._ops import OPERATIONS as DECLARED

from .operations import OPERATIONS, calls_of, random_cases
from .plans import replanned


def renewed(array, rng):
    """Other values, of which some send a call down its slower ways."""
    if array.dtype.kind != "f":
        return rng.permutation(array.ravel()).reshape(array.shape)
    rare = rng.choice([0, np.nan, 1e30], array.shape)
    return np.where(rng.random(array.shape) < 0.02, rare, rng.normal(size=array.shape)).astype(
        array.dtype
    )


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_a_replay_on_new_data_has_the_bits_of_a_planning_call(operation):
    rng = np.random.default_rng(0)
    for case in random_cases(operation, 12, 12, seed=20):
        for name, args, options in calls_of(case.with_floats(np.float32)):
            function, others = getattr(numbapool, name), [renewed(array, rng) for array in args]
            with replanned(mock.patch.object(running, "_PARALLEL_CYCLES", 0)):
                expected = function(*others, **options)
            with replanned() as kernels:
                function(*args, **options)
                assert kernels
                kernels.clear()
                np.testing.assert_equal(function(*others, **options), expected)
                assert not kernels


def test_the_table_has_every_public_family():
    public = {operation.family.name for operation in DECLARED.values() if operation.member.doc}
    assert public == set(map(str, OPERATIONS))


def test_a_replay_still_refuses_a_bad_index():
    x = np.ones(2)
    assert numbapool.max_unpool1d(x, np.array([0, 3]), 2).tolist() == [1, 0, 0, 1]
    with pytest.raises(IndexError, match="got 4"):
        numbapool.max_unpool1d(x, np.array([0, 4]), 2)


def test_options_that_hold_the_same_bytes_are_told_apart():
    x = np.arange(1.0, 9.0)
    assert numbapool.lp_pool1d(x, np.int64(1), 2)[0] == 3
    assert numbapool.lp_pool1d(x, np.int64(1).view("f8"), 2)[0] == np.inf
