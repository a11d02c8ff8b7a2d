"""Which input cell a padded cell repeats."""

from typing import get_args

from .._jit.compiler import inlined
from .arguments import PaddingMode

PADDING_MODES = get_args(PaddingMode)
ZEROS, REFLECT, REPLICATE, CIRCULAR = range(4)


@inlined
def repeated_cell(cell: int, size: int, mode: int) -> int:
    """The cell that `cell`, which may lie any distance outside `range(size)`, repeats."""
    if 0 <= cell < size:
        return cell
    if mode == REPLICATE or size == 1:
        return 0 if cell < 0 else size - 1
    if mode == CIRCULAR:
        return cell % size
    place = cell % (2 * size - 2)
    return place if place < size else 2 * size - 2 - place
