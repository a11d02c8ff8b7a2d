"""Lp pooling and its derivatives. Cells are scaled to at most 1 before any power is taken."""

import functools
import math
from collections.abc import Callable
from typing import Any, NamedTuple

from .._backend import SINGLE_POWERS
from .._geometry.dtypes import FLOAT64, Dtype, precise
from .._geometry.windows import Window
from .arrays import View
from .numbers import Build, reader, signed_by, summing, writer
from .runtime.session import Session
from .runtime.threads import each_thread, launch_each
from .runtime.toolkit import device
from .windows import Grid, axis_functions, cell_grid, cell_kernel, folder, window_grid


class Lp(NamedTuple):
    grid: Grid
    exponent: Any
    factor: Any


@functools.cache
def _raising(work: Any) -> Any:
    @device
    def raised(base: Any, exponent: Any) -> Any:
        if exponent == work(1):
            return base
        return base * base if exponent == work(2) else work(base**exponent)

    return raised


def _window_kernel(build: Build, value_of: Any) -> Callable[..., None]:
    locate, write = axis_functions(build.wide).locate, writer(build.dtypes[3])

    @device
    def run(plan: Lp, pointers: Any, number: int) -> None:
        deep, down, across = plan.grid.axes
        window = locate(number, plan.grid.inner, deep.windows, down.windows, across.windows)
        write(pointers[3], number, value_of(plan, pointers, number, window))

    return each_thread(build.wide, run)


def _norm_kernel(build: Build, work: Any) -> Callable[..., None]:
    read, raised, (add, settle) = reader(build.dtypes[0], work), _raising(work), summing(work, True)
    zero, one, infinity = work(0), work(1), work(math.inf)

    @device
    def widen(scale: Any, at: int, cell: int, x: Any) -> Any:
        size = abs(read(x, at))
        return size if size > scale or size != size else scale

    @device
    def add_power(state: Any, at: int, cell: int, context: Any) -> Any:
        x, scale, power = context
        return add(state[0], state[1], raised(abs(read(x, at)) / scale, power))

    greatest, total = folder(build.wide, widen), folder(build.wide, add_power)

    @device
    def norm(plan: Lp, pointers: Any, number: int, window: Any) -> Any:
        scale = greatest(plan.grid, window, zero, pointers[0])
        if not zero < scale < infinity:
            return scale
        rough, error = total(plan.grid, window, (zero, zero), (pointers[0], scale, plan.exponent))
        return scale * raised(settle(rough, error), one / plan.exponent)

    return _window_kernel(build, norm)


def _slope_kernel(build: Build, work: Any) -> Callable[..., None]:
    read, read_tangent = reader(build.dtypes[0], work), reader(build.dtypes[2], work)
    raised, (add, settle), zero = _raising(work), summing(work, True), work(0)

    @device
    def add_share(state: Any, at: int, cell: int, context: Any) -> Any:
        pointers, norm, exponent = context
        value = read(pointers[0], at)
        share = raised(abs(value) / norm, exponent) * read_tangent(pointers[2], at)
        return add(state[0], state[1], signed_by(share, value, zero))

    total = folder(build.wide, add_share)

    @device
    def slope(plan: Lp, pointers: Any, number: int, window: Any) -> Any:
        context = pointers, pointers[1][number], plan.exponent
        rough, error = total(plan.grid, window, (zero, zero), context)
        return settle(rough, error)

    return _window_kernel(build, slope)


def _spread_kernel(build: Build, work: Any, signed: bool) -> Callable[..., None]:
    read, read_grad = reader(build.dtypes[0], work), reader(build.dtypes[2], work)
    raised, write, zero = _raising(work), writer(build.dtypes[3]), work(0)

    @device
    def term(plan: Lp, pointers: Any, number: int, cell: Any, at: int, window: Any) -> Any:
        norm = pointers[1][at]
        if norm == zero:
            return zero
        share = raised(abs(read(pointers[0], number)) / norm, plan.exponent)
        return share * read_grad(pointers[2], at)

    @device
    def finish(plan: Lp, pointers: Any, number: int, total: Any) -> None:
        cell, value = read(pointers[0], number), plan.factor * total
        if signed:
            value = signed_by(value, cell, zero)
        write(pointers[3], number, zero if cell == zero and plan.exponent != zero else value)

    return cell_kernel(build.wide, work, True, term, finish)


def lp_dtype(gpu: Session, dtype: Dtype, power: float) -> Dtype:
    return precise(dtype) if SINGLE_POWERS[0] <= power <= SINGLE_POWERS[1] else FLOAT64


def lp_norm(gpu: Session, x: View, out: View, window: Window, power: float) -> None:
    work = lp_dtype(gpu, out.dtype, power).type
    launch_each(gpu, _norm_kernel, (work,), Lp(window_grid(window), work(power), work(1)), x, out)


def lp_slope(
    gpu: Session, x: View, norms: View, tangent: View, out: View, window: Window, power: float
) -> None:
    work = norms.dtype.type
    plan = Lp(window_grid(window), work(power - 1), work(1))
    launch_each(gpu, _slope_kernel, (work,), plan, x, norms, tangent, out)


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
    work = norms.dtype.type
    plan = Lp(cell_grid(window), work(exponent), work(factor))
    launch_each(gpu, _spread_kernel, (work, signed), plan, x, norms, grad, out)
