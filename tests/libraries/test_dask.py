"""Dask arrays give the in-memory result, lazily and for any chunking."""

import os
import subprocess
import sys

import dask
import dask.array as da
import numpy as np
import pytest
from dask.callbacks import Callback
from distributed import Client, LocalCluster

import numbapool

from ..checks import as_list, assert_close, random_like
from ..operations import OPERATIONS, calls_of, random_cases
from ..plans import threads_offered
from ..test_axes_and_gaps import WITH_AXES, calls_along_axes, check_gaps, holed

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=str)


def refuse_to_compute(*args, **options):
    raise AssertionError("it is not lazy")


def chunked(array, rng):
    def cut(size):
        return tuple(
            np.diff([0, *np.sort(rng.integers(0, size + 1, rng.integers(3))), size]).tolist()
        )

    return da.from_array(array, tuple(map(cut, array.shape)))


def check_lazily(case, rng):
    for name, args, options in calls_of(case):
        function, surely = getattr(numbapool, name), rng.integers(len(args))
        mixed = [
            chunked(a, rng) if n == surely or rng.random() < 0.7 else a for n, a in enumerate(args)
        ]
        with dask.config.set(scheduler=refuse_to_compute):
            results = as_list(function(*mixed, **options))
        expected = as_list(function(*args, **options))
        for lazy, actual, wanted in zip(results, dask.compute(*results), expected, strict=True):
            assert (lazy.shape, lazy.dtype) == (wanted.shape, wanted.dtype)
            np.testing.assert_allclose(
                actual, wanted, atol=1e-11, strict=True, err_msg=f"{name} {case}"
            )


@every_operation
def test_any_chunking(operation):
    rng = np.random.default_rng(0)
    with dask.config.set(scheduler="synchronous"):
        for case in random_cases(operation, 18, 4):
            check_lazily(case.with_floats(np.round), rng)


@every_operation
def test_vjp_and_jvp(operation):
    rng = np.random.default_rng(0)
    for case in random_cases(operation, 3, 2):
        function, grad = case.function(), random_like(case.expected())
        tangents = [random_like(a) if a.dtype.kind == "f" else None for a in case.args]

        def products(args, grad, tangents, function=function, options=case.options):
            pulled = numbapool.vjp(function, *args, **options)[1](grad)
            return *as_list(pulled), numbapool.jvp(function, args, tangents, **options)[1]

        lazy = products(
            [chunked(a, rng) for a in case.args],
            chunked(grad, rng),
            [t if t is None else chunked(t, rng) for t in tangents],
        )
        for actual, expected in zip(
            dask.compute(*lazy), products(case.args, grad, tangents), strict=True
        ):
            np.testing.assert_allclose(actual, expected, atol=1e-11)


def computed(function, args, options, rng):
    return as_list(dask.compute(function(*(chunked(a, rng) for a in args), **options))[0])


@pytest.mark.parametrize("operation", WITH_AXES, ids=str)
def test_any_axes(operation):
    rng = np.random.default_rng(0)
    for name, _, _, moved, along, _ in calls_along_axes(operation, 4):
        function = getattr(numbapool, name)
        for pair in zip(
            computed(function, moved, along, rng), as_list(function(*moved, **along)), strict=True
        ):
            assert_close(*pair, (name, along))


@pytest.mark.parametrize("operation", [op for op in OPERATIONS if op.skips_nan], ids=str)
def test_nodata_masks_and_saved_indices(operation):
    class Lazily:
        def __getattr__(self, name):
            function = getattr(numbapool, name)
            return lambda *args, **options: dask.compute(
                function(*(chunked(a, rng) for a in args), **options)
            )[0]

    rng = np.random.default_rng(0)
    for seed, case in enumerate(random_cases(operation, 4, 2)):
        case, x = holed(case, "u1", 255, seed)
        check_gaps(Lazily(), case, x, 255, nodata=255)
        y, hollow = check_gaps(Lazily(), case, np.ma.masked_equal(x, 255), 255)
        np.testing.assert_array_equal(y.mask, hollow)


def largest_block(array):
    """The most cells that any task on the way to its chunks gives."""
    sizes = [0]
    with Callback(posttask=lambda key, value, *_: sizes.append(getattr(value, "size", 0))):
        array.persist(scheduler="synchronous", optimize_graph=False)
    return max(sizes)


def test_spatial_chunks_are_not_merged():
    x, weight = da.ones((2, 160, 200), chunks=(1, 40, 50)), np.ones((5, 5))
    y, indices = numbapool.max_pool2d(x, 3, 2, 1, return_indices=True)
    unpooled = numbapool.max_unpool2d(y, indices, 3, 2, 1, (160, 200))
    mean = numbapool.adaptive_avg_pool2d(x, (1, 3), skipna=True)
    results = [
        y,
        indices,
        unpooled,
        numbapool.max_unpool2d_backward(unpooled, y, indices, 3, 2, 1, (160, 200)),
        numbapool.max_pool2d_backward(y, x.shape, 3, 2, 1, indices=indices),
        numbapool.lp_pool2d_backward(y, x, 2, 3, 2, padding=1, padding_mode="circular"),
        numbapool.conv_transpose2d(y, weight, 1.0, 2, "same"),
        numbapool.conv2d_backward_input(x, x.shape, weight, padding="same"),
        numbapool.adaptive_avg_pool2d(x, (77, 99)),
        numbapool.adaptive_avg_pool2d_backward(mean, x, (1, 3), skipna=True),
    ]
    assert {result.numblocks for result in results} == {x.numblocks}
    for result in *results, mean, numbapool.conv2d_backward_weight(x, x, (5, 5), padding="same"):
        assert largest_block(result) < 2 * 40 * 50


def test_a_mean_over_many_chunks_rounds_exactly():
    x = np.full(1001, 2**32 - 1, "u4")
    x[::2], x[0] = 2**32 - 2, 7
    y = numbapool.adaptive_avg_pool1d(da.from_array(x, 30), 1, nodata=7, dtype="u4")
    assert y.compute().tolist() == [2**32 - 2]


@pytest.mark.parametrize("mode", ["zeros", "reflect", "circular"])
def test_a_result_of_the_same_size_has_the_inputs_chunks(mode):
    y = x = da.ones((3, 40, 41), chunks=(2, (2, 18, 20), 10))
    for _ in range(3):
        y = y * numbapool.conv2d(y, np.ones((3, 3, 5, 4)), padding="same", padding_mode=mode)
        y = y + numbapool.conv2d_backward_input(
            y, y, np.ones((5, 4)), padding="same", padding_mode=mode
        )
        y = (
            y
            + numbapool.conv_transpose2d(y, np.ones((3, 3)), padding=1)
            + numbapool.max_pool2d(y, 3, 1, 1)
        )
    assert y.chunks == x.chunks


def test_errors_come_at_once_and_name_the_whole_array():
    x = da.zeros((6, 6), chunks=2)
    with pytest.raises(ValueError, match=r"max_pool2d: a kernel .* got size \(6, 6\)"):
        numbapool.max_pool2d(x, 7)
    with pytest.raises(ValueError, match="out cannot be used"):
        numbapool.max_pool2d(x, 2, out=np.ones((3, 3)))
    with pytest.raises(ValueError, match="unknown size"):
        numbapool.max_pool1d(x[x > 0], 1)
    with pytest.raises(IndexError, match="below 144"):
        numbapool.max_unpool2d(x, np.full((6, 6), 144), 2).compute()


def test_a_task_uses_one_thread():
    x = da.ones((2000, 2000), chunks=1000)
    with threads_offered() as workers:
        numbapool.avg_pool2d(x, 2).compute(scheduler="synchronous")
    assert set(workers) == {1}


def test_on_two_worker_processes():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with LocalCluster(n_workers=2, processes=True, **settings) as cluster, Client(cluster):
        for operation in OPERATIONS:
            for case in random_cases(operation, 2, 4, seed=1):
                check_lazily(case, np.random.default_rng(0))


def test_a_ragged_list_beside_a_dask_array_is_named():
    with pytest.raises(ValueError, match=r"^conv2d: weight must be an array"):
        numbapool.conv2d(da.ones((4, 4)), [[1.0, 2.0], [3.0]])


@pytest.mark.parametrize(
    "call",
    [
        lambda masked, plain: numbapool.avg_pool1d(masked, 3, 1, 1),
        lambda masked, plain: numbapool.adaptive_avg_pool1d(masked, 3),
        lambda masked, plain: numbapool.conv1d(masked, np.ones(3)),
        lambda masked, plain: numbapool.avg_pool1d_backward(masked, plain, 1),
        lambda masked, plain: numbapool.max_unpool1d(masked, plain, 1),
        lambda masked, plain: numbapool.max_unpool1d(plain, masked, 1),
    ],
    ids=["halo", "adaptive", "conv", "backward", "unpool values", "unpool indices"],
)
def test_masked_chunks_are_refused(call):
    plain = da.arange(8, chunks=4)
    with pytest.raises(TypeError, match="must not be a masked array"):
        call(da.ma.masked_greater(plain, 5), plain)
    undeclared = plain.map_blocks(np.ma.masked_greater, 5, meta=plain._meta)
    with pytest.raises(TypeError, match="must not be a masked array"):
        call(undeclared, plain).compute()


def test_a_list_that_changes_before_the_result_is_computed():
    kernel, padding = [2], [[1, 1]]
    y = numbapool.avg_pool1d(da.arange(8.0, chunks=3), kernel, padding=padding)
    folded = numbapool.unfold1d(da.ones((1, 8)), kernel)
    kernel[0], padding[0][0] = 4, 0
    assert y.compute().tolist() == [0, 1.5, 3.5, 5.5, 3.5]
    assert folded.compute().shape == folded.shape == (2, 7)


def test_padding_far_beyond_the_array_makes_no_more_tasks():
    x, options = np.arange(64.0).reshape(8, 8), {"padding": 1000, "dilation": 1000}
    y = numbapool.conv2d(da.from_array(x, 4), np.eye(3), padding_mode="reflect", **options)
    assert len(y.dask) < 30
    np.testing.assert_array_equal(
        y, numbapool.conv2d(x, np.eye(3), padding_mode="reflect", **options)
    )


def test_blocks_of_another_kind_of_array_give_a_meta_of_that_kind():
    class Other(np.ndarray):
        pass

    x = da.ones((2, 4, 4)).map_blocks(lambda block: block, meta=np.empty((0, 0, 0)).view(Other))
    for y in numbapool.max_pool2d(x, 2), numbapool.unfold2d(x, 2):
        assert type(y._meta) is Other


def test_with_query_planning():
    program = """
from tests.libraries.test_dask import *
assert da.array_expr_enabled()
for operation in OPERATIONS:
    for case in random_cases(operation, 3, 2):
        check_lazily(case, np.random.default_rng(0))
test_any_axes(OPERATIONS[8])
test_nodata_masks_and_saved_indices(OPERATIONS[6])
"""
    environment = os.environ | {"DASK_ARRAY__QUERY_PLANNING": "True"}
    subprocess.run([sys.executable, "-c", program], env=environment, check=True)


def test_halves_are_rounded_once():
    x = da.ones((3000, 3000), dtype="f2", chunks=1000)
    grad = da.concatenate([x[:1500], -x[:1500]])
    assert numbapool.conv2d_backward_weight(grad, x, (1, 1)).compute().item() == 0


@pytest.mark.parametrize("chunks", [1, 2, 3, 6])
@pytest.mark.parametrize("name", ["avg_pool1d", "max_pool1d", "sum_pool1d"])
def test_a_mask_does_not_depend_on_chunks(name, chunks):
    x = np.ma.masked_array([-9999, -9999, 1, 2, 3, 0.0], [0, 0, 0, 0, 0, 1])
    y = getattr(numbapool, name)(da.from_array(x, chunks), 2, skipna=True, nodata=-9999).compute()
    assert y.tolist() == getattr(numbapool, name)(x, 2, skipna=True, nodata=-9999).tolist()
    assert (y.mask.tolist(), y.fill_value) == ([True, False, False], -9999)


def test_a_mask_does_not_depend_on_meta():
    x = np.ma.masked_array(np.int16([1, 3, 0, 0]), [0, 0, 1, 1], fill_value=-5)
    lazy = da.from_delayed(dask.delayed(x), x.shape, x.dtype)
    for cut in lazy, lazy.rechunk(1):
        y, indices = dask.compute(*numbapool.max_pool1d(cut, 2, skipna=True, return_indices=True))
        assert (y.tolist(), y.fill_value, indices[0]) == ([3, None], -5, 1)
        assert numbapool.adaptive_avg_pool1d(cut, 2, skipna=True).compute().tolist() == [2, None]


def test_a_plain_chunk_does_not_change_the_fill_value():
    masked = np.ma.masked_array(np.uint16([4, 5, 6, 7]), [1, 1, 0, 0], fill_value=777)
    x = da.concatenate([da.arange(4, dtype="u2"), da.from_array(masked)])
    assert numbapool.max_pool1d(x, 2, skipna=True).compute().filled().tolist() == [1, 3, 777, 7]


def test_unpooling_asks_for_output_size():
    x = np.zeros((5, 5))
    x[1, 1] = 1
    y, indices = numbapool.max_pool2d(da.from_array(x, 2), 2, return_indices=True)
    with pytest.raises(ValueError, match="output_size"):
        numbapool.max_unpool2d(y, indices, 2).compute()


def test_chunks_that_are_not_what_dask_declares():
    def declared(values, shape, dtype):
        return da.from_delayed(dask.delayed(values), shape, dtype)

    y = numbapool.max_pool1d(declared(np.float32([1, 3, 2, 5]), (4,), "f8"), 2)
    assert y.compute().tolist() == [3, 5]
    with pytest.raises(ValueError, match=r"a chunk of x must have the shape .* \(6,\), got \(4,\)"):
        numbapool.max_pool1d(declared(np.ones(4), (6,), "f8"), 2).compute()
