"""Complete a member's docstring for one rank, with its parameters and results in common words."""

import functools
import textwrap
from string import Template
from typing import Any

from .family import Operation, Part

_PARAMETERS = {
    "grad": "The gradient of the forward function's result, and of its shape.",
    "grad_grad": "A gradient of the backward function's result, so of the shape of `x`.",
    "x": "The input. Its last axes are spatial, and any number may come before them.",
    "weight": (
        "`(K, C / groups, *kernel)`, or `(C, K / groups, *kernel)` for a transposed convolution, "
        "in both layouts. With spatial axes alone it is one bare filter, applied to every plane."
    ),
    "bias": "`(K,)`, a scalar for a bare filter, or `None`.",
    "indices": "Flat positions within the spatial axes, as pooling returns them.",
    "norm_type": "The power `p`: above 0, or infinity.",
    "kernel_size": "The window's taps: an int, or one for each axis.",
    "stride": "The step from one window to the next: an int, or one for each axis.",
    "padding": (
        "Cells added on both sides: an int, or for each axis an int or a `(before, after)` pair. "
        "Or `'valid'`, `'same'`, `'same_lower'` or `'full'`."
    ),
    "dilation": "The step from one tap to the next.",
    "ceil_mode": "Add a last, partial window where the stride leaves a remainder.",
    "return_indices": "Return the winners' int64 indices as well.",
    "count_include_pad": "Count padding in the divisor. The `ceil_mode` overhang never counts.",
    "divisor_override": "A non-zero int to divide by instead.",
    "output_size": "The spatial size of the forward function's result.",
    "output_ratio": "The result's size over the input's: a number, or one for each axis.",
    "samples": (
        "Numbers in `[0, 1)` that shift the windows. They broadcast to the axes of `x` that are "
        "not spatial, followed by one entry for each spatial axis."
    ),
    "output_padding": "Cells added to the end of the result, to undo a stride's remainder.",
    "groups": "The number of blocks of channels that are convolved apart.",
    "padding_mode": (
        "`'reflect'`, `'symmetric'`, `'replicate'` or `'circular'` fill the padding with copies of "
        "input cells, and with `None` it holds no cells. A sequence has a mode for each axis."
    ),
    "algorithm": (
        "`'auto'` may use transforms, where each result's error stays in proportion to the cells "
        "under its own window. `'fast'` uses them without that check, and `'direct'` never. "
        "`'tf32'` is `'auto'`, but lets a GPU's tensor cores round float32 operands to TF32, for a "
        "relative error of 1e-3."
    ),
    "duplicates": "Where indices repeat, the `'last'` value stays, or they `'sum'`.",
    "skipna": "Leave NaN cells, and the masked cells of a masked array, out of their windows.",
    "nodata": "Cells of this value leave their windows, and a window with no cell left gives it.",
    "min_count": (
        "A window with fewer cells left counts as one with none. Copies in the padding are cells."
    ),
    "ddof": "The divisor is the number of cells less this. With so few, a window has no result.",
    "dtype": (
        "That of the forward result. An integer one rounds half to even and clips, and has no "
        "derivative. Backward functions ignore it."
    ),
    "size": "The spatial size of the forward function's result: an int, or one for each axis.",
    "scale_factor": "A number, or one for each axis. An axis of `n` cells gets `int(n * factor)`.",
    "mode": (
        "`'nearest'`, `'nearest-exact'`, `'linear'` (or `'bilinear'`, `'trilinear'`), `'cubic'` "
        "(or `'bicubic'`), `'area'` or `'area-exact'`, which weighs each cell by its overlap."
    ),
    "align_corners": (
        "For linear and cubic: put the first and last results on the centres of the first and last "
        "cells. Otherwise the outer edges of both are aligned."
    ),
    "antialias": "For linear and cubic: widen the filter when shrinking, as Pillow does.",
    "mean": "`(C,)`: a constant to use in place of each channel's own mean. It needs `var`.",
    "var": "`(C,)`: likewise for the variance.",
    "num_groups": "The number of groups of neighbouring channels. It must divide `C`.",
    "eps": "Added to the variance.",
    "clip": "`(low, high)`, each a number or `None`. So `(0, None)` is a ReLU.",
    "return_stats": "Return `(y, mean, var)`.",
    "stats": (
        "`(mean, var)` as the forward function returned them for this `x`, to spare a pass. They "
        "are ignored beside a given `mean` and `var`."
    ),
    "axes": (
        "The spatial axes, in place of the last ones; for an `xarray.DataArray`, "
        "their names. A convolution needs a bare filter for this."
    ),
    "channels_last": "The last axis is channels, and the spatial axes come before it.",
    "deterministic": "On a GPU, sum in a fixed order. The CPU always does.",
    "check_indices": "Raise `IndexError` for an index outside its plane, rather than skip it.",
    "out": "An array to overwrite with the result; for several, a tuple of arrays or `None`.",
}
_RESULTS = {
    "indices": "With `return_indices`, the result is a pair: `y`, and each winner's flat position.",
    "x": "The gradient for `x`, and of its shape.",
    "saved_mean": "With `return_stats`: `(C,)` in batch norm, or else `(..., num_groups)`.",
    "saved_var": "The biased variance, likewise. Both are float32 for half precision.",
    "weight": "The gradient for `weight`, and of its shape, or `None` without one.",
    "bias": "The gradient for `bias`, or `None` without one. The three come as a tuple.",
}


def _lift(rank: int) -> dict[str, str]:
    """Examples are written for one axis. These fields give them unit axes in front."""
    return {
        "Nd": f"{rank}d",
        "rank": f"{rank}-D",
        "lift": ".reshape(" + "1, " * (rank - 1) + "-1)" if rank > 1 else "",
        "planes": ".reshape(" + "1, " * (rank + 1) + "-1)",
        "two": repr((1,) * (rank - 1) + (2,)) if rank > 1 else "2",
        "four": repr((1,) * (rank - 1) + (4,)) if rank > 1 else "4",
        "three": repr((1,) * (rank - 1) + (3,)) if rank > 1 else "3",
    }


@functools.cache
def _entry(name: str, text: str) -> str:
    return f"{name}\n{textwrap.indent(textwrap.fill(text, 84), '    ')}"


def _parameter(operation: Operation, name: str, default: Any) -> str:
    """A family's own words come first."""
    text = operation.family.words.get(name) if name in operation.roles else None
    follows = name == "stride" and default is None
    return _entry(name, text or _PARAMETERS[name]) + "\n    `None` means `kernel_size`." * follows


def _result(operation: Operation, name: str) -> str:
    if name != "y":
        shown = name.removeprefix("saved_") if name in operation.family.saved else f"grad_{name}"
        return _entry(f"{shown} : array", _RESULTS[name])
    is_forward = operation.part is Part.FORWARD
    return _entry(
        "y : array", operation.family.words["y"] + "." if is_forward else "The gradient for `grad`."
    )


def docstring(operation: Operation) -> str:
    words = _lift(operation.rank) | operation.family.words
    text = Template(operation.member.doc).substitute(words, f=operation.relative(Part.FORWARD).name)
    prose, _, example = text.partition("\n\n>>>")
    sections = {
        "Parameters": [
            _parameter(operation, p.name, p.default)
            for p in operation.signature.parameters.values()
        ],
        "Returns": [_result(operation, name) for name in operation.all_results],
        "Examples": [f">>>{example}"],
    }
    parts = ("\n".join([title, "-" * len(title), *lines]) for title, lines in sections.items())
    return "\n\n".join([prose, *parts])
