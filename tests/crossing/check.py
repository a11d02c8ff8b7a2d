"""Run a crossing, and hold its results to the reference."""

import contextlib
import traceback
import zlib

import numpy as np

import numbapool
from numbapool._ops.family import PLANES, Part

from ..checks import TOLERANCE
from ..test_arrays import poisoned
from ..thresholds import lowered
from .calls import NODATA, Call
from .choices import every_pair
from .ways import HOLDERS, WAYS, each


def members(results):
    return [*results] if isinstance(results, tuple) else [results]


def one_or_all(results):
    return tuple(results) if len(results) > 1 else results[0]


def assert_near(actual, expected, least=0):
    assert actual.shape == expected.shape
    if actual.dtype.kind != "f":  # a whole number is at most a half away, and NaN gives 0
        limits = np.iinfo(actual.dtype)
        assert (abs(actual - np.nan_to_num(expected).clip(limits.min, limits.max)) < 0.501).all()
        return
    is_number = np.isfinite(expected)
    np.testing.assert_array_equal(actual[~is_number], expected[~is_number])
    error = np.linalg.norm(actual[is_number] - expected[is_number])
    size = np.linalg.norm(np.maximum(abs(expected[is_number]), 1))
    assert error <= max(TOLERANCE[actual.dtype], least) * size, f"off by {error / size:.2g}"


class Trial:
    """`copies` stacks the call's planes that often along a new first axis, to reach real sizes."""

    def __init__(self, call, copies=None):
        self.call, self.crossing, self.operation = call, call.crossing, call.operation
        self.copies, self.way = copies, WAYS[call.crossing["way"]](call.dice.rng)
        self.function, self.options = getattr(numbapool, call.operation.name), call.options
        if copies and "axes" in self.options:
            self.options["axes"] = tuple(axis + 1 for axis in call.axes)
        if call.saves:
            saved = call.saved(call.arrays)
            held = [self.held(name, array, array.dtype) for name, array in saved.items()]
            self.options |= {"stats": tuple(held)} if self.operation.pair else {"indices": held[0]}
        names = [*self.operation.defaults]
        self.args = {
            name: self.argument(name) if name in call.arrays else self.options.pop(name, None)
            for name in names[: max(map(names.index, call.arrays)) + 1]
        }

    def laid(self, name, array):
        role = self.operation.result_role(name)
        array = self.call.placed(array, role)
        if self.copies and role in PLANES:
            return np.broadcast_to(array, (self.copies, *array.shape))
        return array

    def held(self, name, array, dtype):
        hold = HOLDERS[self.crossing["first" if name == self.operation.arrays[0] else "others"]]
        return hold(np.array(self.laid(name, array), dtype, order="C"))

    def argument(self, name):
        call, gaps, array = self.call, self.crossing["gaps"], self.call.arrays[name]
        read = self.operation.member.reads(self.operation.filled(call.options))
        if call.has_shapes and name in self.operation.stand_ins and name not in read and not gaps:
            return self.laid(name, array).shape
        if name != "x" or gaps not in ("nodata", "masked"):
            return self.held(name, array, call.dtypes[name])
        cells = self.held(name, np.nan_to_num(array, nan=NODATA), call.dtype)
        mask = self.held(name, np.isnan(array), bool)
        return cells if gaps == "nodata" else np.ma.MaskedArray(cells, mask, fill_value=NODATA)

    def run(self, method, *more, **options):
        given = each(self.way.put, (tuple(self.args.values()), self.options | options, *more))
        results = getattr(self.way, method)(self.function, *given)
        if "out" in options:
            np.testing.assert_equal(
                each(self.way.get, given[1]["out"]),
                each(np.ma.getdata, each(self.way.get, results)),
            )
        return members(each(self.way.get, results))

    def wanted(self, name, array):
        is_summed = self.copies and self.operation.result_role(name) not in PLANES
        return self.laid(name, array * self.copies if is_summed else array)

    def dtypes(self):
        """Of the results, as the plainest call has them."""
        first, is_forward = self.operation.arrays[0], self.operation.part is Part.FORWARD
        given = self.operation.filled(self.call.options) | {
            name: np.empty(0, dtype) for name, dtype in self.call.dtypes.items()
        }
        assert is_forward or first != "x"
        return {
            name: self.operation.result_dtype(name, given) for name in self.operation.results(given)
        }

    def check_call(self):
        expected = self.call.expected(self.call.arrays)
        dtypes = self.dtypes()
        gaps = self.crossing["gaps"]
        expected = {n: None if a is None else self.wanted(n, a) for n, a in expected.items()}
        options = {}
        if hold := HOLDERS.get(self.crossing["out"]):
            blanks = (a if a is None else np.empty(a.shape, dtypes[n]) for n, a in expected.items())
            options["out"] = each(hold, poisoned(one_or_all([*blanks])))
        for (name, wanted), actual in zip(
            expected.items(), self.run("call", **options), strict=True
        ):
            if wanted is None:
                assert actual is None
                continue
            assert actual.dtype == dtypes[name]
            if name == "y" and self.operation.part is Part.FORWARD and gaps in ("nodata", "masked"):
                hollow = self.laid(name, self.call.hollow())
                wanted = np.where(hollow, NODATA, wanted)
                if gaps == "masked":
                    np.testing.assert_array_equal(np.ma.getmaskarray(actual), hollow)
                    actual = np.ma.filled(actual)
            assert_near(np.asarray(actual), wanted)

    def tangents(self):
        floats = (n for n, a in self.args.items() if getattr(a, "dtype", np.dtype(int)).kind == "f")
        return {name: self.call.tangent(name) for name in floats}

    def check_jvp(self):
        tangents = self.tangents()
        held = {name: self.held(name, t, self.call.dtype) for name, t in tangents.items()}
        results = [r for r in self.run("jvp", tuple(map(held.get, self.args))) if r is not None]
        slopes = {n: s for n, s in self.call.slopes(tangents).items() if s is not None}
        for (name, slope), actual in zip(slopes.items(), results, strict=True):
            assert_near(actual, self.wanted(name, slope), self.slack())

    def slack(self):
        """A derivative may be a sum of rounded results, and a difference has its own error."""
        return max(5 * TOLERANCE[self.call.dtype], 1e-5)

    def check_vjp(self):
        call, dtypes = self.call, self.dtypes()
        grads = {
            name: None
            if like is None
            else np.asarray(np.round(4 * call.dice.normal(*like.shape)) / 4)
            for name, like in call.expected(call.arrays).items()
            if name not in self.operation.family.saved
        }
        held = [g if g is None else self.held(name, g, dtypes[name]) for name, g in grads.items()]
        pulled = dict(zip(self.args, self.run("vjp", one_or_all(held)), strict=True))
        if self.operation.part is Part.FORWARD:
            expected = call.forward(call.arrays)[1](grads["y"])
            expected = dict(zip(self.operation.family.operands, expected, strict=False))
            for name in self.tangents():
                wanted = expected.get(name, np.zeros(call.arrays[name].shape))
                assert_near(pulled[name], self.wanted(name, wanted), self.slack())
            return
        for name, tangent in self.tangents().items():
            slopes = call.slopes({name: tangent})
            theirs = [slopes[n] * grad for n, grad in grads.items() if grad is not None]
            ours = pulled[name] * self.laid(name, tangent)
            size = sum(abs(terms).sum() for terms in (ours, *theirs)) + 1
            assert abs(ours.sum() - sum(map(np.sum, theirs))) <= self.slack() * size / 10, name


def seed_of(crossing, salt):
    return zlib.crc32(repr((crossing, salt)).encode())


def check(crossing, salt=0, copies=None):
    call = Call(crossing, seed_of(crossing, salt))
    try:
        trial = Trial(call, copies and copies(call))
        is_lowered = crossing["thresholds"] == "lowered"
        with lowered() if is_lowered else contextlib.nullcontext(), trial.way.context():
            getattr(trial, f"check_{crossing['order']}")()
    except Exception as error:
        error.add_note(f"salt {salt}: {call!r}")
        raise


def check_all(crossings, salt=0):
    """Goes on after a failure, so that one run shows several faults."""
    failures, crossings = [], [*crossings]
    for crossing in crossings:
        try:
            check(crossing, salt)
        except Exception:
            failures.append(traceback.format_exc(-3))
    assert crossings
    assert not failures, f"{len(failures)} of {len(crossings)} failed:\n" + "\n".join(failures[:9])


def check_way(way):
    """The plain way has the pairs of all other factors, so another need only meet each value."""
    check_all(every_pair(way, with_the_way_only=True))
