"""Max unpooling. The setting is whether repeated indices add up."""

import functools

from .._backend import Array, Backend, Refusal
from .._geometry.arguments import Duplicates, Ints, Padding, Shape, choice
from .._geometry.dtypes import Dtype, is_float, widened
from .._geometry.errors import needs_output_size
from .._geometry.shapes import Frame
from .._geometry.windows import unpooling
from .call import Call
from .family import Chunking, Family, Fit, Member, Options, Part, Role, reading


def _settle(
    frame: Frame,
    x: Shape,
    indices: Shape,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Padding = 0,
    output_size: Ints | None = None,
    *,
    dilation: Ints = 1,
    duplicates: Duplicates = "last",
    check_indices: bool = True,
) -> Fit:
    adds = choice(frame.name, "duplicates", duplicates, Duplicates) == "sum"
    return Fit(*unpooling(frame, x, kernel_size, stride, padding, dilation, output_size), adds)


def _dtype(given: Options) -> Dtype:
    dtype = given["x"].dtype
    return widened(dtype) if not is_float(dtype) and given["duplicates"] == "sum" else dtype


def checks_windows(call: Call) -> bool:
    return call["check_indices"] and call["output_size"] is None and call.frame.rank > 1


def _checked(backend: Backend, call: Call, indices: Array) -> Refusal:
    """With rows of a guessed length, an index that strays is the sign of a wrong guess."""
    window = call.geometry
    if checks_windows(call):
        refuse = functools.partial(needs_output_size, call.frame.name, window.planes.cells)
        backend.check_windows(indices, window, refuse)
        return None
    return call.refusal(window.planes)


def _forward(backend: Backend, call: Call, y: Array, x: Array, indices: Array) -> None:
    planes, refuse = call.geometry.planes, _checked(backend, call, indices)
    terms = planes.picks if call.setting else 1
    backend.scatter(x, indices, y, planes, terms, call["deterministic"], refuse)


def _backward(backend: Backend, call: Call, grad_x: Array, grad: Array, indices: Array) -> None:
    planes, refuse = call.geometry.planes, _checked(backend, call, indices)
    backend.gather(grad, indices, grad_x, planes, not call.setting, refuse)


_FORWARD = """Put each value of `x` at its index in a $rank plane of zeros.

Pass `output_size`, the size that was pooled, whenever pooling left a remainder or used `'same'`
padding. It may be spatial, or the whole shape. The default is the least size that fits the
windows, and then in 2-D and 3-D an index outside its own window is a `ValueError`.
"""
_BACKWARD = """The gradient of `$f` for `x`.

With `duplicates="last"` a value that was overwritten gets none.
"""
_MEMBERS = {
    Part.FORWARD: Member(_forward, reading("x"), _FORWARD),
    Part.BACKWARD: Member(_backward, doc=_BACKWARD),
}

_WORDS = {
    "y": "The unpooled planes",
    "x": "`(..., $axes)`: the values that pooling returned.",
    "indices": "Of the shape of `x`: each value's flat position in its plane of the result.",
    "kernel_size": "That of the pooling which this undoes: an int, or one for each axis.",
    "stride": "That of the pooling.",
    "padding": "That of the pooling, so cells removed from both ends of the result: $spellings",
    "output_size": "The spatial size that was pooled, or that array's whole shape.",
}

FAMILIES = [
    Family(
        "max_unpool",
        _settle,
        _MEMBERS,
        _dtype,
        dict.fromkeys(("x", "indices"), Role.INPUT),
        chunking=Chunking.SCATTERED,
        whole_shapes=("output_size",),
        words=_WORDS,
    )
]
