"""Bring an error out of a `prange` loop, which Numba would drop.

No thread of the loop can raise to the loop's caller. So the error is posted to the caller's thread,
where Python raises it as soon as the compiled function has returned.
"""

import ctypes
import dis
import inspect
import sys
import threading
from collections.abc import Iterator
from types import FrameType
from typing import Any

from numba import types
from numba.extending import is_jitted

from ..._jit.private import BOXING

posted: dict[int, BaseException] = {}  # by the thread that is to raise it


# Here and at `BOXING`, compiled code runs Python and cannot pass on what that raises.
_CALLBACK = f"{__package__}.callback", "_callback"


def _frame_of(place: tuple[str, str], frame: FrameType | None) -> FrameType | None:
    while frame and (frame.f_globals.get("__name__"), frame.f_code.co_name) != place:
        frame = frame.f_back
    return frame


class _Delivery:
    """Python calls this between two of the main thread's instructions. It can wait for its turn."""

    def __bool__(self) -> bool:
        if _frame_of(_CALLBACK, sys._getframe()) or _frame_of(BOXING, sys._getframe()):
            self.queue()
            return False
        raise posted.pop(threading.get_ident())

    def queue(self) -> None:
        ctypes.pythonapi.Py_AddPendingCall(ctypes.pythonapi.PyObject_IsTrue, ctypes.py_object(self))


_DELIVERY = _Delivery()


class Posted(BaseException):
    """Any other thread can only be sent a class to raise. Making an instance raises the error."""

    def __new__(cls) -> "Posted":
        if _frame_of(_CALLBACK, sys._getframe()):  # the site calls again, and then posts again
            return super().__new__(cls)
        raise posted.pop(threading.get_ident())


def _compiled_callees(frame: FrameType | None) -> Iterator[Any]:
    """The compiled functions that are named on the line that a frame is running."""
    if frame is None:
        return
    value, names = None, frame.f_globals | frame.f_locals
    for step in dis.get_instructions(frame.f_code):
        if step.positions and step.positions.lineno == frame.f_lineno:
            if step.opname in ("LOAD_ATTR", "LOAD_METHOD"):
                value = inspect.getattr_static(value, step.argval, None)
            elif step.opname.startswith("LOAD") and isinstance(step.argval, str):
                value = names.get(step.argval)
            if is_jitted(value):
                yield value


def _has_try(compiled: Any, seen: set[Any]) -> bool:
    """Whether a compiled function, or one that it may call, can catch an error."""
    seen.add(compiled)
    code, scopes = compiled.py_func.__code__, inspect.getclosurevars(compiled.py_func)
    named = [*scopes.nonlocals.values(), *scopes.globals.values()]
    named += [vars(m).get(name) for m in named if inspect.ismodule(m) for name in code.co_names]
    callees = (callee for callee in named if is_jitted(callee) and callee not in seen)
    return bool(code.co_exceptiontable) or any(_has_try(callee, seen) for callee in callees)


def is_uncaught_in_a_loop(caller: FrameType | None) -> bool:
    """For an error in a thread that `caller` has left in compiled code, without the GIL."""
    callees = [*_compiled_callees(caller)]
    return bool(callees) and not any(
        callee.targetoptions.get("nogil") or _has_try(callee, set()) for callee in callees
    )


def _can_be_posted_to(caller: FrameType | None) -> bool:
    """`Posted` may arrive as a result is boxed, and Numba ignores that in a member of a tuple."""
    signatures = (s for callee in _compiled_callees(caller) for s in callee.nopython_signatures)
    whole = types.Array, types.Number, types.Boolean, types.NoneType
    return all(isinstance(signature.return_type, whole) for signature in signatures)


def post(error: BaseException, thread: Any, caller: FrameType | None) -> None:
    """Have a thread raise the error when it is back in `caller`; or else the main thread."""
    main = threading.main_thread().ident
    thread = thread if _can_be_posted_to(caller) else main
    if posted.setdefault(thread, error) is not error:
        return
    if thread == main:
        _DELIVERY.queue()
    elif thread != threading.get_ident():  # this thread's site posts it, after the callback
        ctypes.pythonapi.PyThreadState_SetAsyncExc(ctypes.c_ulong(thread), ctypes.py_object(Posted))


def post_from_a_worker(error: BaseException) -> None:
    """A worker is not told which thread started its loop, so it looks at each one's frame."""
    callers: dict[Any, Any] = {}
    for thread, frame in sys._current_frames().items():
        caller = callback.f_back if (callback := _frame_of(_CALLBACK, frame)) else frame
        if any(_compiled_callees(caller)):
            callers[thread] = caller
    for thread, caller in (callers or {threading.main_thread().ident: None}).items():
        post(error, thread, caller)
