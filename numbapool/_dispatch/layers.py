"""Convolution with fixed weights, whose packing is kept from call to call."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._geometry.arguments import clip_bounds
from .._geometry.errors import bad_type, needs_values
from .._ops.family import Operation, Options
from .execution import execute_at, is_clean, members_of, place_of, run_clean
from .functions import PUBLIC, bind, uncompiled
from .outlines import outline_of_argument, plain_options, stands_in
from .plans import KeepingPlan, Plan, plan_for
from .routing import adapter_of, labels_adapter, unlabelled

_MOST_SHAPES = 8


def _plain_adapter(name: str, *arrays: Any) -> Any:
    """The adapter for some arrays, if they need one. None may be lazy or differentiable."""
    adapter = adapter_of(*map(type, arrays))
    if adapter and not (hasattr(adapter, "are_plain") and adapter.are_plain(name, arrays)):
        bad_type(
            name, "a prepared layer has no derivative, and takes no differentiable or Dask array"
        )
    return adapter


def _host_copy(name: str, argument: str, value: Any) -> Any:
    if adapter := _plain_adapter(name, value := unlabelled(value)):
        value = adapter.values(name, argument, value)
    with place_of(name, [value]) as place:
        array = place.dense(place.accept(name, argument, value))
        return array.copy() if place is host else place.download(array)


class Layer:
    """What `prepare` returns. `arguments` has host copies of the arrays that are read."""

    def __init__(self, f: Callable[..., Any], arguments: Options, dims: Any) -> None:
        self._f, self._arguments, self.dims = f, arguments, dims  # those of a labelled weight
        self._operation = operation = PUBLIC[f].finishing
        fixed, options = (
            [*map(arguments.get, k)] for k in (operation.arrays[1:-1], operation.options)
        )
        self._fixed = [array for array in fixed if isinstance(array, np.ndarray)]
        outlines = [
            a if a is None else (getattr(a, "shape", a), getattr(a, "dtype", None)) for a in fixed
        ]
        kept = self._kept = functools.lru_cache(_MOST_SHAPES)(KeepingPlan)
        self._plans = functools.lru_cache(_MOST_SHAPES)(  # the short cut for clean arrays
            lambda x, add: kept(plan_for(operation, (*options,), (x, *outlines, add)).call)
        )
        self._uploads: dict[Any, Options] = {}  # by device

    def __reduce__(self) -> Any:
        """As a call of public names alone, which later releases can repeat."""
        flowing = self._operation.arrays[0], "add", "out"
        fixed = {key: value for key, value in self._arguments.items() if key not in flowing}
        return functools.partial(prepare, self._f, **fixed), (), {"dims": self.dims}

    def __repr__(self) -> str:
        return f"<prepared {self._operation.name}, weight {self._arguments['weight'].shape}>"

    def _plan_for(self, operation: Operation, options: Any, outlines: Sequence[Any]) -> Plan:
        """An adapter may have changed the options, as for a tensor whose channels lie last."""
        return self._kept(plan_for(operation, options, outlines).call)

    @uncompiled
    def __call__(self, x: Any, *, add: Any = None, out: Any = None) -> Any:
        operation = self._operation
        if is_clean(x) and (add is None or is_clean(add)):
            plan = self._plans((x.shape, x.dtype), add if add is None else (add.shape, add.dtype))
            arrays = (x, *self._fixed) if add is None else (x, *self._fixed, add)
            if (y := run_clean(plan, arrays, out)) is not None:
                return y
        if self.dims and (labels := labels_adapter(x)):
            labels.check_order(operation, self._arguments, x, self.dims)
        x, add = unlabelled(x), unlabelled(add)
        arguments = self._arguments | {operation.arrays[0]: x, "add": add, "out": out}
        if adapter := _plain_adapter(operation.name, x, add, *map(unlabelled, members_of(out))):
            return adapter.run(operation, arguments, self._execute)
        return self._execute(operation, arguments)

    def _execute(self, operation: Operation, arguments: Options) -> Any:
        flowing = map(arguments.get, (operation.arrays[0], "add", "out"))
        with place_of(operation.name, flowing) as place:
            if place is not host and place.device not in self._uploads:
                arrays = {k: a for k, a in self._arguments.items() if isinstance(a, np.ndarray)}
                self._uploads.setdefault(
                    place.device, {k: place.upload(a) for k, a in arrays.items()}
                )
            own = arguments | self._uploads.get(place.device, {})
            return execute_at(place, operation, own, self._plan_for)


@uncompiled
def prepare(f: Callable[..., Any], *args: Any, clip: Any = None, **options: Any) -> Layer:
    """A convolution whose weights stay fixed, so that they are packed once and not at each call.

    `f` is a `convNd`, a `conv_transposeNd` or the `_backward_input` of either, and `args` and
    `options` are its own arguments, less the first. `clip` is `(low, high)`, either of them `None`,
    so `(0, None)` is a ReLU; NaN passes through.

    Returns
    -------
    layer : callable
        `layer(x, *, add=None, out=None)` gives `np.clip(f(x, *args, **options) + add, *clip)` in
        one pass, in the dtype of `f`'s result, whose shape `add` has. It holds its own copy of
        the arrays, and their packing for the most recent kinds of input. It takes host and device
        arrays and plain tensors, is safe from any thread, and pickles. It has no derivative, and
        is not for Dask or `@njit`.

    Examples
    --------
    >>> layer = prepare(conv1d, np.array([1.0, -1.0]), clip=(0, None))
    >>> layer(np.array([5.0, 2.0, 4.0]), add=np.array([1.0, 1.0]))
    array([4., 0.])
    """
    operation, arguments = bind("prepare", f, (None, *args), options)
    if operation.part not in operation.family.prepares:
        rule = "f must be a convolution, its transpose or the input gradient of either, got {}"
        bad_type("prepare", rule, operation.name)
    if arguments["out"] is not None:
        bad_type("prepare", "out is an argument of the layer's call")
    name, read = operation.name, operation.member.reads(arguments)
    dims = getattr(arguments["weight"], "dims", ())
    arguments |= plain_options(operation, arguments) | {
        "add": None,
        "clip": clip_bounds(name, clip),
    }
    for key in operation.arrays[1:]:
        if key in read and arguments[key] is not None and stands_in(operation, key, arguments[key]):
            needs_values(name, key, arguments[key])
        elif key in read:
            value = arguments[key]
            arguments[key] = (
                None if value is None and key == "bias" else _host_copy(name, key, value)
            )
        elif not stands_in(operation, key, arguments[key]):
            arguments[key] = outline_of_argument(name, key, arguments[key]).shape
        elif arguments[key] is not None:
            arguments[key] = tuple(map(int, arguments[key]))
    return Layer(f, arguments, dims)


prepare.__module__ = "numbapool"
