"""A stable sort of cells by their int64 keys."""

from ..._jit.compiler import inlined, routine
from ..simd.buffers import Buffer, clear, keep_loops
from ..simd.networks import bit_length

PLACE_BITS = 31
PLACE = 2**PLACE_BITS - 1
"""An *item* has a cell's place in these bits, and part of its key above them."""

DIGIT_BITS = 11
_FEW = 24  # items, for which insertion is quicker


@inlined
def _inserted(items: Buffer, count: int, keys: Buffer, most_moves: int) -> bool:
    """Sort by insertion, and tell whether that was done within so many moves."""
    for n in range(1, count):
        item, to = items[n], n
        while to and keys[items[to - 1] & PLACE] > keys[item & PLACE]:
            items[to], to = items[to - 1], to - 1
        items[to], most_moves = item, most_moves - (n - to)
        if most_moves < 0:
            return False
    return True


@routine
def _by_digits(
    items: Buffer, count: int, keys: Buffer, bits: tuple[int, int, int], spare: Buffer, bins: Buffer
) -> None:
    """A radix sort on up to 32 bits of `key - least`. `bits` is `least`, their start and number."""
    keep_loops()
    (least, start, number), source, target = bits, items, spare
    for n in range(count):
        place = items[n] & PLACE
        items[n] = ((keys[place] - least) >> start & 0xFFFFFFFF) << PLACE_BITS | place
    widest = DIGIT_BITS if count > 1024 else 8
    passes = (number + widest - 1) // widest
    width = (number + passes - 1) // max(passes, 1)
    for shift in range(PLACE_BITS, PLACE_BITS + passes * width, max(width, 1)):
        mask, before = (1 << width) - 1, 0
        clear(bins, 0, mask + 1)
        for n in range(count):
            bins[source[n] >> shift & mask] += 1
        for digit in range(mask + 1):
            bins[digit], before = before, before + bins[digit]
        for n in range(count):
            digit = source[n] >> shift & mask
            target[bins[digit]] = source[n]
            bins[digit] += 1
        source, target = target, source
    for n in range(count if passes % 2 else 0):
        items[n] = source[n]


@routine
def sort_items(items: Buffer, count: int, keys: Buffer, spare: Buffer, bins: Buffer) -> None:
    """By the leading 32 of the bits in which the keys differ, which mostly leaves little to do."""
    keep_loops()
    if count <= _FEW:
        _inserted(items, count, keys, _FEW**2)
        return
    least, differences = keys[items[0]], 0
    for n in range(count):
        least = min(least, keys[items[n]])
    for n in range(count):
        differences |= keys[items[n]] - least
    end, low = bit_length(differences), max(bit_length(differences & -differences) - 1, 0)
    start = max(end - 32, low)
    _by_digits(items, count, keys, (least, start, end - start), spare, bins)
    if start > low and not _inserted(items, count, keys, 4 * count):
        _by_digits(items, count, keys, (least, 0, 32), spare, bins)
        _by_digits(items, count, keys, (least, start, end - start), spare, bins)
