"""Every use of Numba's private API for CPU code, so that an upgrade has one place to break."""

import contextlib
import functools
import inspect
import os
import sys
from collections.abc import Callable, Iterator
from typing import Any

from llvmlite.binding import ffi
from numba import config, types
from numba.core import caching, cgutils, codegen, compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.errors import TypingError
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys
from numba.core.typing import templates
from numba.cpython.unsafe.tuple import tuple_setitem
from numba.extending import lower_builtin
from numba.np.numpy_support import as_dtype

__all__ = ["TypingError", "as_dtype", "cgutils", "global_compiler_lock", "tuple_setitem"]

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


def define_call(
    name: Callable[..., Any], result: Callable[[tuple[Any, ...]], Any], lower: Callable[..., Any]
) -> None:
    """Make `name` callable in compiled code.

    `result` gives its type from those of the arguments, and `lower` emits the call.
    """

    class Template(templates.AbstractTemplate):
        key = name

        def generic(self, args: Any, options: Any) -> Any:
            parameters = inspect.signature(name)
            folded = templates.fold_arguments(
                parameters,
                args,
                options,
                lambda n, p, kind: kind,
                lambda n, p, v: types.Omitted(v),
                None,
            )
            return templates.signature(result(folded), *folded).replace(pysig=parameters)

    templates.infer_global(name, types.Function(Template))
    lower_builtin(name, types.VarArg(types.Any))(lower)


class _Fragment(codegen.JITCodeLibrary):
    """IR to link into a caller. Numba would optimise it and make machine code at every level."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


@functools.cache
def _fragment(body: Callable[..., Any], kinds: tuple[Any, ...], inline: bool) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.error_model, flags.boundscheck = "numpy", False
    flags.nrt, flags.forceinline = not inline, inline
    library = _Fragment(_TARGET.codegen(), body.__qualname__)
    return compiler.compile_extra(
        _TARGET.typing_context, _TARGET, body, kinds, None, flags, {}, library
    )


def link_chosen(name: Callable[..., Any], choose: Callable[..., Any], inline: bool = False) -> None:
    """Where compiled code calls `name`, link in the body that `choose` picks for the types."""

    @functools.cache
    def built(kinds: tuple[Any, ...]) -> Any:
        body = choose(*kinds)
        if body.__closure__:  # its symbol must not be that of another closure from the same code
            body.__qualname__ = f"{name.__name__}.{body.__name__}"
        return _fragment(body, kinds, inline)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        context.add_linking_libs([built(signature.args).library])
        return context.call_internal(builder, built(signature.args).fndesc, signature, args)

    define_call(name, lambda kinds: built(kinds).signature.return_type, lower)


def link_as(name: Callable[..., Any], body: Callable[..., Any], inline: bool = False) -> None:
    """Where compiled code calls `name`, link in `body`. What is always inlined may not allocate."""
    link_chosen(name, lambda *kinds: body, inline)


def define_constant(value: Any, kind: Any) -> None:
    """Let compiled code pass the global `value` around, as a value of the type `kind`."""
    templates.infer_global(value, kind)


def call_python(context: Any, builder: Any, function: Callable[[int], int], number: Any) -> Any:
    """Emit a call of a picklable Python function, under the GIL. Its exception is the caller's."""
    python = context.get_python_api(builder)
    state = python.gil_ensure()
    callee = python.unserialize(python.serialize_object(function))
    argument = python.long_from_longlong(number)
    result = cgutils.alloca_once_value(builder, python.get_null_object())
    with builder.if_then(cgutils.is_not_null(builder, callee)):
        builder.store(python.call_function_objargs(callee, [argument]), result)
    python.decref(callee)
    python.decref(argument)
    with cgutils.if_unlikely(builder, cgutils.is_null(builder, builder.load(result))):
        python.gil_release(state)
        context.call_conv.return_exc(builder)
    value = python.long_as_longlong(builder.load(result))
    python.decref(builder.load(result))
    python.gil_release(state)
    return value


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
