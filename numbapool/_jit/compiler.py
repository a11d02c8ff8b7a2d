"""Compiled functions: found in the disk cache, or else made and put there."""

import contextlib
import functools
import json
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from typing import Any, NamedTuple, TypeVar

from . import frontend, machine, private, spelling, stamps, store

Function = TypeVar("Function", bound=Callable[..., Any])


class Source(NamedTuple):
    """What a symbol is compiled from."""

    texts: list[str]  # modules of IR
    function: str  # its name in them
    calls: list[str]  # the other symbols that it needs
    result: Any = None  # its Numba type


class _Entry(NamedTuple):
    calls: list[str]
    result: Any  # spelled
    code: Future[bytes]


class _Missing(Exception):
    """A symbol must be compiled."""


_entries: dict[str, _Entry] = {}
_addresses: dict[str, int] = {}
_workers: list[threading.Thread] = []
_is_inside = False


def _is_found(symbol: str) -> bool:
    """Whether it, and all that it calls, is in this process or the cache."""
    if symbol not in _entries and not machine.DUMPS and (stored := store.read(stamps.CPU, symbol)):
        head, _, code = stored.partition(b"\n")
        calls, result = json.loads(head)
        if all(map(_is_found, calls)):
            _entries[symbol] = _Entry(calls, result, Future())
            _entries[symbol].code.set_result(code)
    return symbol in _entries


def _finish(symbol: str, source: Source, entry: _Entry) -> None:
    try:
        code = machine.object_code(source.texts, source.function, symbol)
        head = json.dumps([entry.calls, entry.result]).encode()
        store.write(stamps.CPU, symbol, head + b"\n" + code)
        entry.code.set_result(code)
    except BaseException as error:
        entry.code.set_exception(error)


@contextlib.contextmanager
def _together() -> Iterator[None]:
    """LLVM finishes each symbol on a thread while Numba starts the next."""
    global _is_inside
    with private.compiling():
        was_inside, _is_inside = _is_inside, True
        try:
            yield
        finally:
            _is_inside = was_inside
            while _workers and not was_inside:  # a fork must find none running
                _workers.pop().join()


def symbol_for(name: str, details: object, make: Callable[[], Source]) -> str:
    symbol = f"{name.strip('_')}_{stamps.digest(details)}"
    if not _is_found(symbol):
        if not _is_inside:
            raise _Missing
        source = make()
        entry = _Entry(source.calls, spelling.spelled(source.result), Future())
        worker = threading.Thread(target=_finish, args=(symbol, source, entry))
        worker.start()
        _workers.append(worker)
        _entries[symbol] = entry
    return symbol


@functools.cache
def symbol_of(function: Callable[..., Any], kinds: tuple[Any, ...], result: Any = None) -> str:
    def make() -> Source:
        unit = frontend.translate(function, kinds, result)
        return Source([*reversed(unit.texts)], unit.name, [*unit.calls], unit.result)

    details = function.__module__, function.__qualname__, [*map(spelling.spelled, (*kinds, result))]
    return symbol_for(function.__name__, details, make)


@private.compiling()
def _address_of(symbol: str) -> int:
    if symbol not in _addresses:
        for callee in _entries[symbol].calls:
            _address_of(callee)
        _addresses[symbol] = machine.load(_entries[symbol].code.result(), symbol)
    return _addresses[symbol]


def _compiled(ask: Callable[[], list[str]]) -> list[str]:
    """On a thread of its own, which Ctrl-C does not reach.

    Numba imports and registers much on first use, and would never recover from a stop in that.
    """
    symbols: Future[list[str]] = Future()

    def work() -> None:
        try:
            with _together():
                found = ask()
            symbols.set_result(found)
        except BaseException as error:
            symbols.set_exception(error)

    if private.is_compiling():  # this thread has the lock that the other would wait for
        work()
    else:
        threading.Thread(target=work, name="numbapool compiler").start()
    return symbols.result()


def addresses_of(ask: Callable[[], list[str]]) -> list[int]:
    """Of the symbols that `ask` gives. Those that must be compiled take less time together."""
    try:
        with private.compiling():
            symbols = ask()
    except _Missing:
        symbols = _compiled(ask)
    return [*map(_address_of, symbols)]


def routine(function: Function) -> Function:
    """A part of a kernel that is compiled and cached once, however many kernels call it."""

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        symbol = symbol_of(function, signature.args)
        private.unit_of(context).calls[symbol] = None
        return private.call_symbol(builder, symbol, signature, args)

    def result(kinds: tuple[Any, ...]) -> Any:
        return spelling.read(_entries[symbol_of(function, kinds)].result)

    private.define_call(function, result, lower)
    return function


def inlined(function: Function) -> Function:
    """A part of a kernel that is compiled into its caller, as one that passes vectors must be.

    It stays an ordinary function, so planners can share it with kernels.
    """
    unit_for = functools.cache(functools.partial(frontend.translate, function, inline=True))

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        unit = unit_for(signature.args)
        private.unit_of(context).add_linking_library(unit)
        return private.call_symbol(builder, unit.name, signature, args)

    private.define_call(function, lambda kinds: unit_for(kinds).result, lower)
    return function
