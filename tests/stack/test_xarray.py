"""A `DataArray` with `axes` given as names keeps its labels."""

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


def test_without_names_it_gives_a_bare_array(rain):
    for options in {}, {"axes": 0}:
        y = nbp.avg_pool1d(rain.chunk(), 2, **options)
        np.testing.assert_array_equal(y, nbp.avg_pool1d(rain.values, 2, **options), strict=True)
        assert type(y) is np.ndarray


def test_refusals(rain):
    with pytest.raises(ValueError, match="among the dimensions"):
        nbp.max_pool1d(rain, 2, axes="lon")
    with pytest.raises(ValueError, match="forward function without indices"):
        nbp.max_pool1d(rain, 2, return_indices=True, axes="lat")
    with pytest.raises(ValueError, match="forward function without indices"):
        nbp.max_pool1d_backward(rain, rain, 1, axes="lat")
