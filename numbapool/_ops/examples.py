"""The example in each function's docstring, in that function's own rank.

`.ci/write_stub.py` runs them, and keeps what they print in `example_outputs.py`.
"""

from string import Template
from typing import NamedTuple

from .example_outputs import OUTPUTS
from .family import Operation, Part

_CELLS = {
    1: "[1.0, 5.0, 8.0, 2.0]",
    2: "[[1.0, 5.0, 8.0, 2.0], [3.0, 7.0, 4.0, 6.0]]",
    3: "[[[1.0, 5, 8, 2], [3, 7, 4, 6]], [[0, 9, 2, 2], [4, 3, 7, 1]]]",
}
_PLANE = ("x = np.array($cells)",)
_CHANNEL = ("x = np.array([$cells])  # one channel",)
_AFFINE = (*_CHANNEL, "weight, bias = np.array([2.0]), np.array([1.0])")
_FILTER = (*_CHANNEL, "weight = np.arange($taps.0).reshape(1, 1, $twos)")


class Example(NamedTuple):
    arguments: str  # of the forward function
    setup: tuple[str, ...] = _PLANE
    is_rounded: bool = False


_EXAMPLES = {
    **dict.fromkeys(("max_pool", "min_pool", "avg_pool", "sum_pool"), Example("x, 2")),
    **dict.fromkeys(("median_pool", "var_pool"), Example("x, 2")),
    **dict.fromkeys(("adaptive_max_pool", "adaptive_avg_pool"), Example("x, $shrunk")),
    "mode_pool": Example("x // 4, 2"),
    "lp_pool": Example("x, norm_type=2, kernel_size=2", is_rounded=True),
    "fractional_max_pool": Example("x, 2, $halved, samples=0.5"),
    "max_unpool": Example(
        "pooled, indices, 2", (*_PLANE, "pooled, indices = max_pool$Nd(x, 2, return_indices=True)")
    ),
    "conv": Example("x, weight", _FILTER),
    "conv_transpose": Example("x, weight", _FILTER),
    "batch_norm": Example("x, weight=weight, bias=bias, clip=(0, None)", _AFFINE, True),
    "group_norm": Example("x, 1, weight, bias, clip=(0, None)", _AFFINE, True),
    "unfold": Example("x, 2", _CHANNEL),
    "fold": Example("columns, x.shape[1:], 2", (*_CHANNEL, "columns = unfold$Nd(x, 2)")),
    "interpolate": Example('x, $grown, mode="linear"', is_rounded=True),
}


def lines_of(operation: Operation) -> list[str]:
    """Only the last one prints."""
    arguments, setup, is_rounded = _EXAMPLES[operation.family.name]
    forward, rank = operation.relative(Part.FORWARD).name, operation.rank
    lines, shown = [*setup], f"{forward}({arguments})"
    if operation.part is Part.TANGENT:
        shown = f"{operation.name}(10 * x, {arguments})"
    elif operation.part is not Part.FORWARD:
        lines.append(f"grad = 2 * {shown}  # of the sum of its squares")
        shown = f"{operation.name}(grad, {arguments})"
        if len(operation.all_results) > 1:
            lines.append(f"grad_x, grad_weight, grad_bias = {shown}")
            shown = "grad_x"
    sizes = {"halved": (1, 1, 2), "shrunk": (1, 1, 3), "grown": (2, 2, 6)}
    fields: dict[str, object] = {
        name: size[-rank:] if rank > 1 else size[-1] for name, size in sizes.items()
    }
    fields |= {"cells": _CELLS[rank], "Nd": f"{rank}d", "twos": ", ".join("2" * rank)}
    lines.append(shown + ".round(2)" * is_rounded)
    return [Template(line).substitute(fields, taps=2**rank) for line in lines]


def example_of(operation: Operation) -> str:
    output = OUTPUTS.get(operation.name, "")  # a new function has none until that script has run
    return "\n".join([*(f">>> {line}" for line in lines_of(operation)), output])
