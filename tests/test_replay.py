"""A call is planned once, and its program then serves new data."""

from unittest import mock

import numpy as np
import pytest

import numbapool
from numbapool._cpu.runtime import program, running
from numbapool._dispatch import execution
from numbapool._ops import OPERATIONS as DECLARED

from .operations import BY_NAME, OPERATIONS, calls_of, random_cases
from .plans import program_of, replanned
from .thresholds import small_pieces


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
            with replanned(mock.patch.object(program, "_SHORT_CYCLES", -1)):
                expected = function(*others, **options)
            with replanned() as kernels:
                function(*args, **options)
                assert kernels
                kernels.clear()
                np.testing.assert_equal(function(*others, **options), expected)
                assert not kernels


def test_the_table_has_every_public_family():
    public = {operation.family.name for operation in DECLARED.values() if operation.member.doc}
    assert public == {*BY_NAME}


def test_a_replay_still_refuses_a_bad_index():
    x = np.ones(2)
    assert numbapool.max_unpool1d(x, np.array([0, 3]), 2).tolist() == [1, 0, 0, 1]
    with pytest.raises(IndexError, match="got 4"):
        numbapool.max_unpool1d(x, np.array([0, 4]), 2)


def test_options_that_hold_the_same_bytes_are_told_apart():
    x = np.arange(1.0, 9.0)
    assert numbapool.lp_pool1d(x, np.int64(1), 2)[0] == 3
    assert numbapool.lp_pool1d(x, np.int64(1).view("f8"), 2)[0] == np.inf


def read_only(array):
    array.flags.writeable = False
    return array


@pytest.mark.parametrize(
    "arrays",
    [
        (np.ones(4),),
        (np.ones(4), np.ones(2), np.ones(2)),
        (np.ones(4), np.ones(1)),
        (np.ones(3), np.ones(2)),
        (np.ones(4), np.ones(2, "f4")),
        (np.ones(4)[::-1], np.ones(2)),
        (np.ones(4), np.broadcast_to(np.ones(1), 2)),
        (np.ones(4), read_only(np.ones(2))),
    ],
)
def test_a_program_refuses_slots_that_are_not_its_own(arrays):
    with pytest.raises(RuntimeError, match="max_pool1d takes"):
        running.run(program_of(numbapool.max_pool1d, np.ones(4), 2), arrays)


@pytest.mark.parametrize("size", [8, 10**6])
def test_out_takes_the_short_cut_and_is_still_checked(size):
    x, out, indices = np.arange(float(size)), np.empty(size // 2), np.empty(size // 2, "i8")
    with mock.patch.object(execution, "planned", side_effect=AssertionError):
        assert numbapool.max_pool1d(x, 2, out=out) is out
        assert numbapool.max_pool1d(x, 2, return_indices=True, out=(None, indices))[1] is indices
        for shared in x[: size // 2], x[size // 2 :]:
            with pytest.raises(ValueError, match="max_pool1d: out must not share memory"):
                numbapool.max_pool1d(x, 2, out=shared)
    np.testing.assert_equal((x, out, indices), (np.arange(size), x[1::2], x[1::2]))


def test_a_call_in_pieces_is_parsed_once():
    x, family = np.ones((40, 60))[:, ::2], DECLARED["conv2d"].family
    with small_pieces(400), mock.patch.object(family, "settle", wraps=family.settle) as settle:
        assert (numbapool.conv2d(x, np.ones((3, 3))) == 9).all()
    assert settle.call_count == 1


def test_the_log_gives_each_plans_kernels(caplog):
    with replanned(), caplog.at_level("DEBUG", "numbapool"):
        for _ in range(2):
            numbapool.max_pool2d(np.ones((2, 16, 16), "f4"), 2)
    (text,) = caplog.messages
    assert text.startswith("max_pool2d(x float32[2, 16, 16])")
    assert "pool.direct.pool_rows: 1 tasks" in text
