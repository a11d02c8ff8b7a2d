"""How one axis of a correlation becomes the six-point transform's own: few taps, at stride 1.

Taps a `period` apart read the same evenly spaced cells, for results a `shift` apart. They are cut
into *sheets* of up to five. A sheet is then one more term of the sum over the channels.
"""

import math
from typing import NamedTuple

from ...._geometry.correlation import Walk, reach
from ...._geometry.rounding import ceil_div
from ...._jit.compiler import inlined

POINTS_A_SIDE = 6


class Form(NamedTuple):
    """A tile has `results` from `span` cells. With a span of 1, the axis has no transform."""

    taps: int  # of a sheet. Some sheets may have fewer, and are filled up with zeros.
    results: int
    span: int
    period: int
    shift: int
    sheets: int
    sure: int  # the taps that every sheet has


class Line(NamedTuple):
    """A transform along one axis, between the points and `length` taps or results; 0 for none."""

    length: int
    whole: bool  # the last of them is the form's last, which the point at infinity stands for


@inlined
def first_tap(form: Form, sheet: int) -> int:
    return sheet % form.period + sheet // form.period * form.taps * form.period


@inlined
def taps_line(form: Form, walk: Walk, sheet: int) -> Line:
    count = min(ceil_div(walk.taps - first_tap(form, sheet), form.period), form.taps)
    return Line(count if form.span > 1 else 0, count == form.taps)


@inlined
def results_line(form: Form) -> Line:
    return Line(form.results if form.span > 1 else 0, True)


@inlined
def tile_count(form: Form, results: int) -> int:
    """`shift` tiles interleave."""
    whole, rest = divmod(results, form.shift * form.results)
    return whole * form.shift + min(rest, form.shift)


@inlined
def tile_start(form: Form, tile: int, results: int) -> tuple[int, int]:
    """A tile's first result, and how many of `results` it has."""
    if form.shift == 1:
        return tile * form.results, min(results - tile * form.results, form.results)
    first = tile // form.shift * form.shift * form.results + tile % form.shift
    return first, min(ceil_div(results - first, form.shift), form.results)


def _form(walk: Walk, taps: int) -> Form:
    common = math.gcd(walk.stride, walk.dilation)
    period, shift = walk.stride // common, walk.dilation // common
    layers = ceil_div(ceil_div(walk.taps, period), taps)
    sure = min(walk.taps // period - (layers - 1) * taps, taps)
    return Form(taps, POINTS_A_SIDE + 1 - taps, POINTS_A_SIDE, period, shift, period * layers, sure)


def forms_of(walk: Walk) -> list[Form]:
    """No transform, and the one with the fewest products if there is any."""
    forms = [_form(walk, taps) for taps in range(2, POINTS_A_SIDE)]
    # On a shorter axis a window could lose taps at both ends, which `weights` does not survey.
    fits = walk.taps > forms[0].period and min(walk.size, walk.results * walk.stride) > reach(
        walk, 1
    )
    forms = [form for form in forms if fits and form.sure > 0]
    forms.sort(key=lambda form: form.sheets * tile_count(form, walk.results))
    return [Form(1, 1, 1, 1, 1, walk.taps, 1), *forms[:1]]
