"""Windows over gaps beside astropy's and xarray's, in memory and on Dask."""

import dask.array as da
import numpy as np
import pytest
import xarray as xr
from astropy.convolution import convolve
from skimage import data

import numbapool as nbp

RNG = np.random.default_rng(0)
lazily = pytest.mark.parametrize("is_lazy", [False, True])


def holed(array, share=0.3):
    return np.where(RNG.random(array.shape) < share, np.nan, array)


@lazily
@pytest.mark.parametrize(
    ("mode", "theirs"),
    [
        ("zeros", {}),
        (None, {"fill_value": np.nan}),
        ("replicate", {"boundary": "extend"}),
        ("circular", {"boundary": "wrap"}),
    ],
)
@pytest.mark.filterwarnings("ignore:nan_treatment")
def test_astropys_convolve(is_lazy, mode, theirs):
    x, weight = holed(data.camera()[:300, :300]), np.outer(RNG.random(5), RNG.random(7))
    x[40:60, 90:120] = np.nan
    given = da.from_array(x, 110) if is_lazy else x
    y = nbp.conv2d(given, np.flip(weight), padding="same", padding_mode=mode, skipna=True)
    np.testing.assert_allclose(y, convolve(x, weight, normalize_kernel=False, **theirs), 1e-11)


def weather(is_lazy):
    labels = {"time": np.arange(23), "lat": np.linspace(40, 50, 8), "lon": np.arange(0, 360, 40)}
    variables = {
        "rain": (("time", "lat", "lon"), holed(RNG.random((23, 8, 9))), {"units": "mm"}),
        "height": (("lon", "lat"), holed(RNG.random((9, 8)))),
        "sun": ("lat", RNG.random(8)),
        "note": ("time", list("abcdefghijklmnopqrstuvw")),
    }
    dataset = xr.Dataset(variables, labels, {"title": "weather"})
    return dataset.chunk(time=10, lat=3) if is_lazy else dataset


NAMES = {"mean": "avg", "sum": "sum", "max": "max", "median": "median", "var": "var"}


@lazily
@pytest.mark.parametrize("name", NAMES)
def test_rolling(is_lazy, name):
    rain, more = weather(is_lazy).rain, {"count_include_pad": False} if name == "mean" else {}
    function = getattr(nbp, f"{NAMES[name]}_pool1d")
    y = function(rain, 5, 1, "same", skipna=True, min_count=4, axes="time", **more)
    assert (y.chunks is not None) == is_lazy
    xr.testing.assert_allclose(
        y, getattr(rain.compute().rolling(time=5, center=True, min_periods=4), name)()
    )


@lazily
@pytest.mark.parametrize("name", NAMES)
@pytest.mark.filterwarnings("ignore:All-NaN", "ignore:Degrees of freedom", "ignore:Mean of empty")
def test_coarsening_a_dataset(is_lazy, name):
    dataset = weather(is_lazy)
    y = getattr(nbp, f"{NAMES[name]}_pool2d")(dataset, (2, 3), skipna=True, axes=("lat", "lon"))
    assert (y.rain.chunks is not None, y.attrs, y.rain.attrs) == (
        is_lazy,
        dataset.attrs,
        {"units": "mm"},
    )
    xr.testing.assert_identical(y.note, dataset.note)
    expected = getattr(dataset.drop_vars("note").compute().coarsen(lat=2, lon=3), name)()
    xr.testing.assert_allclose(y.drop_vars("note"), expected)


def test_a_filter_on_a_dataset_and_what_is_refused():
    dataset, weight = weather(False), np.ones((3, 3))
    options = {"padding": "same", "skipna": True, "axes": ("lat", "lon")}
    y = nbp.conv2d(dataset.drop_vars("sun"), weight, **options)
    xr.testing.assert_identical(y.height, nbp.conv2d(dataset.height, weight, **options))
    with pytest.raises(ValueError, match="the variable 'sun' must have all of"):
        nbp.conv2d(dataset, weight, **options)
    with pytest.raises(TypeError, match=r"^max_pool2d: .* in the variable 'note'"):
        nbp.max_pool2d(dataset, 2, axes=("time", "lat"))
    with pytest.raises(ValueError, match="the axes of a Dataset must be among"):
        nbp.max_pool1d(dataset, 2)


def test_a_labelled_filter_names_a_datasets_axes():
    dataset = weather(False)[["height"]]
    weight = xr.DataArray(RNG.random((2, 3)), dims=("lat", "lon"))
    xr.testing.assert_allclose(
        nbp.conv2d(dataset, weight).height, nbp.conv2d(dataset.height, weight)
    )


def test_min_count_of_a_variable_that_lacks_a_dimension():
    dataset = xr.Dataset({"plane": (("y", "x"), np.ones((4, 2))), "line": ("y", [1, 3, np.nan, 5])})
    y = nbp.avg_pool2d(dataset, 2, skipna=True, min_count=3, axes=("y", "x"))
    np.testing.assert_array_equal(y.line, [2, np.nan])
