"""`unfold` and `fold`, which are each other's gradients."""

from .._backend import Array, Backend
from .._geometry.arguments import Ints, Padding, Shape
from .._geometry.dtypes import widened
from .._geometry.patches import folding, unfolding
from .._geometry.shapes import Frame
from .call import Call
from .family import Family, Fit, Member, Part, Role, reading


def _unfolding(
    frame: Frame,
    x: Shape,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Padding = 0,
    stride: Ints = 1,
) -> Fit:
    return Fit(*unfolding(frame, x, kernel_size, dilation, padding, stride), owns_channels=True)


def _folding(
    frame: Frame,
    x: Shape,
    output_size: Ints,
    kernel_size: Ints,
    dilation: Ints = 1,
    padding: Padding = 0,
    stride: Ints = 1,
) -> Fit:
    return Fit(
        *folding(frame, x, output_size, kernel_size, dilation, padding, stride), owns_channels=True
    )


def _unfold(backend: Backend, call: Call, out: Array, **one: Array) -> None:
    (array,) = one.values()
    backend.unfold(array, out, call.geometry)


def _fold(backend: Backend, call: Call, out: Array, **one: Array) -> None:
    (array,) = one.values()
    backend.fold(array, out, call.geometry)


_UNFOLD = """Each $rank window's taps as a column: `(..., C * taps, windows)`.

`x` needs a channel axis. With `channels_last` the result's last two axes are swapped.
"""
_UNFOLD_BACKWARD = "The gradient of `$f` for `x`."
_FOLD = "Add columns, laid out as `unfold$Nd` gives them, into $rank planes."
_FOLD_BACKWARD = "The gradient of `$f` for `x`."

FAMILIES = [
    Family(
        "unfold",
        _unfolding,
        {
            Part.FORWARD: Member(_unfold, reading("x"), _UNFOLD),
            Part.BACKWARD: Member(_fold, doc=_UNFOLD_BACKWARD),
        },
        lambda given: given["x"].dtype,
        has_axes=False,
        patches=Role.RESULT,
        words={
            "y": "The columns",
            "x": "`(..., C, $axes)`.",
            "padding": "Zeros added at both ends of each axis: $spellings",
            "channels_last": "`x` is `(..., $axes, C)`, and `y` is `(..., windows, C * taps)`.",
        },
    ),
    Family(
        "fold",
        _folding,
        {
            Part.FORWARD: Member(_fold, reading("x"), _FOLD),
            Part.BACKWARD: Member(_unfold, doc=_FOLD_BACKWARD),
        },
        lambda given: widened(given["x"].dtype),
        has_axes=False,
        patches=Role.INPUT,
        words={
            "y": "The planes that the columns add up to. Integers widen as in `np.sum`",
            "x": "The columns, `(..., C * taps, windows)`.",
            "output_size": "The spatial size of the planes: an int, or one for each axis.",
            "padding": "Cells removed from both ends of the planes: $spellings",
            "channels_last": "`x` is `(..., windows, C * taps)`, and the planes `(..., $axes, C)`.",
        },
    ),
]
