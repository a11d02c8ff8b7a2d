"""One call on a GPU: its device and stream, its arrays, and its launches."""

import contextlib
import functools
import math
from collections.abc import Callable, Iterator
from numbers import Real
from typing import Any, TypeVar

from ..._backend import Refusal
from ..._geometry.arguments import Shape
from ..._geometry.dtypes import Dtype, check_dtype
from ..._geometry.errors import bad_type, bad_value
from ..._geometry.results import check_out, too_large
from ..._geometry.rounding import ceil_div
from .. import sizes
from ..arrays import View, library_of
from ..numbers import Build
from . import toolkit

Factory = Callable[..., Callable[..., None]]
"""`factory(build, *flags)` makes `kernel(plan, *pointers)`."""

_ELSEWHERE = "{} must be on the same device as the other arrays, got {}"
_MOST_BYTES = 2**48


def _greatest(plan: Any) -> int:
    if isinstance(plan, tuple):
        return max(map(_greatest, plan), default=0)
    return abs(plan) if isinstance(plan, int) else 0


@functools.cache
def _made(factory: Factory, build: Build, flags: tuple[Any, ...]) -> Callable[..., None]:
    return factory(build, *flags)


@functools.lru_cache(sizes.CACHE_ENTRIES)
def _kernel(
    factory: Factory,
    flags: tuple[Any, ...],
    plan: Any,
    dtypes: tuple[Dtype, ...],
    large: bool,
    device: int,
) -> Any:
    wide = large or _greatest(plan) >= sizes.NARROW_NUMBER
    kernel = _made(factory, Build(wide, dtypes), flags)
    return toolkit.compiled(kernel, toolkit.signature_of(plan, wide, dtypes), sizes.THREADS, device)


class Session:
    """Results and scratch come from the library of the first array, and work goes on its stream."""

    scalar: Callable[[float], View]

    def __init__(self, name: str, arrays: list[Any]) -> None:
        self.name, self.lead, self.library = name, arrays[0], library_of(arrays[0])
        self._views = {id(array): library_of(array).view(array) for array in arrays}
        devices = {library_of(view.owner).device(view) for view in self._views.values()} - {None}
        if len(devices) > 1:
            bad_type(
                name,
                "all arrays must be on the same device, got devices {}",
                sorted(map(str, devices)),
            )
        self.device, self.stream = (devices.pop() if devices else None) or 0, 0

    def stream_handles(self) -> list[int]:
        """The distinct streams that the arrays name, from the first array's on."""
        first, *others = (library_of(view.owner).stream(view) for view in self._views.values())
        handles = [first or 0, *(handle for handle in others if handle is not None)]
        return list(dict.fromkeys(0 if handle == 1 else handle for handle in handles))

    def view(self, array: Any) -> View:
        return self._views[id(array)]

    def memory_of(self, array: Any) -> Any:
        return (array if isinstance(array, View) else self.view(array)).phantom()

    def accept(self, name: str, argument: str, value: Any) -> View:
        if argument in ("bias", "samples") and isinstance(value, Real):
            return self.scalar(float(value))
        if id(value) not in self._views:
            bad_type(name, _ELSEWHERE, argument, f"a host {type(value).__name__}")
        view = self.view(value)
        check_dtype(name, argument, view.dtype)
        if any(offset % view.dtype.itemsize for offset in (view.address, *(view.steps or ()))):
            bad_value(name, "{} must be aligned on a GPU, got strides {}", argument, view.strides)
        return view

    def allocate(self, name: str, shape: Shape, dtype: Dtype) -> View:
        if math.prod(shape) * dtype.itemsize > _MOST_BYTES:
            raise too_large(name, shape, dtype)
        try:
            array = self.library.empty(self.lead, shape, dtype, self.stream)
        except Exception as error:
            if self.library.is_out_of_memory(error):
                raise too_large(name, shape, dtype) from error
            raise
        return View(array, self.library.view(array).address, shape, dtype)

    def empty(self, shape: Shape, dtype: Dtype) -> View:
        return self.allocate(self.name, shape, dtype)

    def target(self, name: str, out: Any, shape: Shape, dtype: Dtype) -> View:
        view = self.accept(name, "out", out)
        check_out(name, view.phantom(), shape, dtype)
        return view if view.steps is None else self.empty(shape, dtype)

    def section(self, array: View, bounds: tuple[int, int]) -> View:
        address = array.address + bounds[0] * array.dtype.itemsize
        return View(array.owner, address, (bounds[1] - bounds[0],), array.dtype)

    def piece_elements(self) -> int:
        return sizes.PIECE_ELEMENTS

    def item(self, array: View, position: int) -> Any:
        return toolkit.read(
            array.address + position * array.dtype.itemsize, array.dtype, self.stream
        )

    def refuse_flagged(self, error: View, array: View, refuse: Refusal) -> None:
        """Wait for `error`, which is 0 or one more than the position of a bad element."""
        if refuse and (position := int(self.item(error, 0))):
            refuse(self.item(array, position - 1))

    def launch(
        self, factory: Factory, flags: tuple[Any, ...], threads: int, plan: Any, *arrays: View
    ) -> None:
        """Run at least `threads` threads, in whole blocks, on contiguous arrays."""
        if threads:
            large = max(threads, *(array.extent for array in arrays)) >= sizes.NARROW_EXTENT
            kernel = _kernel(
                factory, flags, plan, tuple(a.dtype for a in arrays), large, self.device
            )
            toolkit.launch(
                kernel, ceil_div(threads, sizes.THREADS), sizes.THREADS, self.stream, plan, arrays
            )


Kind = TypeVar("Kind", bound=Session)


@contextlib.contextmanager
def session_for(kind: type[Kind], name: str, arrays: list[Any]) -> Iterator[Kind]:
    """Enter the arrays' device. Other streams that they name are ordered before and after."""
    session = kind(name, arrays)
    with session.library.entered(session.device), toolkit.entered(session.device):
        session.stream, *others = (
            toolkit.stream_of(h, session.device) for h in session.stream_handles()
        )
        for other in others:
            toolkit.order(other, session.stream)
        try:
            yield session
        finally:
            for other in others:
                toolkit.order(session.stream, other)
