"""Lower the sizes from which paths are taken, so that small arrays reach them."""

import contextlib
from unittest import mock

import numpy as np

from numbapool._cpu import convolve
from numbapool._cpu.convolve import fourier, separable
from numbapool._cpu.convolve.fourier import plan as tiles
from numbapool._cpu.pool import at_once
from numbapool._cpu.pool.lines import plan as strips
from numbapool._cpu.statistics import histograms, networks, sliding
from numbapool._dispatch import execution, filters, large, plans

from .plans import replanned


def small_pieces(nbytes):
    """Whatever would be copied is cut into pieces of about that size."""
    limits = [mock.patch.object(module, "COPIED_BYTES", 0) for module in (execution, plans)]
    return replanned(*limits, mock.patch.object(large, "PIECE_BYTES", nbytes))


def small_transforms():
    """On the smallest tiles, and with a transform for even one window."""
    planned, cheapest = tiles.plan_tiles, convolve._cheapest

    def choose(problem, work, weights):
        fits = fourier.fits(problem, work, weights)
        return (1.0, fourier) if fits else cheapest(problem, work, weights)

    return replanned(
        mock.patch.multiple(convolve, _cheapest=choose, _clipping_pays=lambda *_: False),
        mock.patch.object(fourier, "_LEAST_TAPS", 2),
        mock.patch.multiple(
            tiles,
            sides_of=tiles.sides_of.__wrapped__,
            plan_tiles=lambda *args: planned(*args)._replace(cycles=0.0),
            _pair_cycles=lambda work, sides: np.prod(sides) ** 1.5,
        ),
    )


def short_lines():
    return replanned(
        mock.patch.multiple(strips, LEAST_LINE=8, _LINE_BYTES=1024, _MOST_GROUP=5),
        mock.patch.object(at_once, "_lines_pay"),
        mock.patch.object(execution, "_SMALL_BYTES", 0),
    )


def small_statistics():
    return replanned(
        mock.patch.multiple(histograms, _LEAST_TAPS=6, _LEAST_RESULTS=0, _WIDTH=5, _HEIGHT=4),
        mock.patch.multiple(
            networks, _LEAST_RESULTS=0, _MOST_TAPS=4, _LINE_BYTES=64, _TILE_BYTES=1
        ),
        mock.patch.multiple(sliding, _LEAST_CELLS=30),
    )


def small_filters():
    """Any bare filter is looked at, and a separable one is cut into narrow strips."""
    return replanned(
        mock.patch.multiple(filters, LEAST_CELLS=1, LEAST_LINE=1),
        mock.patch.multiple(separable, _MOST_LINE=4, REGISTERS=1),
    )


@contextlib.contextmanager
def lowered():
    with small_transforms(), short_lines():
        yield
