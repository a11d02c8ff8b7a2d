"""How the arrays of a call are laid out, for adapters that move or cut their axes."""

from .._dispatch import DEFINITIONS, Options, Public

BATCHED = ("grad", "grad_grad", "x", "indices")
"""The parameters whose arrays have the leading axes of `x`."""


def is_public(function: Public) -> bool:
    return not DEFINITIONS[function].pattern.startswith("_")


def family_of(function: Public) -> str:
    return DEFINITIONS[function].pattern.partition("Nd")[0]


def result_roles(function: Public, arguments: Options) -> tuple[str, ...]:
    """For each result, the parameter of the backward function that is laid out like it."""
    pattern = DEFINITIONS[function].pattern
    if pattern.endswith("Nd_backward") and "weight" in arguments:
        return "x", "weight", "bias"
    if pattern.endswith(("Nd", "_double_backward")):
        return ("grad", "indices") if arguments.get("return_indices") else ("grad",)
    return ("weight",) if pattern.endswith("_weight") else ("x",)


def holds_patches(function: Public, role: str) -> bool:
    """Whether an array has two axes, of values and patches, for its channel and spatial ones."""
    return (family_of(function), role) in (("unfold", "grad"), ("fold", "x"))
