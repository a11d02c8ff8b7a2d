"""View a shape of any rank and layout as `(outer, depth, height, width, inner)`, and back."""

from .arguments import Shape, Triple
from .errors import bad_value
from .portable import portable


def with_entry(shape: Shape, axis: int, size: int) -> Shape:
    return (*shape[:axis], size, *shape[axis + 1 :])


def flattened(shape: Shape, axes: Shape, rows: int, columns: int) -> Shape:
    """`shape` with `(rows, columns)` for its channel axis and its `len(axes)` spatial axes."""
    return (*shape[: -len(axes) - 1], rows, columns)


def unflattened(shape: Shape, axes: Shape) -> Shape:
    """`shape` with a channel axis and `len(axes)` spatial axes, all 1, for its last two axes."""
    return (*shape[:-2], 1, *[1] * len(axes))


@portable
def product(shape: Shape, start: int, stop: int) -> int:
    total = 1
    for axis in range(start, stop):
        total *= shape[axis]
    return total


@portable
def volume(sizes: Triple) -> int:
    return sizes[0] * sizes[1] * sizes[2]


@portable
def spatial_sizes(shape: Shape, rank: int, channels_last: bool) -> Triple:
    last = len(shape) - (2 if channels_last else 1)
    return shape[last - 2] if rank > 2 else 1, shape[last - 1] if rank > 1 else 1, shape[last]


@portable
def with_spatial(shape: Shape, rank: int, channels_last: bool, sizes: Triple) -> Shape:
    last = len(shape) - (2 if channels_last else 1)
    for back in range(rank):
        shape = with_entry(shape, last - back, sizes[2 - back])
    return shape


@portable
def split(name: str, shape: Shape, rank: int, channels_last: bool) -> tuple[int, Triple, int]:
    """The number of planes before the spatial axes, their sizes, and the channels after them."""
    needed = rank + (1 if channels_last else 0)
    if len(shape) < needed:
        bad_value(name, "x must have at least {} axes, got shape {}", needed, shape)
    sizes = spatial_sizes(shape, rank, channels_last)
    if volume(sizes) == 0:
        bad_value(name, "x must have {} spatial axes that are not empty, got shape {}", rank, shape)
    inner = shape[len(shape) - 1] if channels_last else 1
    return product(shape, 0, len(shape) - needed), sizes, inner


@portable
def channel_axis(name: str, shape: Shape, rank: int, channels_last: bool) -> int:
    if len(shape) <= rank:
        rule = "x must have a channel axis and {} spatial axes, got shape {}"
        bad_value(name, rule, rank, shape)
    return len(shape) - 1 - (0 if channels_last else rank)
