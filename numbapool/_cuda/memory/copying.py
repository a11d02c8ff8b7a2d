"""Copies between strided arrays, which may change the dtype.

Where neighbours in the source are not neighbours in the target, a block takes a tile through
shared memory: it reads in the source's order, and writes in the target's.
"""

import math
from typing import Any, NamedTuple

from ..._backend import Array
from ..._geometry.arguments import Shape
from ..._geometry.rounding import ceil_div
from ..numbers import Base, Build, base_of, indexing, reader, scalar_type, writer
from ..runtime.program import launch
from ..runtime.threads import Line, each_thread, launch_each
from ..runtime.toolkit import cuda, device
from ..sizes import THREADS, WARP

_LEAST_CELLS, _MOST_CELLS = WARP**2, (2 * WARP) ** 2  # of a tile


class Loop(NamedTuple):
    trips: int
    held: int  # those that the source has
    step: int  # in the source
    pitch: int  # in the target


class Copy(NamedTuple):
    """`loops` are `(trips, step, pitch)`, the fastest first: of cells, or else of tiles."""

    grid: Line
    at: int
    to: int
    loops: tuple[tuple[Base, int, int], ...]


class Edge(NamedTuple):
    """One axis of a tile, in one of the arrays."""

    extent: Base
    size: int  # of the array
    step: int  # in the array
    place: int  # the step in shared memory
    faster_tiles: Base  # the blocks from one tile along this axis to the next
    tiles: Base


class Turn(NamedTuple):
    corners: Copy
    cells: int
    reading: tuple[Edge, ...]
    writing: tuple[Edge, ...]


def _locator(wide: bool) -> Any:
    narrow, _, split, _, _ = indexing(wide)

    @device
    def locate(plan: Copy, number: int) -> Any:
        at, to = narrow(plan.at), narrow(plan.to)
        for trips, step, pitch in plan.loops:
            number, index = split(number, trips)
            at, to = narrow(at + index * step), narrow(to + index * pitch)
        return at, to

    return locate


def _copy_kernel(build: Build) -> Any:
    locate, (source, target) = _locator(build.wide), build.dtypes[:2]
    read, write = reader(source, scalar_type(target)), writer(target)

    @device
    def run(plan: Copy, pointers: Any, number: int) -> None:
        at, to = locate(plan, number)
        write(pointers[1], to, read(pointers[0], at))

    return each_thread(build.wide, run)


def _turning_kernel(build: Build) -> Any:
    (narrow, unsigned, split, _, _), locate = indexing(build.wide), _locator(build.wide)
    work, room = scalar_type(build.dtypes[1]), _MOST_CELLS + _MOST_CELLS // WARP
    read, write = reader(build.dtypes[0], work), writer(build.dtypes[1])

    @device
    def find(edges: Any, number: int, at: int) -> Any:
        """Whether a cell of the tile is in the array, where, and its place in shared memory."""
        place, is_inside = narrow(0), True
        for edge in edges:
            tile = split(split(narrow(cuda.blockIdx.x), edge.faster_tiles)[0], edge.tiles)[1]
            number, index = split(number, edge.extent)
            is_inside &= index < narrow(edge.size - tile * edge.extent.size)
            at, place = narrow(at + index * edge.step), narrow(place + index * edge.place)
        return is_inside, at, unsigned(place + (place >> 5))  # skewed, to spread over the banks

    @cuda.jit(launch_bounds=THREADS)
    def kernel(plan: Turn, source: Any, target: Any, c: Any, d: Any, e: Any) -> None:
        tile = cuda.shared.array(room, work)
        first_source, first_target = locate(plan.corners, narrow(cuda.blockIdx.x))
        number = narrow(cuda.threadIdx.x)
        while number < plan.cells:
            is_inside, at, place = find(plan.reading, number, first_source)
            tile[place] = read(source, at) if is_inside else work(0)
            number = narrow(number + THREADS)
        cuda.syncthreads()
        number = narrow(cuda.threadIdx.x)
        while number < plan.cells:
            is_inside, at, place = find(plan.writing, number, first_target)
            if is_inside:
                write(target, at, tile[place])
            number = narrow(number + THREADS)

    return kernel


def _joined(loops: list[Loop]) -> list[Loop]:
    """In the target's order, the fastest first, and as few as can be."""
    joined: list[Loop] = []
    for loop in sorted((loop for loop in loops if loop.trips != 1), key=lambda a: abs(a.pitch)):
        trips, held, step, pitch = joined[-1] if joined else Loop(0, 1, 0, 0)
        if trips == held and (loop.step, loop.pitch) == (trips * step, trips * pitch):
            joined[-1] = Loop(trips * loop.trips, trips * loop.held, step, pitch)
        else:
            joined.append(loop)
    return joined or [Loop(1, 1, 0, 0)]


def _extents(loops: list[Loop], orders: list[list[int]]) -> list[int]:
    """Of a tile that has a warp's worth of neighbours in each order."""
    extents = [1] * len(loops)

    def grow(order: list[int]) -> bool:
        for n in order:
            if extents[n] < loops[n].trips:
                extents[n] = min(2 * extents[n], loops[n].trips)
                return True
        return False

    def neighbours(order: list[int]) -> int:
        last = next((k for k, n in enumerate(order) if extents[n] < loops[n].trips), len(order))
        return math.prod(extents[n] for n in order[: last + 1])

    while True:
        shorter = min(orders, key=neighbours)
        is_enough = neighbours(shorter) >= WARP and math.prod(extents) >= _LEAST_CELLS
        if is_enough or not grow(shorter):
            return extents


def _turn(loops: list[Loop], reading: list[int], at: int, to: int) -> Turn:
    writing = [*range(len(loops))]
    extents = _extents(loops, [reading, writing])
    tiles = [ceil_div(loop.trips, extent) for loop, extent in zip(loops, extents, strict=True)]

    def edge(n: int, size: int, step: int) -> Edge:
        place = math.prod(extents[other] for other in reading[: reading.index(n)])
        counts = base_of(math.prod(tiles[:n])), base_of(tiles[n])
        return Edge(base_of(extents[n]), size, step, place, *counts)

    kept = [n for n, loop in enumerate(loops) if extents[n] > 1 or loop.held < loop.trips]
    corners = tuple(
        (base_of(count), extent * loop.step, extent * loop.pitch)
        for count, extent, loop in zip(tiles, extents, loops, strict=True)
    )
    return Turn(
        Copy(Line(math.prod(tiles) * THREADS), at, to, corners),
        math.prod(extents),
        tuple(edge(n, loops[n].held, loops[n].step) for n in reading if n in kept),
        tuple(edge(n, loops[n].trips, loops[n].pitch) for n in writing if n in kept),
    )


def copy_box(
    source: tuple[Array, int, Shape],
    target: tuple[Array, int, Shape],
    trips: Shape,
    held: Shape | None = None,
) -> None:
    """A side `(array, at, steps)` has the cell `at + index . steps` for an index below `trips`.

    If the source has only those below `held`, the others are 0.
    """
    if 0 in trips:
        return
    (_, at, steps), (_, to, pitches) = source, target
    loops = _joined([*map(Loop, trips, held or trips, steps, pitches)])
    reading = sorted(range(len(loops)), key=lambda n: abs(loops[n].step) or math.inf)
    is_straight = reading == sorted(reading) or (reading[0] == 0 and loops[0].trips >= WARP)
    if is_straight and all(loop.held == loop.trips for loop in loops):
        cells = tuple((base_of(loop.trips), loop.step, loop.pitch) for loop in loops)
        plan = Copy(Line(math.prod(trips)), at, to, cells)
        launch_each(_copy_kernel, (), plan, source[0], target[0])
    else:
        turn = _turn(loops, reading, at, to)
        launch(_turning_kernel, (), turn.corners.grid.threads, turn, source[0], target[0])


def convert(source: Array, target: Array) -> None:
    copy_box((source, 0, (1,)), (target, 0, (1,)), (source.size,))
