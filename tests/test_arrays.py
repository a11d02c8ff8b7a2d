"""Arrays as users hold them, `out`, empty arrays, and shapes that stand in for arrays."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numbapool

from .checks import as_list, random_like
from .operations import OPERATIONS, calls_of, random_cases

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=str)


def strided(array):
    wide = np.zeros([2 * size for size in array.shape], array.dtype)
    view = wide[(..., *[slice(None, None, 2)] * array.ndim)]
    view[...] = array
    return view


def read_only(array):
    return np.frombuffer(array.tobytes(), array.dtype).reshape(array.shape)


def unaligned(array):
    return np.frombuffer(bytearray(b"." + array.tobytes()), array.dtype, offset=1).reshape(
        array.shape
    )


def mapped(array, folder):
    path = folder / f"{len([*folder.iterdir()])}.npy"
    np.save(path, array)
    return np.load(path, mmap_mode="r")


HOLDERS = {
    "strided": strided,
    "flipped": lambda array: np.flip(np.flip(array).copy()),
    "Fortran": lambda array: np.array(array, order="F"),
    "unaligned": unaligned,
    "read-only": read_only,
    "big-endian": lambda array: array.astype(array.dtype.newbyteorder(">")),
    "list": lambda array: array.tolist(),
}


@every_operation
@pytest.mark.parametrize("kind", [*HOLDERS, "memory-mapped"])
def test_a_held_array_gives_the_result_of_a_clean_copy(operation, kind, tmp_path):
    hold = HOLDERS.get(kind, lambda array: mapped(array, tmp_path))
    for case in random_cases(operation, 4, 4):
        for name, args, options in calls_of(case):
            function, held = getattr(numbapool, name), [hold(array) for array in args]
            results = as_list(function(*held, **options))
            for actual, expected in zip(results, as_list(function(*args, **options)), strict=True):
                assert type(actual) is np.ndarray
                assert actual.flags.writeable
                assert not any(np.shares_memory(actual, array) for array in held)
                assert_array_equal(actual, expected, strict=True)
            for array, original in zip(held, args, strict=True):
                assert_array_equal(array, original)


@every_operation
def test_broadcast_arrays(operation):
    for case in random_cases(operation, 4, 4):
        for name, args, options in calls_of(case):
            views = [np.broadcast_to(a[..., :1] if a.ndim else a, a.shape) for a in args]
            function = getattr(numbapool, name)
            np.testing.assert_equal(
                function(*views, **options), function(*map(np.array, views), **options)
            )


def poisoned(result):
    if isinstance(result, tuple):
        return tuple(map(poisoned, result))
    return (
        None if result is None else np.full_like(result, np.nan if result.dtype.kind == "f" else 77)
    )


@every_operation
def test_out_is_overwritten_and_returned(api, operation):
    for case in random_cases(operation, 6, api.scale, seed=7):
        for name, args, options in calls_of(case):
            options["deterministic"] = True
            expected = getattr(api, name)(*args, **options)
            out = api.put(poisoned(expected))
            result = getattr(numbapool, name)(*api.put(tuple(args)), **api.put(options), out=out)
            assert all(a is b for a, b in zip(as_list(result), as_list(out), strict=True))
            np.testing.assert_equal(api.get(out), expected)


@every_operation
@pytest.mark.parametrize("kind", ["strided", "flipped", "Fortran", "unaligned"])
def test_out_may_have_any_strides(operation, kind):
    for case in random_cases(operation, 2, 4):
        for name, args, options in calls_of(case):
            function = getattr(numbapool, name)
            expected = function(*args, **options)
            outs = [np.asarray(HOLDERS[kind](poisoned(part))) for part in as_list(expected)]
            out = (*outs, None, None)[: len(expected)] if isinstance(expected, tuple) else outs[0]
            function(*args, **options, out=out)
            np.testing.assert_equal(out, expected)


def test_out_must_be_writable_and_apart():
    x = np.arange(8.0)
    for out, text in [
        (read_only(x), "writable"),
        (np.lib.stride_tricks.as_strided(np.ones(1), (8,), (0,)), "a cell of its own"),
        (x, "share memory"),
        (x[::-1], "share memory"),
    ]:
        with pytest.raises(ValueError, match=text):
            numbapool.max_pool1d(x, 1, out=out)
    with pytest.raises(TypeError, match="out must be a plain array"):
        numbapool.max_pool1d(x, 1, out=[0.0] * 8)
    both = np.zeros(8, int)
    with pytest.raises(ValueError, match="share memory"):
        numbapool.max_pool1d(np.arange(8), 1, return_indices=True, out=(both, both))
    numbapool.max_pool1d(x[::2], 1, out=x[1::2])
    assert x.tolist() == [0, 0, 2, 2, 4, 4, 6, 6]


@every_operation
@pytest.mark.parametrize("axis", ["batch", "channels"])
def test_nothing_to_compute(api, operation, axis):
    for case in random_cases(operation, 6, seed=8):
        like_x = 2 if operation.name == "max_unpool" else 1
        arrays, place = list(case.arrays), -2 if operation.flat == "x" else -case.rank - 1
        for n in range(like_x):
            arrays[n] = arrays[n][None][:0] if axis == "batch" else arrays[n].take([], place)
        case = case.with_options(samples=0.5) if "samples" in case.settings else case
        if axis == "channels" and operation.name.startswith("conv") and arrays[1].ndim > case.rank:
            arrays[1] = arrays[1].take([], int(operation.name == "conv"))
        case = dataclasses.replace(case, arrays=arrays)
        y = case.function("", api)(*case.args, **case.options)
        assert_array_equal(y, case.expected(), strict=True)
        gradients = case.function("_backward", api)(random_like(y), *case.args, **case.options)
        for actual, expected in zip(
            as_list(gradients), case.expected_gradients(random_like(y)), strict=True
        ):
            np.testing.assert_allclose(actual, expected.astype(float), strict=True)


@every_operation
def test_output_shape(operation):
    for case in random_cases(operation, 12, seed=9):
        for args in case.args, [array.shape for array in case.args]:
            shape = numbapool.output_shape(case.function(), *args, **case.options)
            assert shape == case.expected().shape


@pytest.mark.parametrize("operation", [op for op in OPERATIONS if not op.needs_values], ids=str)
def test_a_shape_stands_in_for_an_array(api, operation):
    for case in random_cases(operation, 6, seed=10):
        (x, *others), options = case.args, case.options | {"deterministic": True}
        grad, backward = random_like(case.expected()), case.function("_backward", api)
        expected = as_list(backward(grad, x, *others, **options))
        if operation.has_indices:
            options["indices"] = case.with_options(return_indices=True).expected()[1]
        if operation.name.startswith("conv"):
            shapes = [array.shape for array in others]
            by_weight = case.function("_backward_weight", api)(grad, x, *shapes, **options)
            assert_array_equal(by_weight, expected[1])
            backward, others = case.function("_backward_input", api), [others[0], *shapes[1:]]
        assert_array_equal(backward(grad, x.shape, *others, **options), expected[0])


def test_out_must_be_apart_from_what_an_input_converts_to():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return x

    x = np.arange(9.0).reshape(3, 3)
    for holder in memoryview(x), Wrapper():
        with pytest.raises(ValueError, match="share memory"):
            numbapool.avg_pool2d(holder, 3, 1, 1, out=x)
    with pytest.raises(ValueError, match="share memory"):
        numbapool.jvp(numbapool.avg_pool2d, (x.copy(), 3, 1, 1), (x, None, None, None), out=x)
    with pytest.raises(ValueError, match="a cell of its own"):
        numbapool.avg_pool2d(x, 1, out=np.lib.stride_tricks.as_strided(np.ones(5), (3, 3), (8, 8)))
    assert x.ravel().tolist() == list(range(9))


def test_a_mask_is_never_dropped():
    class Wrapper:
        def __array__(self, dtype=None, copy=None):
            return masked

    masked = np.ma.masked_equal([1.0, -9999, 3, 4], -9999)
    for holder in Wrapper(), [masked, masked], ([masked],), [1.0, np.ma.masked]:
        with pytest.raises(TypeError, match="x must not be a masked array"):
            numbapool.avg_pool1d(holder, 2)
    assert numbapool.avg_pool1d(masked[2:], 2).tolist() == [3.5]
