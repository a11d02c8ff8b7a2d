"""`vjp` and `jvp`."""

from collections.abc import Callable, Sequence
from typing import Any

from .._dispatch.execution import members_of, one_or_all
from .._dispatch.functions import bind, uncompiled
from .._dispatch.outlines import may_be_masked, outline, outline_of_argument
from .._dispatch.routing import check_outs_apart
from .._geometry.arguments import is_shape
from .._geometry.dtypes import is_float
from .._geometry.errors import bad_value
from .._ops.family import Operation, Options
from .chain import evaluate, or_zeros, pull_back, push_forward


def _floating_names(
    operation: Operation, args: Sequence[Any], arguments: Options
) -> list[str | None]:
    """For each of `args`, its parameter's name if it is a floating-point array."""

    def is_floating(name: str, value: Any) -> bool:
        if name not in operation.arrays or value is None or is_shape(value):
            return False
        masks = may_be_masked(name, arguments)
        return is_float(outline_of_argument(operation.name, name, value, masks).dtype)

    return [
        name if is_floating(name, value) else None
        for name, value in zip(operation.defaults, args, strict=False)
    ]


@uncompiled
def vjp(
    f: Callable[..., Any], *args: Any, **options: Any
) -> tuple[Any, Callable[[Any], tuple[Any, ...]]]:
    """`f(*args, **options)`, and a pullback from its gradient to those of `args`.

    `f` is any forward or backward function, so higher derivatives follow. The pullback
    gives one entry for each of `args`, which is `None` unless that is a floating-point array.
    Arrays passed by keyword are constants, and their gradients are not computed. If `f` returns
    several gradients the pullback takes a tuple, in which `None` means zero. It holds references
    to the inputs, not copies, and may be called repeatedly.

    Returns
    -------
    result : array or tuple
        What `f` returns.
    pullback : callable
        From the gradient of the result to a tuple with an entry for each of `args`.

    Examples
    --------
    >>> y, pullback = vjp(max_pool1d, np.array([1.0, 3.0, 2.0]), 2, stride=1)
    >>> pullback(np.array([10.0, 20.0]))
    (array([ 0., 30.,  0.]), None)
    """
    operation, arguments = bind("vjp", f, args, options)
    result, point = evaluate(operation, arguments)
    names, count = _floating_names(operation, args, arguments), len(point.results)

    @uncompiled
    def pullback(grad: Any) -> tuple[Any, ...]:
        grads = [grad]
        if count > 1:
            if not isinstance(grad, tuple | list) or len(grad) != count:
                bad_value(f.__name__, "its pullback takes a tuple of {} gradients", count)
            grads = list(grad)
        gradients = pull_back(point, grads, filter(None, names))
        like = next((g for g in grads if g is not None), arguments[operation.arrays[0]])
        return tuple(
            name and or_zeros(gradients[name], like, point.shape_of(name), outline(like).dtype)
            for name in names
        )

    return result, pullback


@uncompiled
def jvp(
    f: Callable[..., Any], args: Sequence[Any], tangents: Sequence[Any], **options: Any
) -> tuple[Any, Any]:
    """`f(*args, **options)`, and its derivative along `tangents`.

    There is one tangent, or `None`, for each of `args`.

    Returns
    -------
    result : array or tuple
        What `f` returns.
    tangent : array or tuple
        The derivative of each of its arrays, apart from indices.

    Examples
    --------
    >>> x, tangent = np.array([1.0, 3.0, 2.0]), np.array([4.0, 5.0, 6.0])
    >>> jvp(max_pool1d, (x, 2), (tangent, None), stride=1)
    (array([3., 3.]), array([5., 5.]))
    """
    are_tuples = all(isinstance(given, tuple | list) for given in (args, tangents))
    if not are_tuples or len(args) != len(tangents):
        bad_value("jvp", "args and tangents must be tuples of the same length")
    operation, arguments = bind("jvp", f, args, options)
    named = zip(_floating_names(operation, args, arguments), tangents, strict=True)
    given = {name: tangent for name, tangent in named if name and tangent is not None}
    check_outs_apart(operation.name, arguments, given.values())  # they are read after it is written
    result, point = evaluate(operation, arguments)
    moves = push_forward(point, given)
    moves = [
        shaped and or_zeros(move, value, *shaped)
        for move, value, shaped in zip(moves, members_of(result), point.results, strict=False)
    ]
    return result, one_or_all(moves)
