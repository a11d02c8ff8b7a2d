"""Prepared layers give `np.clip(f(x, ...) + add, *clip)`, and pack their weights once."""

import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import numbapool as nbp
from numbapool._cpu import arrays
from numbapool._dispatch import layers, plans

from .checks import assert_close, random_like
from .operations import BY_NAME, Dice, random_cases
from .plans import kernel_name, replanned
from .test_paths import PATHS, conv_case, depthwise_cases, forced, layouts

CLIPS = (0, None), (-0.5, 0.7), (None, 0.1), None


def check_layer(api, case, clips=CLIPS):
    """Forward and for the input, each twice: the second call finds the weights packed."""
    (x, *fixed), y = case.args, case.expected()
    grad = random_like(y).astype(x.dtype)
    for suffix, given, args, expected in (
        ("", x, fixed, y),
        ("_backward_input", grad, [x.shape, *fixed], case.expected_gradients(grad)[0]),
    ):
        for clip in clips:
            layer = nbp.prepare(case.function(suffix), *args, clip=clip, **case.options)
            for add in None, *[random_like(expected, 2).astype(x.dtype)] * 2:
                actual = api.get(layer(api.put(given), add=api.put(add)))
                total = expected if add is None else expected + add
                assert actual.dtype == x.dtype
                assert_close(
                    actual, np.clip(total, *clip or (-np.inf, np.inf)), case, abs(total) + 1
                )


@pytest.mark.parametrize("name", ["conv", "conv_transpose"])
def test_random_layers(api, name):
    for case in random_cases(BY_NAME[name], 6 * api.effort, min(api.scale, 12), seed=21):
        check_layer(api, case.with_floats(np.float32), CLIPS if api.is_host else CLIPS[1:2])


def test_sums_that_are_stored_in_several_steps_are_clipped_only_at_the_end(api):
    check_layer(
        api, conv_case(Dice(0), (1, 600, 4, 5), (40, 600, 3, 3), True, padding=1), CLIPS[:1]
    )


@layouts
@pytest.mark.parametrize("path", PATHS)
def test_on_each_path(host, path, last):
    with forced(path):
        for stride, filters in (1, 37), (2, 64):
            shapes = (2, 19, 13, 21), (filters, 19, 3, 3)
            check_layer(host, conv_case(Dice(0), *shapes, last, padding=1, stride=stride))


def test_depthwise(host):
    for case in depthwise_cases("f4"):
        check_layer(host, case, CLIPS[1:2])


def test_nan_passes_through_and_infinity_is_clipped(api):
    layer = nbp.prepare(nbp.conv1d, np.ones(1, "f4"), clip=(0, 6))
    x, add = np.float32([[np.nan, np.inf, -np.inf, 1, 1], [0, 0, 0, np.nan, 2]])
    assert_array_equal(api.get(layer(api.put(x), add=api.put(add))), [np.nan, 6, 0, np.nan, 3])


def test_a_layer_holds_its_own_arrays_and_options(api):
    weight, bias, stride = np.ones((40, 2, 2), "f4"), np.ones(40, "f4"), [2]
    layer = nbp.prepare(nbp.conv1d, api.put(weight), api.put(bias), stride)
    weight[:], bias[:], stride[0] = 0, 0, 1
    x = np.ones((2, 6), "f4")
    for own in layer, pickle.loads(pickle.dumps(layer)):
        assert_array_equal(api.get(own(api.put(x))), np.full((40, 3), 5))
        assert_array_equal(own(x), np.full((40, 3), 5))


def test_a_pickle_names_nothing_private():
    layer = nbp.prepare(nbp.conv1d_backward_input, (3,), [1.0, 10.0], clip=(None, 10.5))
    assert b"numbapool._" not in pickle.dumps(layer)
    assert_array_equal(pickle.loads(pickle.dumps(layer))([1.0, 1.0]), [1, 10.5, 10])


@pytest.mark.parametrize("f", [nbp.conv2d, nbp.conv_transpose2d])
@pytest.mark.parametrize(("taps", "padding"), [(5000, 0), (3, 2000)])
def test_a_layer_that_only_large_inputs_fit(f, taps, padding):
    x, weight, options = np.ones((1, 5000)), np.ones((1, taps)), {"padding": (0, padding)}
    assert_array_equal(nbp.prepare(f, weight, **options)(x), f(x, weight, **options))


def test_out_and_an_add_of_another_dtype(api):
    layer, out = nbp.prepare(nbp.conv1d, np.ones(2, "f4"), 1.0), api.put(np.zeros(2, "f4"))
    assert layer(api.put(np.ones(3, "f4")), add=api.put(np.array([1, 2])), out=out) is out
    assert_array_equal(api.get(out), [4, 5])
    with pytest.raises(ValueError, match="share memory"):
        layer(api.put(np.ones(3, "f4")), add=out, out=out)


def test_an_empty_sum_is_still_finished(api):
    layer = nbp.prepare(nbp.conv1d, np.ones((2, 0, 1), "f4"), np.float32([-3, 3]), clip=(0, None))
    y = layer(api.put(np.ones((0, 1), "f4")), add=api.put(np.ones((2, 1), "f4")))
    assert_array_equal(api.get(y), [[0], [4]])


@pytest.mark.parametrize("dtype", ["u1", ">f4", "f2"])
def test_arrays_as_users_hold_them(dtype):
    rng = np.random.default_rng(0)
    x = rng.integers(0, 4, (3, 9, 40)).astype(dtype)[..., ::2]
    weight = rng.integers(0, 3, (2, 40, 3))
    weight = weight.astype(dtype.replace("u1", "f4")).T[..., None]
    y = nbp.conv2d(x, weight.swapaxes(0, 1))
    layer = nbp.prepare(nbp.conv2d, weight.swapaxes(0, 1), clip=(3, 20))
    assert layer(x).dtype == y.dtype
    assert_array_equal(layer(x, add=y[::-1]), np.clip(y + y[::-1], 3, 20))


@pytest.mark.parametrize("path", ["gemm", "winograd"])
def test_weights_are_packed_once_for_each_of_a_few_shapes(path):
    layer = nbp.prepare(nbp.conv2d, np.ones((32, 32, 3, 3), "f4"))

    def launches(width):
        with mock.patch.object(arrays, "run", wraps=arrays.run) as run:
            assert_close(layer(np.ones((32, 8, width), "f4")), np.full((32, 6, width - 2), 288))
        return [kernel_name(s.kernel) for call in run.call_args_list for s in call[0][0].launches]

    with forced(path):
        assert len(launches(8)) == 2
        assert launches(8) == [PATHS[path][1]]
        for width in range(9, 9 + layers._MOST_SHAPES):
            launches(width)
        assert len(launches(8)) == 2


def test_packing_that_has_no_room_is_done_at_each_call(host):
    with replanned(mock.patch.object(plans, "_KEPT_BYTES", -(2**40))):
        check_layer(host, conv_case(Dice(0), (2, 19, 13, 21), (37, 19, 3, 3), True), CLIPS[:1])


def test_a_layer_is_freed_with_its_last_reference():
    layer = nbp.prepare(nbp.conv2d, np.ones((32, 32, 3, 3), "f4"))
    layer(np.ones((32, 8, 8), "f4"))
    held, layer = weakref.ref(layer._arguments["weight"]), None
    assert held() is None


def test_threads_share_a_layer():
    rng = np.random.default_rng(0)
    weight = rng.standard_normal((64, 32, 3, 3), "f4")
    xs = [rng.standard_normal((32, 9, 5 + n % 12), "f4") for n in range(200)]
    with ThreadPoolExecutor(8) as pool:
        ys = [*pool.map(nbp.prepare(nbp.conv2d, weight), xs)]
    for y, expected in zip(ys, map(nbp.prepare(nbp.conv2d, weight), xs), strict=True):
        assert_array_equal(y, expected)


WEIGHT = np.ones((4, 2, 3))


@pytest.mark.parametrize(
    ("args", "options", "error", "text"),
    [
        ((nbp.max_pool1d, 2), {}, TypeError, "must be a convolution"),
        ((nbp.conv1d_backward, (2, 5), WEIGHT), {}, TypeError, "must be a convolution"),
        ((np.sum, WEIGHT), {}, TypeError, "numbapool's operations"),
        ((nbp.conv1d,), {}, TypeError, "weight"),
        ((nbp.conv1d, WEIGHT), {"out": WEIGHT}, TypeError, "layer's call"),
        ((nbp.conv1d, WEIGHT), {"clip": 0}, ValueError, "clip must be"),
        ((nbp.conv1d, WEIGHT), {"clip": ("0", 1)}, ValueError, "clip must be"),
        ((nbp.conv1d, WEIGHT), {"clip": (1, 0)}, ValueError, "low <= high"),
        ((nbp.conv1d, WEIGHT), {"clip": (np.nan, 0)}, ValueError, "NaN"),
        ((nbp.conv1d_backward_input, (2, 5), WEIGHT.shape), {}, TypeError, "values of weight"),
    ],
)
def test_bad_arguments_are_refused_at_once(args, options, error, text):
    with pytest.raises(error, match=text):
        nbp.prepare(*args, **options)


@pytest.mark.parametrize(
    ("args", "options", "text"),
    [
        ((nbp.conv1d, WEIGHT), {"stride": 0}, "conv1d: stride"),
        ((nbp.conv1d, WEIGHT, np.ones(3)), {}, "bias must have shape"),
        ((nbp.conv1d, WEIGHT), {"algorithm": "best"}, "algorithm"),
        ((nbp.conv1d_backward_input, (3, 5), WEIGHT), {}, "x must have 2 channels"),
    ],
)
def test_the_functions_own_errors_come_with_the_first_call(args, options, text):
    with pytest.raises(ValueError, match=text):
        nbp.prepare(*args, **options)(np.ones((2, 5)))


def test_an_add_of_another_shape_is_refused():
    with pytest.raises(ValueError, match=r"conv1d: add must have shape \(4, 3\), got \(3,\)"):
        nbp.prepare(nbp.conv1d, WEIGHT)(np.ones((2, 5)), add=np.ones(3))


@pytest.mark.parametrize("function", [nbp.conv2d, nbp.conv_transpose2d])
def test_a_call_that_is_cut_into_blocks_packs_its_own_weights(function):
    rng = np.random.default_rng(0)
    x, weight = (rng.standard_normal(s, "f4") for s in [(8, 64, 100, 100), (64, 64, 3, 3)])
    layer, expected = nbp.prepare(function, weight), function(x[..., 1:].copy(), weight)
    assert_close(layer(x[..., 1:]), expected)
    out = np.empty((*expected.shape[:-1], expected.shape[-1] + 1), "f4")[..., 1:]
    assert_close(layer(x[..., 1:].copy(), out=out), expected)
