"""The strict simulator catches what it claims to, and the kernels use atomics only as promised."""

from unittest import mock

import numpy as np
import pytest
from numba import cuda
from numba.cuda.simulator import kernelapi

import numbapool
from numbapool._cuda import sizes
from numbapool._cuda.runtime import session

from ..checks import as_list, assert_close, check
from ..operations import OPERATIONS, calls_of, random_cases
from ..simulator import Hazard


def lost_update(plan, out):
    out[0] += 1


def unwritten_shared(plan, out):
    out[cuda.threadIdx.x] = cuda.shared.array(2, np.float64)[0]


def missing_barrier(plan, out):
    tile = cuda.shared.array(2, np.float64)
    tile[cuda.threadIdx.x] = 1
    cuda.syncthreads()
    out[cuda.threadIdx.x] = tile[1 - cuda.threadIdx.x]
    tile[cuda.threadIdx.x] = 2


def negative_index(plan, out):
    out[cuda.threadIdx.x - 1] = 1


@pytest.mark.parametrize("kernel", [lost_update, unwritten_shared, missing_barrier, negative_index])
def test_planted_hazards(kernel):
    with pytest.raises(Hazard):
        cuda.jit(kernel)[1, 2](0, cuda.to_device(np.zeros(2)))


def test_atomics_only_where_windows_overlap(api):
    x = np.random.default_rng(0).normal(size=(6, 6))
    for stride, overlaps in (2, False), (1, True):
        before = api.log.atomics
        api.max_pool2d_backward(api.max_pool2d(x, 2, stride), x, 2, stride)
        assert (api.log.atomics > before) == overlaps


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_deterministic_adds_nothing_atomically(api, operation):
    for case in random_cases(operation, 6, 2):
        with mock.patch.object(kernelapi.FakeCUDAAtomic, "add", side_effect=AssertionError):
            for name, args, options in calls_of(case):
                fixed = as_list(getattr(api, name)(*args, **options, deterministic=True))
                assert_close(fixed[0], as_list(getattr(numbapool, name)(*args, **options))[0], case)


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_the_64_bit_route(api, operation):
    """The simulator's integers are Python's, so this shows the logic of those builds alone."""
    session._kernel.cache_clear()
    with (
        mock.patch.object(sizes, "NARROW_EXTENT", 0),
        mock.patch.object(session, "_made", wraps=session._made) as made,
    ):
        for case in random_cases(operation, 6, 2):
            check(api, case)
    assert {call.args[1].wide for call in made.mock_calls} == {True}
