"""Write `numbapool/__init__.pyi`, and what the docstrings' examples print."""

import textwrap
import typing
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

import numbapool
from numbapool._dispatch.functions import PUBLIC
from numbapool._geometry import arguments
from numbapool._ops.examples import lines_of
from numbapool._ops.family import Part

HEAD = """\
# Written by .ci/write_stub.py.
# fmt: off
# mypy: disable-error-code="overload-overlap"
# pyright: reportOverlappingOverload=false
from collections.abc import Sequence
from typing import Any, Literal, Protocol, TypeVar, overload

from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import testing as testing
from ._autodiff.products import jvp as jvp
from ._autodiff.products import vjp as vjp
from ._config import show_config as show_config
from ._dispatch.functions import output_shape as output_shape
from ._dispatch.layers import prepare as prepare
from ._geometry.arguments import (
    Algorithm,
    Bounds,
    Duplicates,
    Int,
    Ints,
    Number,
    Numbers,
    Padding,
    PaddingMode,
    Places,
    PoolingMode,
    Resampling,
    Sizes,
)

__version__: str

class _OnDevice(Protocol):
    @property
    def __cuda_array_interface__(self) -> Any: ...

class _Lazy(Protocol):
    def __dask_graph__(self) -> Any: ...
    @property
    def numblocks(self) -> Any: ...

# Tensors, device arrays and Dask arrays give their own kind. Anything else gives NumPy's.
_Kind = TypeVar("_Kind", bound=_OnDevice | _Lazy)
"""
ALIASES = (
    "Algorithm",
    "Bounds",
    "Duplicates",
    "Int",
    "Ints",
    "Padding",
    "PaddingMode",
    "Places",
    "PoolingMode",
    "Resampling",
    "Sizes",
)
SPELLED = {typing.Any: "Any", bool: "bool", float: "float"} | {
    getattr(arguments, name) | None: f"{name} | None"
    for name in ("Int", "Ints", "Number", "Numbers")
}
SPELLED[DTypeLike | None] = "DTypeLike | None"
SPELLED |= {getattr(arguments, name): name for name in ALIASES}


def spelled(annotation):
    return SPELLED.get(annotation) or str(annotation).replace("collections.abc.", "")


def parameters(operation, first, indexed):
    keywords = False
    for number, (name, given) in enumerate(operation.signature.parameters.items()):
        if given.kind == given.KEYWORD_ONLY and not keywords:
            keywords = True
            yield "*"
        annotation = first if number == 0 else spelled(given.annotation)
        default = "" if given.default is given.empty else f" = {given.default!r}".replace("'", '"')
        if name.startswith("return_"):
            annotation, default = indexed, " = ..." if "True" in indexed else default
        yield f"{name}: {annotation}{default}".replace(" ", "~")


def definitions(function, operation):
    results = {"": "{0}"}
    if operation.family.saves and operation.part is Part.FORWARD:
        every = f"tuple[{', '.join(['{0}'] * len(operation.all_results))}]"
        results = {"Literal[False]": "{0}", "Literal[True]": every, "bool": "{0} | " + every}
    elif len(operation.all_results) == 3:
        is_optional = operation.defaults["weight"] is None
        results = {"": "tuple[{0}, {0}" + " | None" * is_optional + ", {0} | None]"}
    prose, _, rest = function.__doc__.partition("\n\nParameters")
    returns = rest[rest.index("Returns\n") : rest.index("\n\nRaises")]
    body = "\n" + textwrap.indent(f'''"""{prose}\n\n{returns}\n"""''', "    ")
    for first, kind in ("_Kind", "_Kind"), ("ArrayLike", "NDArray[Any]"):
        for indexed, result in results.items():
            listed = textwrap.fill(", ".join(parameters(operation, first, indexed)), 95)
            listed = textwrap.indent(listed.replace("~", " "), "    ")
            yield f"@overload\ndef {operation.name}(\n{listed}\n) -> {result.format(kind)}:{body}"
            body = " ..."


def stub():
    blocks = ("\n".join(definitions(*pair)) + "\n" for pair in PUBLIC.items())
    return "\n".join([HEAD, *blocks])


def output_of(operation):
    *setup, shown = lines_of(operation)
    exec("\n".join(setup), scope := vars(numbapool) | {"np": np})
    return repr(eval(shown, scope)).replace("\n\n", "\n")  # a doctest ends at an empty line


def outputs():
    entries = (f'    "{op.name}": """\\\n{output_of(op)}""",\n' for op in PUBLIC.values())
    head = '"""What the examples print. Written by .ci/write_stub.py."""'
    return f"{head}\n\nOUTPUTS = {{\n{''.join(entries)}}}\n"


if __name__ == "__main__":
    package = Path(__file__).parents[1] / "numbapool"
    (package / "__init__.pyi").write_text(stub())
    (package / "_ops" / "example_outputs.py").write_text(outputs())
