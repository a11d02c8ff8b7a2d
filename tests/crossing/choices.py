"""The factors of a call, the values that cannot meet, and crossings that hold every other pair.

A crossing is a dict with one value for each factor. Functions and options come from the records.
"""

import functools
import itertools
import random
import typing

from numbapool._ops import OPERATIONS
from numbapool._ops.family import Linearity, Part

FUNCTIONS = {
    name.replace("1d", "Nd"): operation
    for name, operation in OPERATIONS.items()
    if operation.rank == 1 and operation.member.doc
}
# The other factors set these, and the table in `tests/operations.py` draws the geometry.
SET_ELSEWHERE = {"axes", "channels_last", "nodata"}
GEOMETRY = {
    *("kernel_size", "stride", "padding", "dilation", "padding_mode", "output_padding", "groups"),
    *("output_size", "output_ratio", "norm_type", "divisor_override"),
    *("size", "scale_factor", "mode", "align_corners", "antialias", "num_groups", "eps", "clip"),
    "ddof",
}


def values_of(parameter):
    """Those worth trying, other than the default."""
    if parameter.name == "dtype":
        return ["float32", "int16"]
    if parameter.name == "min_count":
        return [3]
    every = [False, True] if parameter.annotation is bool else typing.get_args(parameter.annotation)
    assert all(isinstance(value, bool | str) for value in every or [None]), f"draw {parameter.name}"
    return [value for value in every if value != parameter.default]


@functools.cache
def options_of(function):
    """`(name, value)`. What was saved, and shapes in the place of arrays, count as options."""
    operation = FUNCTIONS[function]
    names = sorted({*operation.options} - SET_ELSEWHERE - GEOMETRY)
    pairs = [(n, value) for n in names for value in values_of(operation.signature.parameters[n])]
    if operation.part is not Part.FORWARD:
        pairs += [("shapes", True), *[("saved", True)] * bool(operation.family.saves)]
    return [None, *pairs]


VIEWS = ["plain", "strided", "cropped", "Fortran"]
HOLDERS = [*VIEWS, "flipped", "read-only", "unaligned", "big-endian"]
FLOATS = ["float16", "float32", "float64"]
FACTORS = {
    "function": [*FUNCTIONS],
    "way": ["plain", "prepared", "pieces", "njit", "dask", "torch", "jax", "xarray", "device"],
    "order": ["call", "vjp", "jvp"],
    "option": [*dict.fromkeys(pair for function in FUNCTIONS for pair in options_of(function))],
    "rank": [1, 2, 3],
    "layout": ["first", "last", "axes"],
    "dtype": [*FLOATS, "uint8", "int64"],
    "first": HOLDERS,  # how the first array lies
    "others": HOLDERS,
    "gaps": [None, "nan", "skipna", "nodata", "masked"],  # "nan" is not skipped
    "out": [None, "plain", "strided"],
    "thresholds": ["real", "lowered"],
}
# What a way cannot be given, by its own nature or by the docs
REFUSED = {
    "prepared": {"order": ["vjp", "jvp"]},
    "njit": {
        "order": ["vjp", "jvp"],
        "dtype": ["float16"],
        "gaps": ["masked"],
        "first": ["big-endian"],
        "others": ["big-endian"],
    },
    "dask": {"out": ["plain", "strided"]},
    "torch": {"gaps": ["masked"], "first": HOLDERS[4:], "others": HOLDERS[4:]},
    "jax": {
        "out": ["plain", "strided"],
        "gaps": ["masked"],
        "first": ["big-endian"],
        "others": ["big-endian"],
    },
    "xarray": {"gaps": ["masked"]},
    "device": {
        "gaps": ["masked"],
        "first": HOLDERS[5:],
        "others": HOLDERS[5:],
        "thresholds": ["lowered"],
    },
}


def _suits_the_function(chosen):
    operation, gaps = FUNCTIONS[chosen["function"]], chosen.get("gaps")
    family = operation.family
    return (
        chosen.get("option") in options_of(chosen["function"])
        and (chosen.get("layout") != "axes" or "axes" in operation.options)
        and (chosen.get("way") != "prepared" or operation.part in family.prepares)
        and (gaps in (None, "nan") or "skipna" in operation.options)
        and (chosen.get("order", "call") == "call" or Part.BACKWARD in family.members)
        and (chosen.get("way") != "prepared" or gaps != "masked" or operation.part is Part.FORWARD)
        and (gaps != "nan" or operation.part is Part.FORWARD)
        and (chosen.get("option") != ("shapes", True) or family.linearity is not Linearity.CURVED)
    )


def is_allowed(chosen):
    """Of some or all of the factors."""
    refused = REFUSED.get(chosen.get("way"), {})
    if any(chosen.get(factor) in values for factor, values in refused.items()):
        return False
    option, gaps = chosen.get("option"), chosen.get("gaps")
    is_float = chosen.get("dtype", "float32") in FLOATS
    if chosen.get("order", "call") != "call" and (
        not is_float or chosen.get("out") or gaps == "nan" or option == ("dtype", "int16")
    ):
        return False
    if gaps in ("nan", "skipna") and not is_float:
        return False
    if (
        option == ("min_count", 3)
        and not is_float
        and "gaps" in chosen
        and gaps not in ("nodata", "masked")
    ):
        return False
    if gaps == "nan" and option == ("skipna", True):
        return False
    return "function" not in chosen or _suits_the_function(chosen)


def completed(chosen, rng, factors):
    """With a random value for each other factor, or `None` if that came to a dead end."""
    for factor in (factor for factor in factors if factor not in chosen):
        for value in rng.sample(factors[factor], len(factors[factor])):
            if is_allowed(chosen | {factor: value}):
                chosen = chosen | {factor: value}
                break
        else:
            return None
    return {factor: chosen[factor] for factor in factors}


def pairs_of(crossing):
    return {*itertools.combinations(crossing.items(), 2)}


def every_pair(way, with_the_way_only=False):
    """Few crossings by one way, in which each pair of values meets that can."""
    rng, factors = random.Random(0), FACTORS | {"way": [way]}
    values = [[(factor, value) for value in factors[factor]] for factor in factors]
    pairs = [p for both in itertools.combinations(values, 2) for p in itertools.product(*both)]
    pairs = [pair for pair in pairs if ("way", way) in pair or not with_the_way_only]
    met = set()
    for pair in (pair for pair in pairs if pair not in met and is_allowed(dict(pair))):
        tries = (completed(dict(pair), rng, factors) for _ in range(200))
        if some := [*itertools.islice(filter(None, tries), 20)]:
            yield (best := max(some, key=lambda crossing: len(pairs_of(crossing) - met)))
            met |= pairs_of(best)


def at_random(way, count, seed):
    rng = random.Random(f"{way} {seed}")
    tries = (completed({"way": way}, rng, FACTORS) for _ in itertools.count())
    return itertools.islice(filter(None, tries), count)
