"""Every use of Numba's private API on the CPU side, so that an upgrade has one place to break."""

import contextlib
from collections.abc import Iterator
from typing import Any

from numba import config, types
from numba.core import caching, codegen


def cpu_features() -> str:
    """The LLVM features that Numba compiles for."""
    given = config.CPU_FEATURES
    return codegen.get_host_cpu_features() if given is None else given


class _FilledLocator(caching.UserProvidedCacheLocator):
    """`NUMBA_CACHE_DIR`, even when it is read-only, as a cache filled ahead of time may be."""

    def ensure_cache_path(self) -> None:
        with contextlib.suppress(OSError):
            super().ensure_cache_path()


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = (_FilledLocator, *caching.CompileResultCacheImpl._locator_classes)


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    @contextlib.contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        with contextlib.suppress(OSError):  # a full or read-only disk only costs a compilation
            yield


def enable_cache(dispatcher: Any) -> None:
    with contextlib.suppress(RuntimeError):  # no folder is writable
        dispatcher._cache = _Cache(dispatcher.py_func)


def entry_point(dispatcher: Any) -> Any:
    """The dispatcher's only overload, callable from Python without a look at argument types."""
    (result,) = dispatcher.overloads.values()
    return result.entry_point


def address_of(dispatcher: Any) -> int:
    """The native address of the dispatcher's only overload."""
    (result,) = dispatcher.overloads.values()
    return result.library.get_pointer_to_function(result.fndesc.llvm_func_name)


def call_address(context: Any, builder: Any, address: Any, kinds: Any, values: Any) -> Any:
    """Emit a call to what `address_of` gave. Returns its int64 result, and whether it raised."""
    convention = context.call_conv
    function = builder.inttoptr(
        address, convention.get_function_type(types.int64, kinds).as_pointer()
    )
    status, result = convention.call_function(builder, function, types.int64, kinds, values)
    return result, status.is_error


def emit_raise(context: Any, builder: Any, error: type[Exception], text: str) -> None:
    context.call_conv.return_user_exc(builder, error, (text,))
