"""Cell-by-cell arithmetic on whole temporaries, for the members that no kernel is tuned for."""

from .._backend import ADD, COPY, DIVIDE, MASK, MULTIPLY, SUBTRACT, Array, Backend
from .._geometry.dtypes import Dtype
from .._geometry.windows import Planes


def copy(backend: Backend, source: Array, target: Array) -> None:
    backend.combine(source, source, target, COPY)


def fill(backend: Backend, value: float | Array, out: Array) -> None:
    """With a number, or the one element of an array."""
    if not isinstance(value, Array):
        value = backend.scalar(value, out.dtype) if value else None  # type: ignore[assignment]
    backend.channel_fill(value, out, Planes(1, max(out.size, 1), 0, 1))  # type: ignore[arg-type]


class Arithmetic:
    """Each method gives a new array of the dtype `work`, with the shape of its first argument."""

    def __init__(self, backend: Backend, work: Dtype) -> None:
        self.backend, self.work = backend, work

    def like(self, array: Array) -> Array:
        return self.backend.empty(array.shape, self.work)

    def full(self, like: Array, value: float | Array) -> Array:
        fill(self.backend, value, out := self.like(like))
        return out

    def _combined(self, first: Array, second: Array, operation: int) -> Array:
        self.backend.combine(first, second, out := self.like(first), operation)
        return out

    def plus(self, first: Array, second: Array) -> Array:
        return self._combined(first, second, ADD)

    def minus(self, first: Array, second: Array) -> Array:
        return self._combined(first, second, SUBTRACT)

    def times(self, first: Array, second: Array) -> Array:
        return self._combined(first, second, MULTIPLY)

    def over(self, first: Array, second: Array) -> Array:
        return self._combined(first, second, DIVIDE)

    def without(self, array: Array, marks: Array | None) -> Array:
        """0 at the marks."""
        return self._combined(array, marks or array, MASK if marks else COPY)

    def presence(self, like: Array, marks: Array | None) -> Array:
        """0 at the marks, and 1 elsewhere."""
        if marks is None:
            return self.full(like, 1)
        one, zero = (self.backend.scalar(value, self.work) for value in (1, 0))
        self.backend.choose(marks, one, zero, out := self.like(like))
        return out
