"""The cells of a window that slides, in forms that one cell can join or leave at little cost.

For a median they are bits, one for each rank. For a mode they are the leaves of a tournament, one
for each distinct value.
"""

from ..._jit.compiler import inlined
from ..simd.buffers import Buffer
from ..simd.networks import bit_length, count_bits
from .sorting import PLACE, PLACE_BITS


@inlined
def nth_rank(bits: Buffer, n: int, word: int, below: int) -> tuple[int, int, int]:
    """The search starts at `word`, before which `below` bits are set. It gives both back."""
    while below > n:
        word -= 1
        below -= count_bits(bits[word])
    while below + count_bits(bits[word]) <= n:
        word, below = word + 1, below + count_bits(bits[word])
    own, rank, left = bits[word], 0, n - below
    for half in 32, 16, 8, 4, 2, 1:
        lower = count_bits(own >> rank & (1 << half) - 1)
        is_higher = -int(lower <= left)  # as a mask, since a branch could not be predicted
        rank, left = rank + (half & is_higher), left - (lower & is_higher)
    return 64 * word + rank, word, below


@inlined
def last_rank(bits: Buffer, end: int) -> int:
    """The greatest that is set and below `end`."""
    word = end >> 6
    own = bits[word] & (1 << (end & 63)) - 1
    while own == 0:
        word -= 1
        own = bits[word]
    return 64 * word + bit_length(own) - 1


@inlined
def start_tournament(tree: Buffer, leaves: int) -> None:
    """A node holds a count, and below it bits that are higher for a smaller value."""
    for n in range(leaves):
        tree[leaves + n] = PLACE - n
    for n in range(leaves - 1, 0, -1):
        tree[n] = max(tree[2 * n], tree[2 * n + 1])


@inlined
def recount(tree: Buffer, leaves: int, leaf: int, change: int) -> None:
    node = leaves + leaf
    tree[node] += change << PLACE_BITS
    while node > 1:
        tree[node >> 1], node = max(tree[node], tree[node ^ 1]), node >> 1


@inlined
def winner(tree: Buffer) -> int:
    return PLACE - (tree[1] & PLACE)
