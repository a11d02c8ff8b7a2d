"""Lp pooling tap by tap, with cells scaled to at most 1 before any power is taken."""

import math

from ..._backend import SINGLE_POWERS, Array
from ..._geometry.convolution import depthwise
from ..._geometry.correlation import (
    backward,
    forward,
    phase_count,
    phases_cover,
    results_of,
    taps_of,
)
from ..._geometry.portable import portable, remembered
from ..._geometry.shapes import volume
from ..._geometry.windows import Window, planes_of
from ..channels import channel_fill
from ..elementwise import signed_by
from ..jit import inlined, kernel
from ..jobs import DOUBLE, HALF, SINGLE, Job, Variant, code_of, has, read_plan, region
from ..launch import run
from ..simd.buffers import Buffer, clear, keep_loops, length
from ..simd.vectors import (
    Vector,
    is_nan,
    lanes,
    load,
    magnitude,
    nan_where,
    power,
    splat,
    store,
    where,
    zeros,
)
from ..tapwise import TapPlan, add_term, fetch_own, fetch_tap, patch_of, plan_taps, put_own, sum_at
from .powers import is_simple, simple_power

SIGNED = 1


@inlined
def _raised(base: Vector, exponent: float) -> Vector:
    if is_simple(exponent):
        return simple_power(base, exponent)
    return power(base, splat(exponent, base))


@inlined
def _sums(words: Buffer, scratch: Buffer) -> tuple[Buffer, Buffer]:
    sums, errors = region(words, scratch, 0), region(words, scratch, 1)
    clear(sums, 0, length(sums))
    clear(errors, 0, length(errors))
    return sums, errors


@kernel
def norm_box(task: int, words: Buffer, scratch: Buffer, x: Buffer, out: Buffer, _: Variant) -> int:
    """Overwrite one box of `out`: a pass for each window's scale, and one for its sum."""
    keep_loops()
    plan, zero = read_plan(words, TapPlan), zeros(scratch, 1)
    patch, (sums, errors) = patch_of(plan, task), _sums(words, scratch)
    cells = region(words, scratch, 2)
    scales = region(words, scratch, 3)
    taps = taps_of(plan.problem.walks)
    clear(scales, 0, length(scales))
    for tap in range(2 * taps):
        fetch_tap(x, 0, plan.problem, patch, tap % taps, cells)
        for at in range(0, patch.cells, lanes(zero)):
            size, scale = magnitude(load(cells, at, zero)), load(scales, at, zero)
            if tap < taps:
                store(scales, at, nan_where(is_nan(size), where(size > scale, size, scale)))
            else:
                add_term(sums, errors, at, _raised(size / scale, plan.exponent))
    for at in range(0, patch.cells, lanes(zero)):
        scale = load(scales, at, zero)
        root = scale * _raised(sum_at(sums, errors, at, zero), 1 / plan.exponent)
        store(sums, at, where((scale > zero) & (scale < splat(math.inf, zero)), root, scale))
    put_own(sums, plan.problem, patch, out, 0)
    return 0


@kernel
def slope_box(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    norms: Buffer,
    tangent: Buffer,
    out: Buffer,
    _: Variant,
) -> int:
    """Overwrite one box of `out`."""
    keep_loops()
    plan, zero = read_plan(words, TapPlan), zeros(scratch, 1)
    patch, (sums, errors) = patch_of(plan, task), _sums(words, scratch)
    cells = region(words, scratch, 2)
    scales = region(words, scratch, 3)
    moves = region(words, scratch, 4)
    fetch_own(norms, plan.problem, patch, scales)
    for tap in range(taps_of(plan.problem.walks)):
        fetch_tap(x, 0, plan.problem, patch, tap, cells)
        fetch_tap(tangent, 0, plan.problem, patch, tap, moves)
        for at in range(0, patch.cells, lanes(zero)):
            cell = load(cells, at, zero)
            share = _raised(magnitude(cell) / load(scales, at, zero), plan.exponent - 1)
            add_term(sums, errors, at, signed_by(share * load(moves, at, zero), cell))
    for at in range(0, patch.cells, lanes(zero)):
        store(sums, at, sum_at(sums, errors, at, zero))
    put_own(sums, plan.problem, patch, out, 0)
    return 0


@kernel
def spread_box(
    task: int,
    words: Buffer,
    scratch: Buffer,
    x: Buffer,
    norms: Buffer,
    grad: Buffer,
    out: Buffer,
    variant: Variant,
) -> int:
    """Overwrite one box of one phase of `out`. A missing window reads as a zero norm."""
    keep_loops()
    plan, zero = read_plan(words, TapPlan), zeros(scratch, 1)
    patch, (sums, errors) = patch_of(plan, task), _sums(words, scratch)
    cells = region(words, scratch, 2)
    scales = region(words, scratch, 3)
    grads = region(words, scratch, 4)
    fetch_own(x, plan.problem, patch, cells)
    for tap in range(taps_of(plan.problem.walks)):
        fetch_tap(norms, 0, plan.problem, patch, tap, scales)
        fetch_tap(grad, 0, plan.problem, patch, tap, grads)
        for at in range(0, patch.cells, lanes(zero)):
            scale = load(scales, at, zero)
            share = _raised(magnitude(load(cells, at, zero)) / scale, plan.exponent)
            add_term(sums, errors, at, where(scale == zero, zero, share * load(grads, at, zero)))
    for at in range(0, patch.cells, lanes(zero)):
        cell = load(cells, at, zero)
        value = splat(plan.factor, zero) * sum_at(sums, errors, at, zero)
        if has(variant, SIGNED):
            value = signed_by(value, cell)
        elif plan.exponent != 0:
            value = where(cell == zero, zero, value)
        store(sums, at, value)
    put_own(sums, plan.problem, patch, out, 0)
    return 0


@remembered
def _plan_forward(window: Window, work: int, power: float) -> tuple[Job, TapPlan]:
    return plan_taps(forward(depthwise(window)), work, 0, power, 1.0)


@portable
def _work_for(x: Array, out: Array, power: float) -> int:
    is_single = code_of(x) in (HALF, SINGLE) and code_of(out) in (HALF, SINGLE)
    return SINGLE if is_single and SINGLE_POWERS[0] <= power <= SINGLE_POWERS[1] else DOUBLE


@portable
def norm(x: Array, out: Array, window: Window, power: float) -> None:
    job, plan = _plan_forward(window, _work_for(x, out, power), power)
    run(norm_box, job, plan, x, out, None, None)


@portable
def slope(x: Array, norms: Array, tangent: Array, out: Array, window: Window, power: float) -> None:
    job, plan = _plan_forward(window, _work_for(x, out, power), power)
    run(slope_box, job, plan, x, norms, tangent, out)


@portable
def spread(
    x: Array,
    norms: Array,
    grad: Array,
    out: Array,
    window: Window,
    exponent: float,
    factor: float,
    signed: bool,
) -> None:
    conv, work = depthwise(window), _work_for(x, out, exponent + 1)
    if not phases_cover(conv):
        channel_fill(None, out, planes_of(window))
    for phase in range(phase_count(conv)):
        problem = backward(conv, phase)
        if volume(results_of(problem.walks)):
            job, plan = plan_taps(problem, work, SIGNED if signed else 0, exponent, factor)
            run(spread_box, job, plan, x, norms, grad, out)
