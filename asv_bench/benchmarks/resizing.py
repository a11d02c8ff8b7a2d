"""Resizing: training steps on feature maps, and single images."""

import itertools
from typing import NamedTuple

import numpy as np

import numbapool as nbp

from .images import GREY, RGB


class Row(NamedTuple):
    """A step has a gradient. Its `shape` is channels-first, even if it runs channels-last."""

    name: str
    shape: tuple
    dtype: str
    mode: str
    size: tuple
    last: bool
    is_step: bool


def _rows():
    sides = {"2x up": (32, 64), "odd up": (33, 57), "2x down": (64, 32), "odd down": (75, 29)}
    for mode, kind, last in itertools.product(("nearest", "linear", "cubic"), sides, (False, True)):
        (old, new), name = sides[kind], f"Step, {mode}, {kind}, {'last' if last else 'first'}"
        yield Row(name, (8, 64, old, old), "f4", mode, (new, new), last, True)
    for kind, (shape, dtype) in {"uint8 RGB": (RGB, "u1"), "float32": (GREY, "f4")}.items():
        for mode, factor in itertools.product(("linear", "cubic", "area-exact"), (0.37, 1.5)):
            if mode != "area-exact" or factor < 1:
                size, name = tuple(int(n * factor) for n in shape[:2]), f"{kind}, {mode}, {factor}x"
                yield Row(name, shape, dtype, mode, size, len(shape) == 3, False)


ROWS = list(_rows())


def arrays_of(row):
    """`x`, and a gradient for a step."""
    rng = np.random.default_rng(0)
    if not row.is_step:
        return [(255 * rng.random(row.shape, "f4")).astype(row.dtype)]
    both = (rng.standard_normal(shape, "f4") for shape in (row.shape, row.shape[:2] + row.size))
    return [np.moveaxis(array, 1, -1).copy() if row.last else array for array in both]


def call_of(row, x, grad=None):
    options = {"size": row.size, "mode": row.mode, "channels_last": row.last}
    if not row.is_step:
        return lambda: [nbp.interpolate2d(x, **options, dtype=x.dtype)]
    return lambda: [nbp.interpolate2d(x, **options), nbp.interpolate2d_backward(grad, x, **options)]


class Resizing:
    params, param_names = [row.name for row in ROWS], ("row",)

    def setup(self, name):
        (row,) = (row for row in ROWS if row.name == name)
        self.call = call_of(row, *arrays_of(row))
        self.call()

    def time_call(self, _):
        self.call()
