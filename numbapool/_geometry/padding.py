"""Which input cell a padded cell repeats."""

from typing import Any, get_args

from .._jit.compiler import inlined
from .arguments import Repeating, Triple, entries_of
from .errors import bad_value

ZEROS, REFLECT, REPLICATE, CIRCULAR, SYMMETRIC = range(5)


def modes_of(name: str, rank: int, value: Any, *plain: str | None) -> Triple:
    """The mode of each of three axes. `plain` spells `ZEROS`, under which no cell is repeated."""
    entries, names = entries_of(value), (*plain, *get_args(Repeating))
    if len(entries) not in (1, rank) or not all(
        isinstance(entry, str | None) and entry in names for entry in entries
    ):
        rule = "padding_mode must be one of {}, for all axes or for each, got {!r}"
        bad_value(name, rule, names, value)
    own = tuple(max(names.index(entry) + 1 - len(plain), ZEROS) for entry in entries)
    modes: Any = (ZEROS,) * (3 - rank) + own * (rank // len(entries))
    return modes


@inlined
def repeats(axes: Any) -> bool:
    """Whether the padding of any of three axes, or of three walks, repeats cells."""
    return axes[0].mode + axes[1].mode + axes[2].mode != ZEROS


@inlined
def repeated_cell(cell: int, size: int, mode: int) -> int:
    """The cell that `cell`, which may lie any distance outside `range(size)`, repeats; or -1."""
    if 0 <= cell < size:
        return cell
    if mode == ZEROS:
        return -1
    if mode == REPLICATE or size == 1:
        return 0 if cell < 0 else size - 1
    if mode == CIRCULAR:
        return cell % size
    twice = int(mode == SYMMETRIC)  # it has the outermost cells twice
    period = 2 * (size - 1 + twice)
    place = cell % period
    return place if place < size else period - twice - place
