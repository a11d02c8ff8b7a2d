"""JAX tracers: one primitive for all operations, which calls back to the CPU's kernels."""

import functools
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax.extend.core import Primitive
from jax.interpreters import ad, batching, mlir

from .._autodiff.chain import evaluate, is_rounded, pull_back, push_forward
from .._autodiff.rules import Point
from .._cpu.arrays import accept, dense
from .._dispatch.execution import execute, members_of, one_or_all
from .._dispatch.outlines import checked, outline, plain_options
from .._dispatch.routing import dispatch, outs_of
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
    results = filter(None, checked(site.operation, site.arguments(arrays)).results)
    return [jax.core.ShapedArray(y.shape, jax.dtypes.canonicalize_dtype(y.dtype)) for y in results]


def _compute(*arrays: Any, site: _Site) -> list[Any]:
    results = members_of(execute(site.operation, site.arguments(map(np.asarray, arrays))))
    return [np.asarray(y, jax.dtypes.canonicalize_dtype(y.dtype)) for y in results if y is not None]


def _call_back(*arrays: Any, site: _Site) -> Any:
    compute = functools.partial(_compute, site=site)
    return jax.pure_callback(compute, _shapes(*arrays, site=site), *arrays)


def _jvp(primals: Any, tangents: Any, site: _Site) -> Any:
    operation, arguments = site.operation, site.arguments(primals)
    moves: list[Any] = []
    if is_rounded(operation, arguments):
        result = dispatch(operation, arguments)
    else:
        result, point = evaluate(operation, arguments)
        pairs = zip(site.names, primals, tangents, strict=True)
        given = {key: t for key, a, t in pairs if type(t) is not ad.Zero and is_float(a.dtype)}
        moves = push_forward(point, given)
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
_primitive.def_impl(lambda *arrays, site: _present((*_compute(*arrays, site=site),)))
_primitive.def_abstract_eval(_shapes)
mlir.register_lowering(_primitive, mlir.lower_fun(_call_back), cacheable=False)
ad.primitive_jvps[_primitive] = _jvp
ad.primitive_transposes[_primitive] = _transpose
batching.primitive_batchers[_primitive] = _batch


def apply(operation: Operation, arguments: Options) -> Any:
    if outs_of(arguments):
        bad_value(operation.name, "out cannot be used with JAX")
    call = checked(operation, arguments)
    if call.nodata is not None and "dtype" in arguments and operation.part is Part.FORWARD:
        # Rounding to JAX's narrower dtype afterwards could give `nodata`.
        arguments = arguments | {"dtype": jax.dtypes.canonicalize_dtype(call.result.dtype)}
    unread = {
        key: a.shape for key in operation.arrays if (a := call[key]) and key not in call.reads
    }
    text = written(operation, plain_options(operation, arguments) | unread)
    site = _Site(operation, text, tuple(call.reads), tuple(y is not None for y in call.results))
    arrays = (
        a if isinstance(a := arguments[key], jax.Array) else dense(accept(operation.name, key, a))
        for key in site.names
    )
    return one_or_all(site.spread(_primitive.bind(*map(jnp.asarray, arrays), site=site)))
