"""Each pair of calls in the manual's tables of equivalents gives the same values."""

import doctest
import re
from pathlib import Path

import astropy.convolution
import bottleneck
import cv2
import numpy as np
import pytest
import xarray as xr
from scipy import ndimage, signal
from skimage import measure

import numbapool as nbp

PAGE = Path(__file__).parents[2] / "docs" / "images-and-signals.md"
PAIRS = re.findall(r"^\| `(.*)` \| `(nbp\..*)` \|$", PAGE.read_text(), re.MULTILINE)
LIBRARIES = {"np": np, "nbp": nbp, "cv2": cv2, "bottleneck": bottleneck}
LIBRARIES |= {"ndimage": ndimage, "signal": signal, "measure": measure, "astropy": astropy}
EXAMPLES = doctest.DocTestParser().get_examples(PAGE.read_text().replace("\n```\n", "\n\n"))
exec("".join(example.source for example in EXAMPLES[:3]), LIBRARIES)  # they make `g`


def test_every_row_is_found():
    assert len(PAIRS) == PAGE.read_text().count("| `nbp.") > 20


@pytest.mark.parametrize(
    ("theirs", "ours"), PAIRS, ids=[pair[0].partition("(")[0] for pair in PAIRS]
)
@pytest.mark.parametrize("side", [4, 5], ids=["even", "odd"])
def test_the_same_values(theirs, ours, side):
    rng = np.random.default_rng(0)
    series, cells = (
        np.where(rng.random(n) < 0.3, np.nan, rng.random(n)) for n in (500, (26, 5, 9))
    )
    labels = {"time": np.arange(26), "lat": np.linspace(40, 50, 5), "lon": np.arange(0, 360, 40)}
    arrays = {
        "x": rng.random((30, 40)),
        "photo": rng.integers(0, 256, (40, 60, 3), np.uint8),
        "series": series,
        "holed": series.reshape(20, 25),
        "w": rng.standard_normal((side, side)),
        "taps": rng.standard_normal(side),
        "rain": xr.DataArray(cells, labels),
    }
    expected, actual = (eval(call, LIBRARIES | arrays) for call in (theirs, ours))
    assert (type(actual), actual.dtype) == (type(expected), expected.dtype)
    if isinstance(expected, xr.DataArray):
        xr.testing.assert_allclose(actual, expected)
    else:
        np.testing.assert_allclose(
            1.0 * actual, expected, atol=1 if actual.dtype in ("u1", "f4") else 1e-12
        )
