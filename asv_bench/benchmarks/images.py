"""Windows over images, rasters and signals, of about ten million cells each."""

import functools
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

import numbapool as nbp

GREY, RGB, SIGNAL, VOLUME = (2800, 3600), (1600, 2100, 3), (10_000_000,), (216, 216, 216)


@dataclass(frozen=True)
class Row:
    """`job` names what the peers are asked for, with a window of `size` a side."""

    name: str
    job: str
    shape: tuple
    dtype: str
    size: int
    view: Callable = field(default=lambda x: x)


def _rows():
    kinds = {"uint8 grey": (GREY, "u1"), "uint8 RGB": (RGB, "u1"), "float32": (GREY, "f4")}
    for kind, held in kinds.items():
        yield from (Row(f"Dilation {n}x{n}, {kind}", "dilate", *held, n) for n in (3, 7, 15))
    yield Row("Halving, uint8 RGB", "halve", RGB, "u1", 2)
    yield Row("Halving, uint16", "halve", GREY, "u2", 2)
    yield Row("Halving, float32", "halve", GREY, "f4", 2)
    yield Row("Halving, Fortran order", "halve", GREY, "f4", 2, np.asfortranarray)
    yield Row("Halving, a crop", "halve", (3000, 4000), "f4", 2, lambda x: x[100:-100, 150:-250])
    for kind in "uint8 grey", "float32":
        yield from (Row(f"Box mean {n}x{n}, {kind}", "box", *kinds[kind], n) for n in (5, 15, 51))
    yield from (Row(f"Filter {n}x{n}", "filter", GREY, "f4", n) for n in (3, 5, 9, 15, 31, 65, 101))
    yield from (Row(f"FIR of {n} taps", "fir", SIGNAL, "f4", n) for n in (64, 511, 4095, 48000))
    yield Row("Filter 21x21x21", "fir", VOLUME, "f4", 21)
    for job in "mean", "max":
        yield from (Row(f"Moving {job} of {n}", f"move_{job}", SIGNAL, "f8", n) for n in (30, 1000))
    yield Row("Block means along time", "blocks", (240, 180, 240), "f4", 12)


ROWS = list(_rows())


def arrays_of(row):
    """`x`, and a filter."""
    rng = np.random.default_rng(0)
    x = rng.random(row.shape, "f8" if row.dtype == "f8" else "f4")
    if row.job.startswith("move"):
        x[rng.random(row.shape, "f4") < 0.05] = np.nan
    if np.dtype(row.dtype).kind == "u":
        x = (x * np.iinfo(row.dtype).max).astype(row.dtype)
    taps = (row.size,) * len(row.shape) if row.job in ("filter", "fir") else ()
    return row.view(x), rng.standard_normal(taps, "f4")


def call_of(row, x, weight):
    size, last, past = row.size, {"channels_last": row.shape == RGB}, [(row.size - 1, 0)]
    function, args, options = {
        "dilate": (nbp.max_pool2d, (size, 1, "same"), last),
        "halve": (nbp.avg_pool2d, (2,), last | {"dtype": row.dtype}),
        "box": (nbp.avg_pool2d, (size, 1, "same"), {"padding_mode": "reflect", "dtype": row.dtype}),
        "filter": (nbp.conv2d, (weight, None, 1, "same"), {"padding_mode": "reflect"}),
        "fir": (nbp.conv1d if x.ndim == 1 else nbp.conv3d, (weight, None, 1, "same_lower"), {}),
        "move_mean": (
            nbp.avg_pool1d,
            (size, 1, past),
            {"count_include_pad": False, "skipna": True},
        ),
        "move_max": (nbp.max_pool1d, (size, 1, past), {"skipna": True}),
        "blocks": (nbp.avg_pool1d, (size,), {"axes": 0}),
    }[row.job]
    return functools.partial(function, x, *args, **options)


class Images:
    params, param_names = [row.name for row in ROWS], ("row",)

    def setup(self, name):
        (row,) = (row for row in ROWS if row.name == name)
        self.call = call_of(row, *arrays_of(row))
        self.call()

    def time_forward(self, _):
        self.call()

    peakmem_forward = time_forward
