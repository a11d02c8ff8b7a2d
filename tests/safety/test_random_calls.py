"""Random calls over the whole contract: valid ones match the reference, invalid ones raise."""

import contextlib
import resource
import time
from pathlib import Path

import numpy as np
import pytest

import numbapool

from ..checks import check
from ..operations import OPERATIONS, calls_of, random_cases
from ..test_arrays import poisoned
from ..test_dtypes import check_integers
from ..test_reference import with_gaps

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=str)


@pytest.fixture
def calls(request):
    """For each operation."""
    return -(-(100_000 if request.config.getoption("long") else 2000) // len(OPERATIONS))


@every_operation
def test_valid_calls(host, operation, calls, request):
    rng, long = np.random.default_rng(0), request.config.getoption("long")
    for case in random_cases(operation, -(-calls // 2), 6, seed=100):  # forward and backward
        kind = rng.integers(6 if long else 4)
        if kind == 0 and operation.skips_nan:
            check(host, with_gaps(case, rng.random()).with_options(skipna=True))
        elif kind == 4:
            check(host, case.with_floats(lambda a: (np.round(4 * a) / 4).astype("f2")))
        elif kind == 5:
            check_integers(host, case, rng.choice(["?", "u1", "i2", "i8"]))
        else:
            check(host, case.with_floats([np.float32, np.float64, np.round, np.float32][kind]))


NOT_INTS = [1.0, True, "2", (1.5,), [1, 1, 1, 1, 1, 1, 1], {}, np.ones(1), 1j]
NOT_SIZES = [*NOT_INTS, 0, -1, -(2**63)]
NOT_WINDOWS = [*NOT_SIZES, 2**31, 2**63, 10**30]
INVALID = {
    "eps": [-1, "small", float("nan")],
    "clip": [0, (1, 0), (0, 1, 2)],
    "num_groups": [0, 1.5, 10**6],
    "mode": ["best", None],
    "size": [0, 2.5, 2**31],
    "scale_factor": [0, -1, 1e300],
    "ddof": [-1, 0.5],
    "kernel_size": [*NOT_WINDOWS, None],
    "stride": NOT_WINDOWS,
    "dilation": [*NOT_WINDOWS, None],
    "padding": [*NOT_INTS, -1, 2**31, [(0, -1)], [(1, 2, 3)], "half", None],
    "output_padding": [*NOT_INTS, -1, 2**31 - 1, None],
    "output_size": [*NOT_SIZES, 2**61, 10**30],
    "groups": [0, -1, 1.0, True, None, 10**30],
    "norm_type": [0, -1, np.nan, "2", None, True],
    "divisor_override": [0, 1.0, True, "1"],
    "duplicates": ["first", None, 1],
    "padding_mode": ["constant", 0, ["reflect"] * 4],
}


def spoil(rng, args, options, out):
    """Make one argument invalid, and give the errors that the contract allows for it."""
    kind, place = rng.integers(8), rng.integers(len(args))
    if kind == 0:
        args[place] = args[place].astype(rng.choice(["c8", "O", "U1", "M8[s]"]))
        return TypeError
    if kind == 1:
        args[place] = np.ma.masked_array(args[place], True)
        return TypeError
    if kind == 2:
        args[0] = np.ones(())
        return ValueError
    if kind == 3:
        wrong = [
            np.ones((2, *out[0].shape)),
            np.zeros(out[0].shape, "i2"),
            np.broadcast_to(out[0], out[0].shape),
        ]
        out[0] = wrong[rng.integers(3)]
        return ValueError
    key = rng.choice([key for key in options if key in INVALID])
    options[key] = INVALID[key][rng.integers(len(INVALID[key]))]
    return ValueError


@contextlib.contextmanager
def memory_cap():
    limits = resource.getrlimit(resource.RLIMIT_AS)
    used = int(Path("/proc/self/statm").read_text().split()[0]) * resource.getpagesize()
    resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, limits[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, limits)


@every_operation
def test_invalid_calls(operation, calls):
    rng = np.random.default_rng(0)
    valid = [call for case in random_cases(operation, 60, seed=101) for call in calls_of(case)]
    results = [getattr(numbapool, name)(*args, **options) for name, args, options in valid]
    with memory_cap():
        for number in rng.integers(len(valid), size=calls):
            (name, args, options), result = valid[number], poisoned(results[number])
            out = list(result) if isinstance(result, tuple) else [result]
            arrays = [array for array in (*args, *out) if array is not None]
            before, args, options = [array.tobytes() for array in arrays], list(args), dict(options)
            error, began = spoil(rng, args, options, out), time.process_time()
            with pytest.raises(error, match=f"^{name}: "):
                getattr(numbapool, name)(*args, **options, out=tuple(out) if out[1:] else out[0])
            assert time.process_time() - began < 1
            assert [array.tobytes() for array in arrays] == before
