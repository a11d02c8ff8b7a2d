"""The Numba type of a routine's result as JSON can hold it, so that no cache entry is a pickle."""

import sys
from typing import Any

from numba import types


def _name_of(kind: type) -> str:
    return f"{kind.__module__}:{kind.__qualname__}"


def _own_class(name: str) -> Any:
    module, _, member = name.partition(":")
    if module.partition(".")[0] != __name__.partition(".")[0]:
        raise ValueError(f"{name} is not one of numbapool's types")
    return getattr(sys.modules[module], member)


def spelled(kind: Any) -> Any:
    """A type of our own says in `arguments` how to make it again."""
    if isinstance(kind, types.BaseTuple):
        record = getattr(kind, "instance_class", None)
        return {"record": record and _name_of(record), "members": [*map(spelled, kind)]}
    if isinstance(kind, types.Literal):
        return {"constant": kind.literal_value}
    if hasattr(kind, "arguments"):
        return {"own": _name_of(type(kind)), "arguments": kind.arguments}
    return str(kind)


def read(spelling: Any) -> Any:
    match spelling:
        case {"record": record, "members": members}:
            return types.BaseTuple.from_types([*map(read, members)], record and _own_class(record))
        case {"constant": value}:
            return types.literal(value)
        case {"own": name, "arguments": arguments}:
            return _own_class(name)(*arguments)
    return getattr(types, "boolean" if spelling == "bool" else spelling)
