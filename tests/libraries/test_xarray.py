"""A `DataArray` keeps its labels."""

import pickle

import dask
import numpy as np
import pandas as pd
import pytest
import xarray as xr

import numbapool as nbp

from .test_dask import refuse_to_compute


@pytest.fixture
def rain():
    coordinates = {
        "time": pd.date_range("2001-01-01", periods=8),
        "lat": ("lat", np.arange(60, 48, -2), {"units": "degrees_north"}),
        "station": list("abcd"),
        "height": (("station", "lat"), np.arange(24, dtype="f4").reshape(4, 6)),
        "run": 3,
    }
    cells = np.random.default_rng(0).random((8, 6, 4))
    return xr.DataArray(cells, coordinates, ("time", "lat", "station"), "rain", {"units": "mm"})


def test_block_means_are_those_of_coarsen(rain):
    y = nbp.avg_pool2d(rain, (3, 2), axes=("lat", "time"))
    expected = rain.coarsen(lat=3, time=2).mean()
    xr.testing.assert_allclose(y, expected)
    assert (y.name, y.attrs, y.lat.attrs, y.height.dtype) == (
        "rain",
        rain.attrs,
        rain.lat.attrs,
        "f4",
    )


def test_an_odd_same_window_keeps_every_label(rain):
    y = nbp.conv3d(rain, np.ones((3, 1, 3)), padding="same", axes=rain.dims)
    xr.testing.assert_identical(y.coords.to_dataset(), rain.coords.to_dataset())


@pytest.mark.parametrize(
    ("call", "centres"),
    [
        (lambda x: nbp.max_pool1d(x, 2, 1, "full", axes="lat"), [61, 59, 57, 55, 53, 51, 49]),
        (lambda x: nbp.sum_pool1d(x, 2, 3, dilation=2, axes="lat"), [58, 52]),
        (lambda x: nbp.adaptive_avg_pool1d(x, 4, axes="lat"), [59, 57, 53, 51]),
        (
            lambda x: nbp.conv_transpose1d(x[:, :2], [1.0, 1.0], stride=2, axes="lat"),
            [60.5, 59.5, 58.5, 57.5],
        ),
    ],
)
def test_numbers_become_the_centres(rain, call, centres):
    assert call(rain).lat.values.tolist() == centres


def test_times_of_another_calendar():
    days = xr.date_range("2001-02-29", periods=4, calendar="360_day", use_cftime=True)
    y = nbp.avg_pool1d(xr.DataArray(np.ones(4), {"time": days}), 2, axes="time")
    assert y.time.dt.strftime("%m-%d %H").values.tolist() == ["02-29 12", "03-01 12"]


def test_labels_without_a_centre_are_dropped(rain):
    assert {*nbp.max_pool1d(rain, 2, axes="station").coords} == {*rain.coords} - {"station"}
    y = nbp.fractional_max_pool1d(rain, 2, 3, samples=0.5, axes="lat")
    assert {*y.coords} == {"time", "station", "run"}


def test_it_stays_lazy(rain):
    with dask.config.set(scheduler=refuse_to_compute):
        y = nbp.max_pool2d(rain.chunk(time=3, lat=4), 2, axes=("time", "lat"))
    assert y.chunks
    xr.testing.assert_identical(y.compute(), nbp.max_pool2d(rain, 2, axes=("time", "lat")))


def test_positions_give_what_names_give_and_nothing_is_computed(rain):
    with dask.config.set(scheduler=refuse_to_compute):
        pairs = [
            (nbp.avg_pool1d(rain.chunk(), 2, axes=n), d)
            for n, d in [(0, "time"), (None, "station")]
        ]
        y, indices = nbp.max_pool1d(rain.chunk(), 2, return_indices=True)
        grad = nbp.max_pool1d_backward(y, rain.chunk(), 2)
    for lazy, dim in pairs:
        xr.testing.assert_identical(lazy.compute(), nbp.avg_pool1d(rain, 2, axes=dim))
    np.testing.assert_array_equal(grad, nbp.max_unpool1d(y, indices, 2))


@pytest.mark.parametrize(("kernel", "padding"), [(5, [(4, 0)]), (4, "same_lower"), (2, "same")])
def test_an_axis_that_keeps_its_size_keeps_its_labels(rain, kernel, padding):
    y = nbp.avg_pool1d(rain, kernel, 1, padding, axes="time")
    assert y.coords.identical(rain.coords)
    assert (rain - y).shape == rain.shape


@pytest.mark.parametrize(("kernel", "ceil_mode"), [(4, False), (7, False), (7, True), (500, True)])
def test_windows_that_tile_get_the_very_labels_of_coarsen(kernel, ceil_mode):
    x = xr.DataArray(np.ones(1801), {"lat": np.linspace(-90, 90, 1801)})
    y = nbp.avg_pool1d(x, kernel, ceil_mode=ceil_mode, axes="lat")
    xr.testing.assert_identical(
        y, x.coarsen(lat=kernel, boundary="pad" if ceil_mode else "trim").mean()
    )


def test_a_labelled_filter_is_matched_by_its_names(rain):
    weight = xr.DataArray(np.arange(6.0).reshape(2, 3), dims=("lat", "time"))
    expected = nbp.conv2d(rain.values, weight.values.T, axes=(0, 1))
    for axes in None, ("time", "lat"), ("lat", "time"):
        np.testing.assert_allclose(nbp.conv2d(rain, weight, axes=axes), expected)
    gradient = nbp.conv2d_backward_weight(expected, rain, weight, axes=(0, 1))
    np.testing.assert_allclose(
        gradient.T, nbp.conv2d_backward_weight(expected, rain.values, (3, 2), axes=(0, 1))
    )
    with pytest.raises(ValueError, match="weight must have the dimensions"):
        nbp.conv2d(rain, weight, axes=("lat", "station"))


def test_made_up_names_are_positions(rain):
    x, weight = rain.values, np.arange(6.0).reshape(2, 3)
    np.testing.assert_array_equal(
        nbp.conv2d(*map(xr.DataArray, (x, weight))), nbp.conv2d(x, weight)
    )


def test_zones_nullable_integers_and_encodings():
    times = pd.date_range("2001-03-24", periods=4, tz="Europe/Oslo")
    x = xr.DataArray(
        np.ones(4), {"time": times, "n": ("time", pd.array([1, 2, 3, 6], "Int64"))}, "time"
    )
    x.time.encoding = {"units": "hours since 2001-01-01", "chunksizes": (4,)}
    y = nbp.avg_pool1d(x, 2, axes="time")
    assert y.indexes["time"].tolist() == [times[n : n + 2].mean() for n in (0, 2)]
    assert (y.time.dtype, y.n.values.tolist()) == (x.time.dtype, [1.5, 4.5])
    assert y.time.encoding == {"units": "hours since 2001-01-01"}


def test_refusals(rain):
    with pytest.raises(ValueError, match="among the dimensions"):
        nbp.max_pool1d(rain, 2, axes="lon")
    with pytest.raises(ValueError, match="forward function without indices"):
        nbp.max_pool1d(rain, 2, return_indices=True, axes="lat")
    with pytest.raises(ValueError, match="forward function without indices"):
        nbp.max_pool1d_backward(rain, rain, 1, axes="lat")


def test_output_shape_follows_names_and_a_layer_refuses_to_ignore_them(rain):
    along = xr.DataArray([1.0, 1.0], dims="time")
    across = xr.DataArray(np.ones((2, 3)), dims=("station", "lat"))
    for function, weight in (nbp.conv1d, along), (nbp.conv2d, across):
        assert nbp.output_shape(function, rain, weight) == function(rain, weight).shape
        with pytest.raises(ValueError, match="dimensions"):
            nbp.prepare(function, weight)(rain)
    np.testing.assert_allclose(nbp.prepare(nbp.conv2d, across.T)(rain), nbp.conv2d(rain, across))
    with pytest.raises(ValueError, match="dimensions"):
        pickle.loads(pickle.dumps(nbp.prepare(nbp.conv2d, across)))(rain)
