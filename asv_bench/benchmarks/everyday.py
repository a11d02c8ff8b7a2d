"""Everyday filters and window statistics, on scikit-image's photos tiled to millions of cells."""

import functools
from typing import NamedTuple

import numpy as np

import numbapool as nbp

GREY, RGB, SIGNAL, VOLUME = (2560, 3072), (1536, 1536, 3), (5_000_000,), (192, 192, 192)
KINDS = {
    "uint8": (GREY, "u1"),
    "uint8 RGB": (RGB, "u1"),
    "uint16": (GREY, "u2"),
    "float32": (GREY, "f4"),
}


class Row(NamedTuple):
    """`job` names what the peers are asked for. `size` is the window's side, or a mode's cells."""

    name: str
    job: str
    shape: tuple
    dtype: str
    size: int

    @property
    def is_rgb(self):
        return self.shape == RGB


FILTERS = [
    *(
        Row(f"Gaussian {n}x{n}, {kind}", "gaussian", *KINDS[kind], n)
        for kind in KINDS
        for n in (5, 9, 33)
    ),
    Row("Gaussian 9x9x9, float32", "gaussian", VOLUME, "f4", 9),
    Row("Sobel, uint8 to int16", "sobel", GREY, "u1", 3),
    *(
        Row(f"Pyramid filter, {kind}", "pyramid", *KINDS[kind], 5)
        for kind in ("uint8", "uint8 RGB")
    ),
    Row("Template of 32x32, uint8", "template", GREY, "u1", 32),
    Row("Disk of 15x15, bool", "disk", GREY, "?", 15),
    Row("Gaussian 9x9 over gaps", "gaps", GREY, "f4", 9),
]
STATISTICS = [
    *(
        Row(f"Median {n}x{n}, {kind}", "median", *KINDS[kind], n)
        for kind in ("uint8", "uint16", "float32")
        for n in (3, 5)
    ),
    Row("Median 15x15, uint8", "median", GREY, "u1", 15),
    *(
        Row(f"Moving {job} of {n}", f"moving {job}", SIGNAL, "f8", n)
        for job in ("median", "variance")
        for n in (31, 1001)
    ),
    *(Row(f"Local variance {n}x{n}", "variance", GREY, "f4", n) for n in (5, 31)),
    Row("Mode 2x2, uint32 labels", "mode", VOLUME, "u4", 4),
    Row("Mode 2x2x2, uint32 labels", "mode", VOLUME, "u4", 8),
    Row("Mode 2x2x2, uint64 labels", "mode", VOLUME, "u8", 8),
]
SCIPY_MEDIANS = [
    Row("Median 9x9, float32", "float median", (1024, 1024), "f4", 9),
    Row("Median 3x3x3, float32", "float median", (100, 100, 100), "f4", 3),
]


def array_of(row):
    from skimage import data

    rng = np.random.default_rng(0)
    if row.shape == SIGNAL:
        x = rng.standard_normal(SIGNAL) + np.sin(np.arange(SIGNAL[0]) / 5000)
        return np.where(rng.random(SIGNAL) < 0.05, np.nan, x)
    if len(row.shape) == 3 and not row.is_rgb:  # each slice is a crop, a little further on
        side = row.shape[-1]
        x = np.stack(
            [data.camera()[100 + n : 100 + n + side, 150 : 150 + side] for n in range(side)]
        )
    else:
        photo = data.astronaut() if row.is_rgb else data.camera()
        x = np.tile(photo, np.floor_divide(row.shape, photo.shape))
    if row.job in ("mode", "disk"):
        return (x // 64 if row.job == "mode" else x > 127).astype(row.dtype)
    x = x if row.dtype == "u1" else (256 * (x + rng.random(x.shape, "f4") * 0.99)).astype(row.dtype)
    return np.where(rng.random(x.shape) < 0.05, np.float32(np.nan), x) if row.job == "gaps" else x


def sigma_of(size):
    return size / 6


def weight_of(row, x):
    """In NumPy's default dtypes, as a user would write it."""
    places, binomial = np.arange(row.size) - row.size // 2, np.array([1, 4, 6, 4, 1]) / 16
    taps = np.exp(-(places**2) / (2 * sigma_of(row.size) ** 2))
    makers = {
        "sobel": lambda: np.outer([1, 2, 1], [-1, 0, 1]),
        "pyramid": lambda: np.outer(binomial, binomial),
        "template": lambda: x[200 : 200 + row.size, 200 : 200 + row.size].copy(),
        "disk": lambda: places[:, None] ** 2 + places**2 <= places[0] ** 2,
        "gaussian": lambda: functools.reduce(
            np.multiply.outer, [taps / taps.sum()] * (x.ndim - row.is_rgb)
        ),
    }
    return makers.get("gaussian" if row.job == "gaps" else row.job, lambda: None)()


def call_of(row, x):
    size, rank, weight = row.size, x.ndim - row.is_rgb, weight_of(row, x)
    same = {"padding": size // 2, "padding_mode": "reflect", "channels_last": row.is_rgb}
    edge, past = same | {"padding_mode": "replicate"}, {"padding": [(size - 1, 0)], "skipna": True}
    name, args, options = {
        "gaussian": ("conv", [weight], same | {"dtype": x.dtype}),
        "sobel": ("conv", [weight], same | {"dtype": "i2"}),
        "pyramid": ("conv", [weight], same | {"stride": 2, "dtype": x.dtype}),
        "template": ("conv", [weight], {"dtype": "f4"}),
        "disk": ("conv", [weight], same | {"dtype": "i2"}),
        "gaps": ("conv", [weight], same | {"skipna": True, "dtype": x.dtype}),
        "median": ("median_pool", [size, 1], edge | {"dtype": x.dtype}),
        "float median": ("median_pool", [size, 1], edge),
        "moving median": ("median_pool", [size, 1], past),
        "moving variance": ("var_pool", [size, 1], past),
        "variance": ("var_pool", [size, 1], same),
        "mode": ("mode_pool", [(size // 4, 2, 2)], {}),
    }[row.job]
    return functools.partial(getattr(nbp, f"{name}{rank}d"), x, *args, **options)


class Everyday:
    rows = FILTERS + STATISTICS + SCIPY_MEDIANS
    params, param_names = [row.name for row in rows], ("row",)

    def setup(self, name):
        (row,) = (row for row in self.rows if row.name == name)
        self.call = call_of(row, array_of(row))
        self.call()

    def time_forward(self, _):
        self.call()

    peakmem_forward = time_forward
