"""What earlier releases stored still opens. `stored/write.py` made the files."""

import pickle
from pathlib import Path

import numpy as np

import numbapool as nbp

from .checks import assert_close

FORMAT_1 = Path(__file__).parent / "stored" / "format1"


def stored(name):
    return pickle.loads((FORMAT_1 / f"{name}.pickle").read_bytes())


def test_pickled_layers():
    for layer, x, y in stored("layers"):
        assert layer(x).dtype == y.dtype
        assert_close(layer(x), y)


def test_saved_indices():
    for x, options, y, indices in stored("indices"):
        np.testing.assert_equal(nbp.max_pool2d(x, 2, return_indices=True, **options), (y, indices))
        unpooled = nbp.max_unpool2d(y, indices, 2, **options)
        np.testing.assert_array_equal(unpooled, np.where(np.isin(x, y), x, 0))
