"""Complete a member's docstring for one rank: its parameters, results, errors and example."""

import functools
import textwrap
from string import Template

from .examples import example_of
from .family import Operation, Part

_SPELLINGS = (
    "an int, or for each axis an int or a `(before, after)` pair; or `'valid'`, `'same'`, "
    "`'same_lower'` or `'full'`."
)

# A family's own `words` replace these.
_PARAMETERS = {
    "grad": "The gradient of the result of `$f`, and of its shape.",
    "grad_grad": "A gradient of the result of `${f}_backward`, so of the shape of `x`.",
    "x": "`(..., $axes)`, with any number of leading axes, or none.",
    "indices": "As `$f` returned them. With `None`, the winners are found again.",
    "norm_type": "The power `p`: above 0, or infinity.",
    "kernel_size": "The number of cells, or *taps*, in a window: an int, or one for each axis.",
    "stride": "The step from one window to the next: an int, or one for each axis.",
    "padding": "Cells added at both ends of each axis: $spellings",
    "dilation": "The step from one tap to the next.",
    "ceil_mode": "Add a last, partial window where the stride leaves a remainder.",
    "return_indices": "Return the winners' int64 indices as well.",
    "count_include_pad": "Count padding in the divisor. The `ceil_mode` overhang never counts.",
    "divisor_override": "A non-zero int to divide by instead.",
    "output_size": "The pooled size: an int, or for each axis an int or `None` to keep it.",
    "output_ratio": "The result's size over the input's: a number, or one for each axis.",
    "samples": (
        "Numbers in `[0, 1)` that shift the windows. They broadcast to the axes of `x` that are "
        "not spatial, followed by one entry for each spatial axis."
    ),
    "output_padding": (
        "Cells added to the end of the result, to undo a stride's remainder. 0 with `'same'`."
    ),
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
        "That of the result. An integer one rounds half to even and clips, and has no derivative."
    ),
    "size": "The spatial size after resizing: an int, or one for each axis.",
    "scale_factor": "A number, or one for each axis. An axis of `n` cells gets `int(n * factor)`.",
    "mode": (
        "`'nearest'`, `'nearest-exact'`, `'linear'` (or `'bilinear'`, `'trilinear'`), `'cubic'` "
        "(or `'bicubic'`), `'area'` or `'area-exact'`, which weighs each cell by its overlap."
    ),
    "align_corners": (
        "Put the first and last results on the centres of the first and last cells. Otherwise the "
        "outer edges of both are aligned. Except for linear and cubic, it must be `None`."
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
    "axes": "The spatial axes, in place of the last ones; for an `xarray.DataArray`, their names.",
    "channels_last": "`x` is `(..., $axes, C)`, and the result likewise.",
    "deterministic": "On a GPU, sum in a fixed order. The CPU always does.",
    "check_indices": "Raise `IndexError` for an index outside its plane, rather than skip it.",
    "out": "An array to overwrite with the result.",
}
_RESULTS = {
    "indices": "With `return_indices`, the result is a pair: `y`, and each winner's flat position.",
    "x": "The gradient for `x`, and of its shape.",
    "saved_var": "Each biased variance, likewise. Both are float32 for half precision.",
    "weight": "The gradient for `weight`, and of its shape.",
    "bias": "The gradient for `bias`, or `None` without one. The three come as a tuple.",
}


def _fields(operation: Operation) -> dict[str, str]:
    rank = operation.rank
    return operation.family.words | {
        "f": operation.relative(Part.FORWARD).name,
        "Nd": f"{rank}d",
        "rank": f"{rank}-D",
        "axes": ("L", "H, W", "D, H, W")[rank - 1],
        "taps": ("kL,", "kH, kW", "kD, kH, kW")[rank - 1],
        "spellings": _SPELLINGS,
    }


@functools.cache
def _entry(name: str, text: str) -> str:
    return f"{name}\n{textwrap.indent(textwrap.fill(text, 84), '    ')}"


def _remark(operation: Operation, name: str) -> str:
    """What is true of a parameter in this function alone."""
    defaults = operation.defaults
    if name == "stride" and defaults[name] is None:
        return " `None` means `kernel_size`."
    if name == "out" and len(operation.all_results) > 1:
        return " For several results, it is a tuple with an array or `None` for each."
    if name not in operation.stand_ins:
        return ""
    if operation.family.picks:
        return " With `indices`, its shape will do, unless gaps are skipped."
    if name in operation.member.reads(defaults | {"clip": None}):
        return ""
    if name != "bias" and operation.family.among_gaps:
        return " Its shape will do, without `skipna`, `nodata`, `min_count` or `padding_mode=None`."
    if name != "bias" and "skipna" in defaults:
        return " Its shape will do, unless gaps are skipped."
    return (
        " Its shape will do, unless there is a `clip`."
        if "clip" in defaults
        else " Its shape will do."
    )


def _parameter(operation: Operation, name: str, fields: dict[str, str]) -> str:
    if name == "dtype" and operation.part is not Part.FORWARD:
        return _entry(name, "Ignored: gradients have the dtype of the first argument.")
    text = operation.family.words.get(name) or _PARAMETERS[name]
    return _entry(name, Template(text).substitute(fields) + _remark(operation, name))


def _result(operation: Operation, name: str) -> str:
    words = operation.family.words
    if name in operation.family.saved:
        return _entry(f"{name.removeprefix('saved_')} : array", words.get(name) or _RESULTS[name])
    if name != "y":
        is_optional = name == "weight" and operation.defaults[name] is None
        return _entry(f"grad_{name} : array", _RESULTS[name] + " `None` without one." * is_optional)
    is_forward = operation.part is Part.FORWARD
    return _entry("y : array", f"{words['y']}." if is_forward else "The gradient for `grad`.")


def _errors(operation: Operation) -> list[str]:
    defaults = operation.defaults
    values = ["an option is out of range", "shapes do not fit each other"]
    if "padding_mode" in defaults and "kernel_size" in defaults:
        values.append("a window holds no input cell")
    if "nodata" in defaults:
        values.append("`nodata` does not fit the dtype")
    masks = "masked cells that `skipna` does not skip" if "skipna" in defaults else "masked cells"
    errors = {
        "ValueError": f"If {', '.join(values[:-1])}, or {values[-1]}.",
        "TypeError": f"For an unsupported dtype, arrays on different devices, or {masks}.",
    }
    if "check_indices" in defaults:
        errors["IndexError"] = "For an index outside its plane, unless `check_indices` is off."
    return [_entry(*pair) for pair in errors.items()]


def docstring(operation: Operation) -> str:
    fields = _fields(operation)
    sections = {
        "Parameters": [_parameter(operation, n, fields) for n in operation.signature.parameters],
        "Returns": [_result(operation, name) for name in operation.all_results],
        "Raises": _errors(operation),
        "Examples": [example_of(operation)],
    }
    parts = ("\n".join([title, "-" * len(title), *lines]) for title, lines in sections.items())
    return "\n\n".join([Template(operation.member.doc).substitute(fields).strip(), *parts]) + "\n"
