"""Complete a definition's docstring for one rank, and describe its parameters in common words."""

import functools
import inspect
import textwrap
from string import Template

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
    "stride": "The step from one window to the next. `None` means `kernel_size`.",
    "padding": (
        "Cells added on both sides: an int, or for each axis an int or a `(before, after)` pair. "
        "Or `'valid'`, `'same'` or `'same_lower'`."
    ),
    "dilation": "The step from one tap to the next.",
    "ceil_mode": "Add a last, partial window where the stride leaves a remainder.",
    "return_indices": "Return the winners' int64 indices as well.",
    "count_include_pad": "Count padding in the divisor. The `ceil_mode` overhang never counts.",
    "divisor_override": "A non-zero int to divide by instead.",
    "output_size": "The spatial size of the forward function's result.",
    "output_padding": "Cells added to the end of the result, to undo a stride's remainder.",
    "groups": "The number of blocks of channels that are convolved apart.",
    "padding_mode": "`'zeros'`, `'reflect'`, `'replicate'` or `'circular'`.",
    "algorithm": "`'direct'` rules out transforms, for data whose magnitudes differ wildly.",
    "duplicates": "Where indices repeat, the `'last'` value stays, or they `'sum'`.",
    "skipna": "Leave NaN cells out of their windows.",
    "channels_last": "The last axis is channels, and the spatial axes come before it.",
    "deterministic": "On a GPU, sum in a fixed order. The CPU always does.",
    "check_indices": "Raise `IndexError` for an index outside its plane, rather than skip it.",
    "out": "An array to overwrite with the result, or a tuple of them for several.",
}


def _lift(rank: int) -> dict[str, str]:
    """Examples are written for one axis. These fields give them unit axes in front."""
    return {
        "Nd": f"{rank}d",
        "rank": f"{rank}-D",
        "lift": ".reshape(" + "1, " * (rank - 1) + "-1)" if rank > 1 else "",
        "planes": ".reshape(" + "1, " * (rank + 1) + "-1)",
        "two": repr((1,) * (rank - 1) + (2,)) if rank > 1 else "2",
        "three": repr((1,) * (rank - 1) + (3,)) if rank > 1 else "3",
    }


def docstring(template: str, rank: int, signature: inspect.Signature, words: dict[str, str]) -> str:
    text = Template(inspect.cleandoc(template)).substitute(_lift(rank) | words)
    prose, _, example = text.partition("\n\n>>>")
    if not example:
        return text
    entries = (f"{name}\n{_indented(name)}" for name in signature.parameters)
    return "\n".join(
        [prose, "", "Parameters", "-" * 10, *entries, "", "Examples", "-" * 8, f">>>{example}"]
    )


@functools.cache
def _indented(name: str) -> str:
    return textwrap.indent(textwrap.fill(_PARAMETERS[name], 84), "    ")
