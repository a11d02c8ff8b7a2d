"""Medians, modes and variances of windows.

`sliding` serves every median and mode. `networks` is for small windows on large arrays, and
`histograms` for large windows on bytes.
"""

from ..._backend import Array
from ..._geometry.dtypes import BOOL
from ..._geometry.spans import as_unsigned
from ..._geometry.windows import Window
from . import histograms, networks, sliding
from .results import ranking
from .variance import window_variance

__all__ = ["window_median", "window_middles", "window_mode", "window_variance"]


def _rank(x: Array, marks: Array | None, out: Array, window: Window, is_mode: bool) -> None:
    if out.size == 0:
        return
    variant = ranking(x.dtype, out.dtype, is_mode)
    out = as_unsigned(out) if out.dtype == BOOL else out
    if not is_mode and histograms.fits(x, out, window):
        histograms.run(x, marks, out, window, variant)
    elif networks.fits(x, out, window):
        networks.run(x, marks, out, window, variant)
    else:
        sliding.run(x, marks, out, None, window, variant)


def window_median(x: Array, marks: Array | None, out: Array, window: Window) -> None:
    _rank(x, marks, out, window, False)


def window_mode(x: Array, marks: Array | None, out: Array, window: Window) -> None:
    _rank(x, marks, out, window, True)


def window_middles(
    x: Array, marks: Array | None, lower: Array, upper: Array, window: Window
) -> None:
    if lower.size:
        variant = ranking(x.dtype, x.dtype, False)._replace(indexed=True)
        sliding.run(x, marks, lower, upper, window, variant)
