"""The table of operations, and random calls of them. A new one joins every test with a line."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

import numbapool

from . import reference, reference_layers, reference_statistics


class Dice:
    """The choices that make a call, drawn from a seed. `scale` bounds its sizes."""

    def __init__(self, seed, scale=1):
        self.rng, self.scale = np.random.default_rng(seed), scale

    def integer(self, low, high):
        return int(self.rng.integers(low, high + 1))

    def one_of(self, *choices):
        return choices[self.integer(0, len(choices) - 1)]

    def per_axis(self, rank, low, high):
        return tuple(self.integer(low, high) for _ in range(rank))

    def sizes(self, rank):
        return self.per_axis(rank, 1, round((16 * self.scale) ** (1 / rank)) + 1)

    def channels(self):
        return self.one_of(1, 2, 3, *([5, 8, 17, 37] if self.scale > 4 else []))

    def lead(self):
        return self.one_of((), (1,), (2,), (2,), (2, 1), *([(5,)] if self.scale > 4 else []))

    def normal(self, *shape):
        return np.asarray(self.rng.standard_normal(shape))

    def window(self, rank):
        widest = self.one_of(3, 4, *([11] if self.scale > 4 and rank < 3 else []))
        pairs = tuple(self.per_axis(2, 0, 2) for _ in range(rank))
        return {
            "kernel_size": self.per_axis(rank, 1, widest),
            "stride": self.one_of(1, 2, self.per_axis(rank, 1, 4)),
            "padding": self.one_of(0, 1, pairs, pairs, "same", "same_lower", "valid", "full"),
            "dilation": self.one_of(1, 1, self.per_axis(rank, 1, 3)),
        }

    def modes(self, rank, plain):
        modes = plain, "reflect", "replicate", "circular", "symmetric"
        each = tuple(self.one_of(*modes) for _ in range(rank))
        return self.one_of(plain, plain, plain, self.one_of(*modes), each)

    def planes(self, rank):
        return self.normal(*self.lead(), self.channels(), *self.sizes(rank))


def pooling(**choices):
    def draw(dice, rank):
        options = dice.window(rank) | {key: dice.one_of(*values) for key, values in choices.items()}
        options |= {"ceil_mode": dice.one_of(False, True), "padding_mode": dice.modes(rank, None)}
        return [dice.planes(rank)], options

    return draw


def adaptive(dice, rank):
    sizes = tuple(dice.one_of(None, 1, size, size) for size in dice.sizes(rank))
    return [dice.planes(rank)], {"output_size": sizes}


def fractional(dice, rank):
    x = dice.planes(rank)
    kernel = tuple(dice.integer(1, min(n, 4)) for n in x.shape[-rank:])
    counts = tuple(dice.integer(1, n - k + 1) for n, k in zip(x.shape[-rank:], kernel, strict=True))
    shape = [dice.one_of(size, size, 1) for size in (*x.shape[:-rank], rank)]
    samples = dice.rng.random(shape[dice.one_of(0, 0, 1) :])
    return [x], {"kernel_size": kernel, "output_size": counts, "samples": samples}


def unpooling(dice, rank):
    x, window = dice.planes(rank), dice.window(rank)
    view = reference.View(rank, x, **window)
    shape = (*view.lead, *view.size)
    indices = dice.rng.integers(0, dice.one_of(view.cells, min(view.cells, 3)), shape)
    options = {"output_size": x.shape[-rank:], "duplicates": dice.one_of("last", "sum")}
    return [dice.normal(*shape), indices], window | options


def unfolding(dice, rank):
    return [dice.planes(rank)], dice.window(rank)


def folding(dice, rank):
    x, window = dice.planes(rank), dice.window(rank)
    patches = reference.unfold(rank, x, **window)[0]
    return [dice.normal(*patches.shape)], window | {"output_size": x.shape[-rank:]}


def convolving(dice, rank, transposed=False):
    options = dice.window(rank)
    if dice.one_of(True, False, False):
        options |= {"kernel_size": (3,) * rank, "stride": 1, "dilation": 1}
    kernel, groups = options.pop("kernel_size"), dice.one_of(1, 1, 2, dice.channels())
    channels, filters = (dice.one_of(1, 2, 3) if groups > 3 else dice.channels() for _ in range(2))
    x = dice.normal(*dice.lead(), groups * channels, *dice.sizes(rank))
    weight = dice.normal(
        *((groups * channels, filters) if transposed else (groups * filters, channels)), *kernel
    )
    bias = dice.normal(groups * filters)
    if dice.integer(0, 5) == 0:
        weight, bias, groups = dice.normal(*kernel), dice.normal(), 1
    if not transposed:
        options["padding_mode"] = dice.modes(rank, "zeros")
    elif options["padding"] not in ("same", "same_lower"):
        limits = np.maximum(options["stride"], options["dilation"]) * np.ones(rank, int)
        options["output_padding"] = tuple(dice.integer(0, limit - 1) for limit in limits)
    return [x, weight, *dice.one_of([], [bias])], options | {"groups": groups}


def normalising(dice, rank, has_groups=False):
    """`eps` keeps a statistic of one or two cells well conditioned. No cell lands on a bound."""
    options = {
        "eps": dice.one_of(0.1, 0.7),
        "clip": dice.one_of(None, (-0.637, None), (-0.91, 0.573)),
    }
    groups = dice.one_of(1, 2, 3)
    x = dice.normal(*dice.lead(), groups * dice.channels(), *dice.sizes(rank))
    return [x], options | ({"num_groups": groups} if has_groups else {})


def resizing(dice, rank):
    mode = dice.one_of("nearest", "nearest-exact", "area", "area-exact", *["linear", "cubic"] * 2)
    factors = tuple(dice.one_of(0.5, 2, 1, 0.37, 1.7, 1.05) for _ in range(rank))
    options = dice.one_of({"size": dice.sizes(rank)}, {"scale_factor": factors}) | {"mode": mode}
    if mode in ("linear", "cubic"):
        options["antialias"] = dice.one_of(False, False, True)
        options["align_corners"] = dice.one_of(None, False, True)
    return [dice.planes(rank)], options


@dataclass(frozen=True)
class Operation:
    name: str
    reference: Callable
    draw: Callable
    skips_nan: bool = False
    has_indices: bool = False
    flat: str = ""  # "x" or "y", if that array is patches and has no spatial axes
    is_norm: bool = False

    @property
    def is_curved(self):
        """So it has no third derivative."""
        return self.is_norm or self.name == "lp_pool"

    @property
    def needs_values(self):
        """Of `x`, in any backward call."""
        return self.is_curved or self.name in ("median_pool", "var_pool")

    @property
    def has_axes(self):
        return not (self.flat or self.is_norm)

    def __str__(self):
        return self.name


averaging = pooling(count_include_pad=[True, False], divisor_override=[None, None, -3])
OPERATIONS = [
    Operation("max_pool", reference.max_pool, pooling(), skips_nan=True, has_indices=True),
    Operation("min_pool", reference.min_pool, pooling(), skips_nan=True, has_indices=True),
    Operation("avg_pool", reference.avg_pool, averaging, skips_nan=True),
    Operation("sum_pool", reference.sum_pool, pooling(), skips_nan=True),
    Operation("lp_pool", reference.lp_pool, pooling(norm_type=[1, 2, 3, 0.5, 2.5, math.inf])),
    Operation("adaptive_max_pool", reference.max_pool, adaptive, skips_nan=True, has_indices=True),
    Operation("adaptive_avg_pool", reference.avg_pool, adaptive, skips_nan=True),
    Operation(
        "fractional_max_pool",
        reference.fractional_max_pool,
        fractional,
        skips_nan=True,
        has_indices=True,
    ),
    Operation("max_unpool", reference.max_unpool, unpooling),
    Operation("conv", reference_statistics.conv, convolving),
    Operation("conv_transpose", reference.conv_transpose, lambda *args: convolving(*args, True)),
    Operation("unfold", reference.unfold, unfolding, flat="y"),
    Operation("fold", reference.fold, folding, flat="x"),
    Operation("batch_norm", reference_layers.batch_norm, normalising, is_norm=True),
    Operation(
        "group_norm",
        reference_layers.group_norm,
        lambda *args: normalising(*args, True),
        is_norm=True,
    ),
    Operation("interpolate", reference_layers.interpolate, resizing),
    Operation("median_pool", reference_statistics.median_pool, pooling(), skips_nan=True),
    Operation("var_pool", reference_statistics.var_pool, pooling(ddof=[0, 0, 1]), skips_nan=True),
]
# It has no backward function, which most tests of the table call.
MODE = Operation("mode_pool", reference_statistics.mode_pool, pooling(), skips_nan=True)
BY_NAME = {operation.name: operation for operation in [*OPERATIONS, MODE]}


@dataclass(frozen=True)
class Case:
    """A call, held channels-first. `args` and the expected results are in its own layout."""

    operation: Operation
    rank: int
    arrays: list
    settings: dict
    channels_last: bool = False

    def __repr__(self):
        return f"{self.operation}{self.rank}d({[a.shape for a in self.arrays]}, {self.options})"

    def function(self, suffix="", api=numbapool):
        return getattr(api, f"{self.operation}{self.rank}d{suffix}")

    def _moved(self, array, side, back=False):
        axes = (-2 if self.operation.flat == side else -self.rank - 1, -1)
        return (
            np.moveaxis(array, *axes[:: -1 if back else 1]).copy() if self.channels_last else array
        )

    @property
    def args(self):
        like_x = 2 if self.operation.name == "max_unpool" else 1
        return [self._moved(a, "x") if n < like_x else a for n, a in enumerate(self.arrays)]

    @property
    def options(self):
        return self.settings | {"channels_last": self.channels_last}

    def with_options(self, **settings):
        return replace(self, settings=self.settings | settings)

    def with_floats(self, change):
        return replace(
            self, arrays=[np.asarray(change(a)) if a.dtype.kind == "f" else a for a in self.arrays]
        )

    def _run_reference(self):
        arrays = [a.astype(np.float64) if a.dtype.kind == "f" else a for a in self.arrays]
        with np.errstate(invalid="ignore", over="ignore"):
            return self.operation.reference(self.rank, *arrays, **self.settings)

    def expected(self):
        y = self._run_reference()[0]
        return (
            tuple(self._moved(part, "y") for part in y)
            if isinstance(y, tuple)
            else self._moved(y, "y")
        )

    def expected_gradients(self, grad):
        with np.errstate(invalid="ignore"):
            first, *others = self._run_reference()[1](
                self._moved(grad.astype(np.float64), "y", back=True)
            )
        return [self._moved(first, "x"), *others][: len(self.arrays)]


def _is_valid(case):
    """Whether the contract accepts a call, by the reference's own table of taps."""
    if "ceil_mode" in case.settings:
        keys = "kernel_size", "stride", "padding", "dilation", "ceil_mode", "padding_mode"
        table = reference.sliding(
            case.arrays[0].shape[-case.rank :], *map(case.settings.get, keys)
        )[1]
        return table.size > 0 and (table >= 0).any(1).all()
    return case.arrays[0].size > 0 and case.expected().size > 0


def random_case(operation, dice, rank=None, channels_last=None):
    rank = rank or dice.integer(1, 3)
    last = dice.one_of(False, True) if channels_last is None else channels_last
    while True:
        try:
            case = Case(operation, rank, *operation.draw(dice, rank), last)
            if _is_valid(case):
                return case
        except (
            ValueError,
            IndexError,
            ZeroDivisionError,
        ):  # the reference meets a kernel that does not fit
            continue


def random_cases(operation, count, scale=1, seed=0):
    """Cases that go through the ranks and layouts in turn."""
    dice = Dice([seed, *operation.name.encode()], scale)
    return [random_case(operation, dice, n % 3 + 1, n % 2 == 1) for n in range(count)]


def calls_of(case):
    """`(name, args, options)` of the case's forward and backward functions, with indices if any."""

    def normal(shape):
        return np.random.default_rng(1).standard_normal(shape).astype(case.arrays[0].dtype)

    name, grad = f"{case.operation}{case.rank}d", normal(case.expected().shape)
    yield name, case.args, case.options
    if case.operation.has_indices:
        yield name, case.args, case.options | {"return_indices": True}
    yield f"{name}_backward", [grad, *case.args], case.options
    if case.operation.name == "max_pool":
        yield f"{name}_double_backward", [normal(case.args[0].shape), *case.args], case.options
