"""Features crossed, by the ways in that need no other package."""

import random

import numpy as np
import pytest

from .crossing.check import check, check_all, check_way
from .crossing.choices import FACTORS, FUNCTIONS, completed, every_pair, pairs_of
from .operations import BY_NAME
from .plans import replanned


def test_every_family_has_a_reference():
    assert {operation.family.name for operation in FUNCTIONS.values()} == {*BY_NAME}


def test_the_crossings_hold_every_pair_that_random_ones_do():
    rng, factors = random.Random(1), FACTORS | {"way": ["plain"]}
    drawn = filter(None, (completed({}, rng, factors) for _ in range(5000)))
    assert set().union(*map(pairs_of, drawn)) <= set().union(*map(pairs_of, every_pair("plain")))


def test_every_pair():
    with replanned() as kernels:
        check_all(every_pair("plain"))
    assert {"results.correlate_pairs", "lines.pool_lines"} <= kernels


@pytest.mark.parametrize("way", ["prepared", "pieces", "njit"])
def test_each_way_meets_every_value(way):
    check_way(way)


def test_on_a_device(api, request):
    if api.is_host or not request.config.getoption("device")[0].startswith(("emulator", "numba")):
        pytest.skip("needs Numba's device arrays")
    check_way("device")


@pytest.mark.parametrize(
    ("function", "way", "gaps"),
    [
        ("convNd", "prepared", None),
        ("convNd_backward", "plain", None),
        ("avg_poolNd", "plain", "masked"),
        ("max_poolNd_backward", "plain", "nodata"),
        ("max_unpoolNd", "plain", None),
    ],
)
@pytest.mark.sampled
def test_views_at_real_size(function, way, gaps):
    chosen = {"function": function, "way": way, "gaps": gaps, "order": "call", "dtype": "float32"}
    chosen |= {"first": "cropped", "out": "strided", "thresholds": "real", "rank": 1}
    crossing = completed(chosen, random.Random(0), FACTORS)
    check(crossing, copies=lambda call: 5_000_000 // np.size(next(iter(call.arrays.values()))))
