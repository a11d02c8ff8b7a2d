"""With `frontend.py`, every use of Numba's private API for CPU code: where an upgrade may break."""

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
from types import SimpleNamespace
from typing import Any

from llvmlite import ir
from llvmlite.binding import ffi
from numba import config, types
from numba.core import callconv, cgutils, codegen
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.typing import templates
from numba.extending import lower_builtin, lower_getattr_generic
from numba.misc.appdirs import AppDirs
from numba.np.numpy_support import as_dtype
from numba.np.ufunc import parallel

__all__ = ["TypingError", "as_dtype", "cgutils"]

FAULT = 2**62
BOXING = "numba.core.serialize", "_numba_unpickle"  # Python that runs as a result is handed back
_WORD, _HAS_PLACE = ir.IntType(64), ir.IntType(32)(77)  # a status that Numba does not use

# A child that inherits another thread's hold on one of these could never load a kernel. A fork
# takes them last to first, which is the compiler's own order. These hooks are never released, so
# one that was a Python function would keep every module alive at exit, and double its time.
if sys.platform != "win32":
    for _lock in ffi.lib._lock._lock, global_compiler_lock._lock:
        os.register_at_fork(
            before=_lock.acquire, after_in_parent=_lock.release, after_in_child=_lock.release
        )

# Made now, because making it holds a third lock while it waits for the compiler's.
TARGET = cpu_target.target_context


def host_features() -> set[str]:
    """LLVM's names for what this processor has, with a plus, and lacks, with a minus."""
    return set(codegen.get_host_cpu_features().split(","))


def is_compiling() -> bool:
    """Whether this thread holds the compiler's lock."""
    return global_compiler_lock.is_locked()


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
        # Numba calls the OpenMP that the whole process sees, such as PyTorch's, or else its own.
        for module in None, "numba.np.ufunc.omppool":
            with contextlib.suppress(ImportError, AttributeError, TypeError):  # there may be none
                openmp = ctypes.CDLL(module and importlib.import_module(module).__file__)
                afterwards.callback(openmp.omp_set_num_threads, openmp.omp_get_max_threads())
        parallel._launch_threads()


def user_cache_folder() -> Path:
    return Path(AppDirs(appname="numba", appauthor=False).user_cache_dir)


def native_name(dispatcher: Any) -> str:
    """What the dispatcher's only overload is called in its IR."""
    (result,) = dispatcher.overloads.values()
    return result.fndesc.llvm_func_name


class _Convention(callconv.CPUCallConv):
    """Numba's, but tuples pass whole: taking them apart would be a quarter of the IR."""

    def _get_arg_packer(self, kinds: Any) -> Any:
        return SimpleNamespace(
            argument_types=[*map(TARGET.get_value_type, kinds)],
            as_arguments=lambda builder, values: values,
            from_arguments=lambda builder, values: values,
        )


CONVENTION = _Convention(TARGET)


def declare(module: Any, symbol: str, kinds: Any, result: Any = types.int64) -> Any:
    kind = CONVENTION.get_function_type(result, kinds)
    return cgutils.get_or_insert_function(module, kind, symbol)


def unit_of(context: Any) -> Any:
    """The `frontend.Unit` that is being lowered."""
    return context.active_code_library


def emit_fault(context: Any, builder: Any) -> None:
    """Leave the kernel. The module and line that are being lowered stand in for an error."""
    text, error = (
        context.insert_const_string(builder.module, unit_of(context).place),
        builder.function.args[1],
    )
    builder.store(builder.bitcast(text, error.type.pointee), error)
    builder.ret(_HAS_PLACE)


def call_native(builder: Any, callee: Any, kinds: Any, values: Any) -> Any:
    """Emit a call to a symbol or an address, which gives an int64.

    If it fails, this gives `FAULT`, plus the address of the text that says where, if there is any.
    """
    if isinstance(callee, ir.Value):
        kind = CONVENTION.get_function_type(types.int64, kinds)
        function = builder.inttoptr(callee, kind.as_pointer())
    else:
        function = declare(builder.module, callee, kinds)
    status, result = CONVENTION.call_function(builder, function, types.int64, kinds, values)
    place, has_place = (
        builder.ptrtoint(status.excinfoptr, _WORD),
        builder.icmp_signed("==", status.code, _HAS_PLACE),
    )
    fault = builder.add(_WORD(FAULT), builder.select(has_place, place, _WORD(0)))
    return builder.select(status.is_error, fault, result)


def call_symbol(builder: Any, symbol: str, signature: Any, args: Any) -> Any:
    """Emit a call by name, which passes on what it raises."""
    result = signature.return_type
    function = declare(builder.module, symbol, signature.args, result)
    status, value = CONVENTION.call_function(builder, function, result, signature.args, args)
    with cgutils.if_unlikely(builder, status.is_error):
        builder.store(status.excinfoptr, builder.function.args[1])
        builder.ret(status.code)
    return value


def cache_beside(context: Any, callback: Callable[[], None]) -> None:
    """Pickle `callback` with the function that is being compiled, if Numba caches that."""
    context.active_code_library._reload_init.add(callback)


def emit_raise(context: Any, builder: Any, error: type[Exception]) -> None:
    context.call_conv.return_user_exc(builder, error, ())


def emit_silent_failure(context: Any, builder: Any) -> None:
    """Unwind as for an error, but set none. Only the body of a `prange` loop may end so."""
    context.call_conv.return_exc(builder)


def is_loop_body(function: Any) -> bool:
    """Whether Numba made this function of the IR from the body of a `prange` loop."""
    return "__numba_parfor_gufunc" in function.name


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
