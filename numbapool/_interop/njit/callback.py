"""What a call site asks of Python: to check and plan a new key, or to run an unusual call."""

import ctypes
import itertools
import marshal
import sys
import threading
from typing import Any

import llvmlite.binding as llvm
import numpy as np

from ..._cpu import arrays as host
from ..._cpu.runtime.table import COUNT, FIRST_SLOT, KEY, STAMP_WORD, enter
from ..._dispatch.execution import execute, members_of, one_or_all, planned
from ..._dispatch.routing import outs_of
from ..._geometry.dtypes import INT64
from ..._geometry.results import array_at
from ..._jit.threads import within_threads
from ..._ops import OPERATIONS
from ..._ops.family import Operation, Options
from . import loops
from .words import read

CALLBACK_SYMBOL, POSTED_SYMBOL = "numbapool_callback", "numbapool_posted"

# What the site does next. With `POSTS` it also posts an error to its own thread.
GOES_ON, RAISES, LEAVES_THE_LOOP, POSTS = 0, 1, 2, 4
_STALE = "numbapool has changed since this function was cached: clear Numba's cache of it"

_raised: dict[int, BaseException] = {}


class Pending(Exception):
    """Compiled code raises this class, and Python sees what the callback met in that thread."""

    def __new__(cls) -> "Pending":
        error = _raised.pop(threading.get_ident(), KeyboardInterrupt())
        if sys._getframe().f_back is None:  # one of Numba's workers, which drops what it raises
            loops.post_from_a_worker(error)
        raise error


class Freshness:
    """Cached with a caller. Under other sources it cannot be read, so Numba compiles again.

    Old cache files name this class: it must keep its place.
    """

    def __init__(self, stamp: int) -> None:
        if stamp != STAMP_WORD:
            raise OSError(_STALE)

    def __reduce__(self) -> tuple[Any, ...]:
        return Freshness, (STAMP_WORD,)

    def __call__(self) -> None:
        """Numba calls what it has read."""


def _plan(operation: Operation, arguments: Options, request: Any, expected: Any) -> None:
    plan, arrays, named = planned(host, operation, arguments)
    results = named.values()
    if [(result.dtype.str, result.ndim) for result in results] != expected:
        raise RuntimeError(_STALE)
    sizes = [size for result in results for size in result.shape]
    request[KEY + request[COUNT] :][: len(sizes)] = sizes
    is_plain = all(array.flags.c_contiguous for array in (*arrays.values(), *outs_of(arguments)))
    enter(request, sizes, plan.program.words if is_plain and plan.is_simple else [])


def _run(operation: Operation, arguments: Options, request: Any, expected: Any) -> None:
    sizes = iter(request[KEY + request[COUNT] :].tolist())
    slots = request[FIRST_SLOT + 1 :].tolist()
    names, given = operation.results(arguments), arguments["out"]
    outs = [None] * len(names) if given is None else [*members_of(given)]
    slots = slots[sum(isinstance(arguments[name], np.ndarray) for name in operation.arrays) :]
    present = [n for n, key in enumerate(names) if arguments.get(key, True) is not None]
    for n, slot, (dtype, ndim) in zip(present, slots, expected, strict=False):
        array = array_at(slot, tuple(itertools.islice(sizes, ndim)), np.dtype(dtype), None, True)
        outs[n] = array if outs[n] is None else outs[n]
    within_threads(1, execute, operation, arguments | {"out": one_or_all(outs)})


def _serve(site: int, nbytes: int, request_at: int, words: int, runs: int) -> None:
    stamp, *details = marshal.loads(ctypes.string_at(site, nbytes))
    if stamp != STAMP_WORD:
        raise RuntimeError(_STALE)
    name, forms, expected = details
    request = array_at(request_at, (words,), INT64, None, True)
    key, addresses = iter(request[KEY + 1 :].tolist()), iter(request[::-1].tolist())
    arguments = OPERATIONS[name].defaults | {n: read(form, key, addresses) for n, form in forms}
    (_run if runs else _plan)(OPERATIONS[name], arguments, request, expected)


def _callback(is_in_a_loop: int, lacked_the_gil: int, *call: int) -> int:
    """`is_in_a_loop` says that the site itself is in the body of a `prange` loop."""
    thread, caller, step = threading.get_ident(), sys._getframe().f_back, GOES_ON
    is_posted_to = thread != threading.main_thread().ident
    if is_in_a_loop and not is_posted_to and thread in loops.posted:
        return LEAVES_THE_LOOP
    try:
        _serve(*call)
    except loops.Posted:
        raise  # the site calls again
    except BaseException as error:
        step = LEAVES_THE_LOOP
        if not (is_in_a_loop or (lacked_the_gil and loops.is_uncaught_in_a_loop(caller))):
            step, _raised[thread] = RAISES, error.with_traceback(None)
        elif caller:
            loops.post(error.with_traceback(None), thread, caller)
        else:
            loops.post_from_a_worker(error.with_traceback(None))
    return step + POSTS * (is_posted_to and thread in loops.posted)


llvm.add_symbol(CALLBACK_SYMBOL, id(_callback))
llvm.add_symbol(POSTED_SYMBOL, id(loops.Posted))
