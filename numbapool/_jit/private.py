"""Every use of Numba's private API for CPU code, so that an upgrade has one place to break."""

import contextlib
import ctypes
import functools
import importlib
import inspect
import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from llvmlite.binding import ffi
from numba import config, types
from numba.core import caching, cgutils, codegen, compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic
from numba.np.numpy_support import as_dtype
from numba.np.ufunc import parallel

__all__ = ["TypingError", "as_dtype", "cgutils"]

# A child that inherits another thread's hold on one of these could never load a kernel. A fork
# takes them last to first, which is the compiler's own order.
if sys.platform != "win32":
    for _lock in ffi.lib._lock._lock, global_compiler_lock:
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )

# Made now, because making it holds a third lock while it waits for the compiler's.
_TARGET = cpu_target.target_context


def cpu_features() -> str:
    """The LLVM features that Numba compiles for."""
    given = config.CPU_FEATURES
    return codegen.get_host_cpu_features() if given is None else given


@contextlib.contextmanager
def compiling() -> Iterator[None]:
    """Hold the compiler's lock, which a fork waits for, and compile despite `NUMBA_DISABLE_JIT`.

    That switch is for debugging one's own code. Our kernels have no meaning as Python.
    """
    with global_compiler_lock:
        disabled, config.DISABLE_JIT = config.DISABLE_JIT, 0
        try:
            yield
        finally:
            config.DISABLE_JIT = disabled


@functools.cache
@global_compiler_lock
def start_threads() -> None:
    """Start Numba's threads, and put back the two settings of the process that this changes."""
    with contextlib.ExitStack() as afterwards:
        method = multiprocessing.get_start_method(allow_none=True)
        afterwards.callback(multiprocessing.set_start_method, method, force=True)
        with contextlib.suppress(ImportError, AttributeError):  # there may be no OpenMP
            openmp = ctypes.CDLL(importlib.import_module("numba.np.ufunc.omppool").__file__)
            afterwards.callback(openmp.omp_set_num_threads, openmp.omp_get_max_threads())
        parallel._launch_threads()


class _FilledLocator(caching.UserProvidedCacheLocator):
    """`NUMBA_CACHE_DIR`, even when it is read-only, as a cache filled ahead of time may be."""

    def ensure_cache_path(self) -> None:
        with contextlib.suppress(OSError):
            super().ensure_cache_path()


class _Files(caching.CompileResultCacheImpl):
    _locator_classes = (_FilledLocator, *caching.CompileResultCacheImpl._locator_classes)


class _Cache(caching.FunctionCache):
    _impl_class = _Files

    def load_overload(self, signature: Any, context: Any) -> Any:
        """As Numba's, which first imports all that a compiler needs: half of a warm start."""
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)

    @contextlib.contextmanager
    def _guard_against_spurious_io_errors(self) -> Iterator[None]:
        with contextlib.suppress(OSError):  # a full or read-only disk only costs a compilation
            yield


def cache_folder(function: Callable[..., Any]) -> Path:
    """Where Numba would cache a function."""
    try:
        return Path(_Files(function).locator.get_cache_path())
    except RuntimeError as error:
        raise OSError("no folder for the cache is writable") from error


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


def emit_raise(context: Any, builder: Any, error: type[Exception], *args: str) -> None:
    context.call_conv.return_user_exc(builder, error, args)


def define_call(
    name: Callable[..., Any],
    result: Callable[[tuple[Any, ...]], Any],
    lower: Callable[..., Any],
    literals: bool = False,
) -> None:
    """Make `name` callable in compiled code.

    `result` gives its type from those of the arguments, and `lower` emits the call. With
    `literals`, the types of constants hold their values.
    """

    class Template(templates.AbstractTemplate):
        key, prefer_literal = name, literals

        def generic(self, args: Any, options: Any) -> Any:
            declared = inspect.signature(name)
            try:
                given = declared.bind(*args, **options).arguments
            except TypeError as error:
                raise TypingError(f"{name.__name__}: {error}") from None
            parameters = declared.parameters.values()
            kinds = (given.get(p.name, types.Omitted(p.default)) for p in parameters)
            folded = tuple(
                kind.type if isinstance(kind, types.Optional) else kind for kind in kinds
            )
            # Numba cannot fold keyword-only parameters, nor one without a default after another.
            flat = [p.replace(kind=p.POSITIONAL_OR_KEYWORD, default=None) for p in parameters]
            return templates.signature(result(folded), *folded).replace(
                pysig=inspect.Signature(flat)
            )

    templates.infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(lower)


class _Fragment(codegen.JITCodeLibrary):
    """IR to link into a caller. Numba would optimise it and make machine code at every level."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


def link_inline(body: Callable[..., Any]) -> None:
    """Where compiled code calls `body`, inline it. It may not allocate."""

    @functools.cache
    def built(kinds: tuple[Any, ...]) -> Any:
        flags = compiler.Flags()
        flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
        flags.error_model, flags.boundscheck = "numpy", False
        flags.nrt, flags.forceinline = False, True
        library = _Fragment(_TARGET.codegen(), body.__qualname__)
        return compiler.compile_extra(
            _TARGET.typing_context, _TARGET, body, kinds, None, flags, {}, library
        )

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([built(signature.args).library])
        return context.call_internal(builder, built(signature.args).fndesc, signature, args)

    define_call(body, lambda kinds: built(kinds).signature.return_type, lower)


def define_constants(kind: type, value_of: Callable[[Any, str], int]) -> None:
    """Give values of the Numba type `kind` attributes, which their type alone settles."""

    @templates.infer_getattr
    class Template(templates.AttributeTemplate):
        key = kind

        def generic_resolve(self, owner: Any, name: str) -> Any:
            return types.boolean if isinstance(value_of(owner, name), bool) else types.int64

    @lower_getattr_generic(kind)
    def lower(context: Any, builder: Any, owner: Any, _: Any, name: str) -> Any:
        value = value_of(owner, name)
        return context.get_constant(
            types.boolean if isinstance(value, bool) else types.int64, value
        )


def empty_array(context: Any, builder: Any, kind: Any, shape: list[Any]) -> Any:
    """Emit `np.empty`, without compiling its overload."""
    from numba.np.arrayobj import _empty_nd_impl

    return _empty_nd_impl(context, builder, kind, shape)._getvalue()


def list_memory(context: Any, builder: Any, kind: Any, value: Any) -> tuple[Any, Any]:
    """The address and the number of a list's items."""
    from numba.cpython.listobj import ListInstance

    items = ListInstance(context, builder, kind, value)
    return items.data, items.size


def call_symbol(
    context: Any, builder: Any, symbol: str, define: Callable[[], Any], signature: Any, args: Any
) -> Any:
    """Emit a call to a compiled function by name. `define` runs before the caller is loaded."""
    context.active_code_library._reload_init.add(define)
    convention, result = context.call_conv, signature.return_type
    kind = convention.get_function_type(result, signature.args)
    function = cgutils.get_or_insert_function(builder.module, kind, symbol)
    status, value = convention.call_function(builder, function, result, signature.args, args)
    with cgutils.if_unlikely(builder, status.is_error):
        convention.return_status_propagate(builder, status)
    return value
