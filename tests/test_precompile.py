"""`precompile` leaves no kernel out."""

import functools

import numpy as np

from numbapool._precompile import FAMILIES

from . import census


def test_it_plans_every_kernel():
    with census.reaching_every_kernel(), np.errstate(all="ignore"):
        for family in FAMILIES.values():
            for dtype in "float32", "uint8":
                census.plan_only(family, functools.partial(np.ones, dtype=dtype))
