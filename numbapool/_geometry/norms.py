"""The geometry of batch and group normalisation, and the table of statistics that goes with it."""

import math
from typing import NamedTuple

from .._jit.compiler import inlined

FOUND, SAVED, CONSTANT = range(3)
"""Where the statistics come from: from `x`, from an earlier call on `x`, or from the caller."""

MEAN, VARIANCE, REMAINDER, SHIFT, SLOPE = range(TABLE_ROWS := 5)
"""The rows of a float64 table with a column for each statistic.

`REMAINDER` is what rounding took from the mean. With `n` for a normalised cell and `u` for its
gradient, `SHIFT` is the mean of `u`, and `SLOPE` that of `u * n`.
"""


class Norm(NamedTuple):
    """`x` is `(samples, rows, channels, cells)`. A statistic spans `group` channels of a sample.

    So batch norm has one sample, and groups of one. If the channels are last, `cells` is 1.
    """

    samples: int
    rows: int
    channels: int
    cells: int
    group: int
    source: int
    eps: float
    low: float = math.nan  # a bound of NaN clips nothing
    high: float = math.nan

    @property
    def statistics(self) -> int:
        return self.samples * self.channels // self.group


@inlined
def is_ordinary(mean: float, variance: float, eps: float) -> bool:
    """Whether the statistics may be summed about 0, and rounded, in float32.

    Otherwise they are summed again, in float64 and about the mean, whose remainder is kept. The
    factor bounds how much a variance magnifies the error of the sums.
    """
    return mean * mean <= 8 * variance and variance < 1e36 and variance + eps > 1e-30
