"""Plan once for each set of shapes, dtypes and options."""

import functools
import itertools
import marshal
from typing import Any

from .. import _cpu
from .._cpu.runtime.program import Program, empty, on_first_use, recording
from .._ops.call import Call, Outline
from .._ops.family import Operation, Options
from .outlines import plain_options

_MOST_PLANS = 1024


class Plan:
    def __init__(self, call: Call) -> None:
        self.call = call

    @on_first_use
    def program(self) -> Program:
        """For the CPU. Its slots are the call's arrays, and then its results."""
        slots = itertools.count(1)
        arrays = [empty(shape, dtype, next(slots)) for shape, dtype in self.call.arrays.values()]
        results = [y and empty(y.shape, y.dtype, next(slots)) for y in self.call.results]
        with recording() as program:
            self.call.compute(_cpu, arrays, results)
        return program


def _is_plain(value: Any) -> bool:
    if type(value) in (tuple, list):
        return all(map(_is_plain, value))
    return type(value) in (int, float, bool, str, type(None))


@functools.lru_cache(_MOST_PLANS)
def remembered(operation: Operation, options: bytes, *outlines: Any) -> Plan | None:
    """The options come marshalled, which is quick, and tells 1 from 1.0 and `True`.

    It turns NumPy's scalars into bytes, so there is no plan unless they were plain values.
    """
    values = marshal.loads(options)
    if not _is_plain(values):
        return None
    given = plain_options(operation, dict(zip(operation.options, values, strict=True)))
    given |= {
        name: pair and Outline(*pair) for name, pair in zip(operation.arrays, outlines, strict=True)
    }
    return Plan(Call(operation, given))


def plan_for(operation: Operation, given: Options) -> Plan:
    """`given` is as for `Call`."""
    options, plan = tuple(given[name] for name in operation.options), None
    if _is_plain(options):
        plan = remembered(operation, marshal.dumps(options, 2), *map(given.get, operation.arrays))
    return plan or Plan(Call(operation, given))
