"""Lp pooling and its derivatives, in float64: a power magnifies the rounding of its base."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from .._geometry.windows import Window
from .arrays import View
from .numbers import Build, reader, signed_by, summing, writer
from .session import Session
from .threads import each_thread, launch_each
from .toolkit import device
from .windows import Grid, cell_grid, cell_kernel, folder, walks, window_grid

_add, _settle = summing(np.float64, True)


class Lp(NamedTuple):
    grid: Grid
    exponent: float
    factor: float


@device
def _raised(base: float, exponent: float) -> float:
    return base if exponent == 1 else base * base if exponent == 2 else base**exponent


def _window_kernel(build: Build, value_of: Any) -> Callable[..., None]:
    locate, write = walks(build.wide).locate, writer(build.dtypes[3])

    @device
    def run(plan: Lp, pointers: Any, number: int) -> None:
        deep, down, across = plan.grid.axes
        window = locate(number, plan.grid.inner, deep.windows, down.windows, across.windows)
        write(pointers[3], number, value_of(plan, pointers, number, window))

    return each_thread(build.wide, run)


def _norm_kernel(build: Build) -> Callable[..., None]:
    read = reader(build.dtypes[0], np.float64)

    @device
    def widen(scale: float, at: int, cell: int, x: Any) -> float:
        size = abs(read(x, at))
        return size if size > scale or size != size else scale

    @device
    def add(state: Any, at: int, cell: int, context: Any) -> Any:
        x, scale, power = context
        return _add(state[0], state[1], _raised(abs(read(x, at)) / scale, power))

    greatest, total = folder(build.wide, widen), folder(build.wide, add)

    @device
    def norm(plan: Lp, pointers: Any, number: int, window: Any) -> float:
        scale = greatest(plan.grid, window, 0.0, pointers[0])
        if not 0 < scale < math.inf:
            return scale
        rough, error = total(plan.grid, window, (0.0, 0.0), (pointers[0], scale, plan.exponent))
        return scale * _raised(_settle(rough, error), 1 / plan.exponent)

    return _window_kernel(build, norm)


def _slope_kernel(build: Build) -> Callable[..., None]:
    read, read_tangent = reader(build.dtypes[0], np.float64), reader(build.dtypes[2], np.float64)

    @device
    def add(state: Any, at: int, cell: int, context: Any) -> Any:
        pointers, norm, power = context
        value = read(pointers[0], at)
        share = _raised(abs(value) / norm, power - 1) * read_tangent(pointers[2], at)
        return _add(state[0], state[1], signed_by(share, value, 0.0))

    total = folder(build.wide, add)

    @device
    def slope(plan: Lp, pointers: Any, number: int, window: Any) -> float:
        rough, error = total(
            plan.grid, window, (0.0, 0.0), (pointers, pointers[1][number], plan.exponent)
        )
        return _settle(rough, error)

    return _window_kernel(build, slope)


def _spread_kernel(build: Build, signed: bool) -> Callable[..., None]:
    read, read_grad, write = (
        reader(build.dtypes[0], np.float64),
        reader(build.dtypes[2], np.float64),
        writer(build.dtypes[3]),
    )

    @device
    def term(plan: Lp, pointers: Any, number: int, cell: Any, at: int, window: Any) -> float:
        norm = pointers[1][at]
        if norm == 0:
            return 0.0
        return _raised(abs(read(pointers[0], number)) / norm, plan.exponent) * read_grad(
            pointers[2], at
        )

    @device
    def finish(plan: Lp, pointers: Any, number: int, total: float) -> None:
        cell, value = read(pointers[0], number), plan.factor * total
        if signed:
            value = signed_by(value, cell, 0.0)
        write(pointers[3], number, 0.0 if cell == 0 and plan.exponent != 0 else value)

    return cell_kernel(build.wide, np.float64, True, term, finish)


def lp_norm(gpu: Session, x: View, out: View, window: Window, power: float) -> None:
    launch_each(gpu, _norm_kernel, (), Lp(window_grid(window), power, 1.0), x, out)


def lp_slope(
    gpu: Session, x: View, norms: View, tangent: View, out: View, window: Window, power: float
) -> None:
    launch_each(gpu, _slope_kernel, (), Lp(window_grid(window), power, 1.0), x, norms, tangent, out)


def lp_spread(
    gpu: Session,
    x: View,
    norms: View,
    grad: View,
    out: View,
    window: Window,
    exponent: float,
    factor: float,
    signed: bool,
) -> None:
    launch_each(
        gpu, _spread_kernel, (signed,), Lp(cell_grid(window), exponent, factor), x, norms, grad, out
    )
