"""Reduce a line along itself."""

from ...._geometry.rounding import ceil_div
from ...._jit.compiler import inlined, routine
from ...runtime.jobs import count_to, read_plan, region
from ...simd.buffers import Buffer, keep_loops, length, section
from ...simd.spaced import load_windows, picked
from ...simd.vectors import Vector, lanes, load, store, zeros
from ...sizes import LINE_RADIX, POOL_REGISTERS
from .cells import merged
from .plan import LINES, LinePlan, Lines


@inlined
def _pack(plan: LinePlan, lines: Buffer, count: int) -> None:
    """Copy the windows of the spare line side by side. One's last vector runs into the next."""
    inner, like = plan.window.inner, zeros(lines, 1)
    for half in range(plan.spare, plan.spare + plan.pitch, plan.half):
        to = half + plan.pitch
        for at in range(half, half + count, plan.window.axes[2].stride * inner):
            for n in range(0, inner, lanes(like)):
                store(lines, to + n, load(lines, at + n, like))
            to += inner


@routine
def widen(scratch: Buffer, line: int, count: int, taps: Buffer, variant: Lines) -> Buffer:
    """Reduce ever longer runs of a line. Gives the few places whose reduction is its first window.

    Each pass joins about `LINE_RADIX` runs. A sum adds single cells for the remainder, and an
    extreme lets its last run overlap. Later passes work in place, since they only read ahead.
    """
    keep_loops()
    plan = read_plan(scratch, LinePlan)
    lines = region(scratch, LINES)
    like = zeros(scratch, POOL_REGISTERS)
    kernel, cell = plan.window.axes[2].kernel, plan.window.axes[2].dilation * plan.window.inner
    source, run, scale = line, 1, plan.scale
    while scale:
        longer = kernel // scale if variant.sums else ceil_div(kernel, scale)
        runs = longer // run if variant.sums else ceil_div(longer, run)
        size = runs + max(longer - runs * run, 0)
        for n in range(runs):
            taps[n] = source + min(n * run, longer - run) * cell
        for n in range(runs, size):
            taps[n] = line + (runs * run + n - runs) * cell
        if scale == 1 and not plan.packs:
            return section(taps, 0, size)
        for half in range(0, plan.pitch, plan.half):
            for at in range(half, half + count - (longer - 1) * cell, lanes(like)):
                state = load(lines, taps[0] + at, like)
                for n in range(1, size):
                    state = merged(state, load(lines, taps[n] + at, like), variant)
                store(lines, plan.spare + at, state)
        source, run, scale = plan.spare, longer, scale // LINE_RADIX
    _pack(plan, lines, count - (kernel - 1) * cell)
    taps[0] = plan.spare + plan.pitch
    return section(taps, 0, 1)


@inlined
def windows_at(
    lines: Buffer, taps: Buffer, half: int, at: int, like: Vector, variant: Lines
) -> Vector:
    """The last pass, for the results from element `at` on."""
    spacing, inner = count_to(variant, "spacing"), count_to(variant, "inner")
    first = half + at * len(spacing)
    state = load_windows(lines, taps[0] + first, spacing, like)
    for n in range(1, length(taps)):
        state = merged(state, load_windows(lines, taps[n] + first, spacing, like), variant)
    return picked(state, spacing, inner, like)
