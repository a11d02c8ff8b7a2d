"""A call as a tracing library holds it: arrays, and text for the rest. And its batching rule."""

import functools
import json
from collections.abc import Callable
from typing import Any

from .._dispatch.outlines import checked, outline, stands_in
from .._dispatch.routing import dispatch
from .._geometry.arguments import entries_of, entry_count
from .._ops.call import Outline
from .._ops.family import PLANES, Operation, Options


def _frozen(value: Any) -> Any:
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def written(operation: Operation, values: Options) -> str:
    """Plain values by name, without the defaults, so that a saved graph outlives new options."""
    given = {k: v for k, v in values.items() if repr(v) != repr(operation.defaults[k])}
    return json.dumps(given, default=repr)  # what JSON cannot hold is refused later, by name


@functools.lru_cache(1024)
def read(operation: Operation, text: str) -> Options:
    return operation.defaults | {key: _frozen(value) for key, value in json.loads(text).items()}


def batched(
    operation: Operation,
    arguments: Options,
    stacks: Options,
    size: int,
    repeat: Callable[[Any], Any],
    loop: Callable[[Callable[[Options], Any]], Any],
) -> Any:
    """Make `size` calls, whose results are stacked. `stacks` have an axis for them in front.

    `repeat(array)` gives an array such an axis. `loop(call)` stacks `call` of each slice of
    `stacks`, and is used unless the axis can be one more leading one.
    """
    slices = {key: Outline(outline(a).shape[1:], outline(a).dtype) for key, a in stacks.items()}
    call = checked(operation, arguments | slices)  # the new axis must not hide a missing one
    roles = (
        *map(operation.roles.get, stacks),
        *map(operation.result_role, operation.results(arguments)),
    )
    whole_shapes, ndim = operation.family.whole_shapes, len(call["x"].shape)
    has_axes = call.given.get("axes") is not None
    are_planes_apart = operation.rank and call.fit.free_axes is None
    if not are_planes_apart or (has_axes and whole_shapes) or not set(roles) <= set(PLANES):
        return loop(lambda one: dispatch(operation, arguments | one))
    changes = dict(stacks)
    for key in operation.roles.keys() - stacks.keys():
        if operation.roles[key] in PLANES and (value := arguments[key]) is not None:
            changes[key] = (size, *value) if stands_in(operation, key, value) else repeat(value)
    for key in whole_shapes:
        if entry_count(call[key]) == ndim > operation.rank:
            changes[key] = (size, *call[key])
    if has_axes:
        changes["axes"] = tuple(axis % ndim + 1 for axis in entries_of(call["axes"]))
    return dispatch(operation, arguments | changes)
