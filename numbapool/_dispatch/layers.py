"""Convolution with fixed weights, whose packing is kept from call to call."""

import functools
import math
from collections.abc import Callable, Sequence
from numbers import Real
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._cpu.runtime.running import keeping_subnormals, run
from .._geometry.arguments import entry_count
from .._geometry.dtypes import FLOAT32
from .._geometry.errors import bad_type, bad_value, needs_values
from .._ops.call import Outline
from .._ops.family import Operation, Options, Part
from .functions import PUBLIC, bind
from .outlines import checked, outline_of_argument, plain_options, stands_in
from .places import is_clean, place_of, run_at, taken_apart
from .plans import Plan, plan_for
from .routing import adapter_of, labels_adapter, members_of, uncompiled, unlabelled

_MOST_SHAPES, _MOST_AXES = 8, 64


def _plain_adapter(name: str, *arrays: Any) -> Any:
    """The adapter for some arrays, if they need one. None may be lazy or differentiable."""
    arrays = tuple(map(unlabelled, arrays))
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


def _bounds(name: str, clip: Any) -> tuple[float, float]:
    clip = (None, None) if clip is None else clip
    if entry_count(clip) != 2 or not all(b is None or isinstance(b, Real) for b in clip):
        bad_value(name, "clip must be (low, high), each a number or None, got {!r}", clip)
    low, high = (
        float(e if b is None else b) for b, e in zip(clip, (-math.inf, math.inf), strict=True)
    )
    if not low <= high:
        bad_value(name, "clip must have low <= high, and no NaN, got {!r}", clip)
    return low, high


def _check_early(operation: Operation, arguments: Options) -> None:
    """Raise the errors that no input could avoid: those that two inputs get word for word."""
    if operation.part is not Part.FORWARD:
        forward = operation.relative(Part.FORWARD)
        shapes = {k: a.shape if hasattr(a := arguments[k], "shape") else a for k in forward.arrays}
        checked(
            forward,
            arguments | {k: s if s is None else Outline(s, FLOAT32) for k, s in shapes.items()},
        )
        return
    first, second = (*arguments["weight"].shape, 1, 1)[:2]
    groups = arguments["groups"] if isinstance(arguments["groups"], int) else 1
    for channels in first, second * max(groups, 1):
        errors = []
        for sizes in (1000,) * operation.rank, (1001,) * operation.rank:
            shape = (*sizes, channels) if arguments["channels_last"] else (channels, *sizes)
            shape = shape if arguments["axes"] is None else sizes[:1] * _MOST_AXES
            try:
                checked(operation, arguments | {"x": Outline(shape, FLOAT32)})
            except ValueError as error:
                errors.append(error)
        if len(errors) == 2 and str(errors[0]) == str(errors[1]):
            raise errors[0]


class Layer:
    """What `prepare` returns. `arguments` has host copies of the arrays that are read."""

    def __init__(self, f: Callable[..., Any], arguments: Options, dims: Any) -> None:
        self._dims = dims  # of a labelled weight
        self._operation = operation = PUBLIC[f].finishing
        self._f, self._arguments = f, arguments
        (_, *given, _), options, _ = taken_apart(operation, arguments)
        self._arrays = tuple(array for array in given if isinstance(array, np.ndarray))
        outlines = [
            (a.shape, a.dtype) if isinstance(a, np.ndarray) else a if a is None else (a, None)
            for a in given
        ]
        self._plan_for = functools.lru_cache(_MOST_SHAPES)(
            lambda x, add: plan_for(operation, options, (x, *outlines, add))
        )
        # The packed weights for a plan and a device. Threads that race store equal values.
        self._kept: Callable[..., list[Any]] = functools.lru_cache(_MOST_SHAPES)(lambda *_: [])
        self._uploads: dict[Any, Options] = {}

    def __reduce__(self) -> Any:
        """As a call of public names alone, which later releases can repeat."""
        flowing = self._operation.arrays[0], "add", "out"
        fixed = {key: value for key, value in self._arguments.items() if key not in flowing}
        return functools.partial(prepare, self._f, **fixed), ()

    def __repr__(self) -> str:
        return f"<prepared {self._operation.name}, weight {self._arguments['weight'].shape}>"

    @uncompiled
    def __call__(self, x: Any, *, add: Any = None, out: Any = None) -> Any:
        operation = self._operation
        if out is None and is_clean(x) and (add is None or is_clean(add)):
            plan = self._plan_for(
                (x.shape, x.dtype), add if add is None else (add.shape, add.dtype)
            )
            if plan.is_simple:
                y = host.allocate(operation.name, *plan.call.result)
                self._run(
                    host, plan, (x, *self._arrays, y) if add is None else (x, *self._arrays, add, y)
                )
                return y
        if self._dims and (labels := labels_adapter(x)):
            labels.check_order(operation, self._arguments, x, self._dims)
        arguments = self._arguments | {
            operation.arrays[0]: unlabelled(x),
            "add": unlabelled(add),
            "out": out,
        }
        if adapter := _plain_adapter(operation.name, x, add, *members_of(out)):
            return adapter.run(operation, arguments, self._execute)
        return self._execute(operation, arguments)

    def _run(self, _: Any, plan: Plan, arrays: tuple[Any, ...]) -> None:
        (setup, program, nbytes), kept = plan.parts, self._kept(plan)
        if not kept:
            with keeping_subnormals():
                run(setup, (*arrays, packed := host.aligned_bytes(nbytes)))
            kept[:] = [packed]
        run(program, (*arrays, kept[0]))

    def _run_on_device(self, gpu: Any, plan: Plan, arrays: Sequence[Any]) -> None:
        (setup, program, nbytes), kept = plan.device_parts, self._kept(plan, gpu.device)
        if not kept:
            gpu.run(setup, [*arrays, packed := gpu.lasting(nbytes)])
            gpu.wait()  # later calls may be on any stream
            kept[:] = [packed]
        gpu.run(program, [*arrays, kept[0]])

    def _execute(self, operation: Operation, arguments: Options) -> Any:
        arrays = map(arguments.get, (operation.arrays[0], "add", "out"))
        with place_of(operation.name, arrays) as place:
            if place is not host:
                arguments = arguments | self._uploaded(place)
            runner = self._run if place is host else self._run_on_device
            return run_at(place, operation, *taken_apart(operation, arguments), runner)

    def _uploaded(self, gpu: Any) -> Options:
        if gpu.device not in self._uploads:
            arrays = {k: a for k, a in self._arguments.items() if isinstance(a, np.ndarray)}
            self._uploads.setdefault(gpu.device, {k: gpu.upload(a) for k, a in arrays.items()})
        return self._uploads[gpu.device]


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
        the arrays, and their packing for the last eight kinds of input. It takes host and device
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
    arguments |= plain_options(operation, arguments) | {"add": None, "clip": _bounds(name, clip)}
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
    _check_early(operation, arguments)
    return Layer(f, arguments, dims)


prepare.__module__ = "numbapool"
