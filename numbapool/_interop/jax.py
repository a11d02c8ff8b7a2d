"""JAX: one primitive for all operations, which calls back to the CPU's kernels."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.dtypes import canonicalize_dtype
from jax.extend.core import Primitive
from jax.extend.mlir.dialects import stablehlo
from jax.interpreters import ad, batching, mlir

from .._autodiff.chain import evaluate, is_rounded, pull_back, push_forward
from .._autodiff.rules import Point
from .._cpu.arrays import accept, dense
from .._dispatch.execution import execute, members_of, one_or_all
from .._dispatch.outlines import checked, is_on_device, outline, plain_options
from .._dispatch.routing import arrays_of, dispatch, outs_of
from .._geometry.dtypes import is_float
from .._geometry.errors import bad_value
from .._ops.family import Operation, Options, Part
from .flat import batched, read, written


class _Site(NamedTuple):
    """A call, but for the arrays of these `names`. `gives` tells which results are not `None`."""

    operation: Operation
    text: str
    names: tuple[str, ...]
    gives: tuple[bool, ...]

    def __str__(self) -> str:
        return f"{self.operation.name}{self.text}"

    def arguments(self, arrays: Any) -> Options:
        return read(self.operation, self.text) | dict(zip(self.names, arrays, strict=True))

    def spread(self, values: Any) -> list[Any]:
        rest = iter(values)
        return [next(rest) if gives else None for gives in self.gives]


def _present(result: Any) -> list[Any]:
    return [jnp.asarray(array) for array in members_of(result) if array is not None]


def _shapes(*arrays: Any, site: _Site) -> list[Any]:
    """Results are whole on each device of a mesh, and vary over it as their operands all do."""
    like = max(arrays, key=lambda array: len(array.sharding.mesh.axis_names))
    whole = like.sharding.update(spec=jax.P())
    return [
        like.update(
            shape=y.shape, dtype=canonicalize_dtype(y.dtype), weak_type=False, sharding=whole
        )
        for y in filter(None, checked(site.operation, site.arguments(arrays)).results)
    ]


def _compute(*arrays: Any, site: _Site) -> list[Any]:
    values = (array if is_on_device(array) else np.asarray(array) for array in arrays)
    return _present(execute(site.operation, site.arguments(values)))


def _lower(context: Any, *operands: Any, site: _Site) -> Any:
    """Not by `jax.pure_callback`, which needs JAX's threads and so can hang on one core.

    JAX narrows what a callback returns, in a thread that `jax.enable_x64` does not reach. So
    results of 64 bits come back as pairs of 32.
    """
    wanted = context.avals_out
    sent = [
        jax.core.ShapedArray((*y.shape, 2), np.uint32) if y.dtype.itemsize == 8 else y
        for y in wanted
    ]

    def callback(*arrays: Any) -> Any:
        results = members_of(execute(site.operation, site.arguments(map(np.asarray, arrays))))
        pairs = zip((y for y in results if y is not None), wanted, sent, strict=True)
        return [
            np.asarray(y, a.dtype).reshape(-1).view(b.dtype).reshape(b.shape) for y, a, b in pairs
        ]

    results = mlir.emit_python_callback(
        context.replace(avals_out=sent), callback, None, operands, context.avals_in, sent,
        has_side_effect=False, returns_token=False,
    )[0]  # fmt: skip
    pairs = zip(results, wanted, strict=True)
    return [
        stablehlo.bitcast_convert(mlir.aval_to_ir_type(context.module_context, y), r)
        for r, y in pairs
    ]


def _jvp(primals: Any, tangents: Any, site: _Site) -> Any:
    operation, arguments = site.operation, site.arguments(primals)
    moves: list[Any] = []
    if is_rounded(operation, arguments):
        result = dispatch(operation, arguments)
    else:
        result, point = evaluate(operation, arguments)
        pairs = zip(site.names, primals, tangents, strict=True)
        given = {key: t for key, a, t in pairs if type(t) is not ad.Zero and is_float(a.dtype)}
        every = zip(push_forward(point, given), point.results, strict=True)
        moves = [move for move, is_present in every if is_present]
    results = _present(result)
    return results, [
        ad.Zero(jax.typeof(y).to_tangent_aval()) if move is None else jnp.asarray(move, y.dtype)
        for y, move in zip(results, [*moves, *[None] * len(results)], strict=False)
    ]


def _transpose(cotangents: Any, *arrays: Any, site: _Site) -> list[Any]:
    named = dict(zip(site.names, arrays, strict=True))
    linear = {key: a.aval for key, a in named.items() if ad.is_undefined_primal(a)}
    grads = site.spread(None if type(grad) is ad.Zero else grad for grad in cotangents)
    arguments = site.arguments(arrays) | {key: aval.shape for key, aval in linear.items()}
    point = Point(site.operation, arguments, [g if g is None else outline(g) for g in grads])
    gradients = pull_back(point, grads, linear)
    return [
        None if gradients.get(key) is None else jnp.asarray(gradients[key], linear[key].dtype)
        for key in site.names
    ]


def _batch(arrays: Any, dims: Any, site: _Site) -> Any:
    named = zip(site.names, arrays, dims, strict=True)
    stacks = {key: jnp.moveaxis(a, dim, 0) for key, a, dim in named if dim is not None}
    size = len(next(iter(stacks.values())))
    result = batched(
        site.operation,
        site.arguments(arrays),
        stacks,
        size,
        lambda array: jnp.broadcast_to(array, (size, *array.shape)),
        lambda call: jax.lax.map(call, stacks),
    )
    return _present(result), [0] * sum(site.gives)


_primitive = Primitive("numbapool")
_primitive.multiple_results = True
_primitive.def_impl(_compute)
_primitive.def_abstract_eval(_shapes)
mlir.register_lowering(_primitive, _lower, cacheable=False)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch


def _alike(arrays: list[Any]) -> list[Any]:
    """Each whole, and varying over all the manual mesh axes that any does.

    These casts have the transposes that gradients need, such as a replicated weight's sum.
    """
    axes = frozenset().union(*(jax.typeof(array).manual_axis_type.varying for array in arrays))
    for n, kind in enumerate(map(jax.typeof, arrays)):
        if any(kind.sharding.spec):
            arrays[n] = jax.sharding.reshard(arrays[n], kind.sharding.update(spec=jax.P()))
        if missing := axes - kind.manual_axis_type.varying:
            arrays[n] = jax.lax.pcast(arrays[n], tuple(missing), to="varying")
    return arrays


def are_plain(name: str, arrays: Iterable[Any]) -> bool:
    return not any(isinstance(array, jax.core.Tracer) for array in arrays)


def values(name: str, argument: str, value: Any) -> Any:
    return value


def _owned(result: Any) -> Any:
    """JAX would only view a GPU's array, which is freed when this returns."""
    if not hasattr(result, "__cuda_array_interface__"):
        return jnp.asarray(result)
    if result.dtype == jnp.bfloat16:  # which that interface cannot name
        return _owned(result.view("u2")).view(jnp.bfloat16)
    return jnp.asarray(result).copy().block_until_ready()


def run(operation: Operation, arguments: Options, execute: Callable[..., Any] = execute) -> Any:
    """Outside JAX. The first array sets the kind of the results, unless there is an `out`."""
    result = execute(operation, arguments)
    is_jax = isinstance(arguments[operation.arrays[0]], jax.Array) and not outs_of(arguments)
    return jax.tree.map(_owned, result) if is_jax else result


def apply(operation: Operation, arguments: Options) -> Any:
    is_jax = isinstance(arguments[operation.arrays[0]], jax.Array) and not outs_of(arguments)
    if not is_jax and are_plain(operation.name, arrays_of(operation, arguments)):
        return execute(operation, arguments)
    if outs_of(arguments):
        bad_value(operation.name, "out cannot be used under JAX's transforms")
    call = checked(operation, arguments)
    if call.nodata is not None and "dtype" in arguments and operation.part is Part.FORWARD:
        # Rounding to JAX's narrower dtype afterwards could give `nodata`.
        arguments = arguments | {"dtype": canonicalize_dtype(call.result.dtype)}
    unread = {
        key: a.shape for key in operation.arrays if (a := call[key]) and key not in call.reads
    }
    text = written(operation, plain_options(operation, arguments) | unread)
    site = _Site(operation, text, tuple(call.reads), tuple(y is not None for y in call.results))
    arrays = (
        a if isinstance(a := arguments[key], jax.Array) else dense(accept(operation.name, key, a))
        for key in site.names
    )
    return one_or_all(site.spread(_primitive.bind(*_alike([*map(jnp.asarray, arrays)]), site=site)))
