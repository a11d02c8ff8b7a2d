"""The record of a family of operations, and the functions that follow from it."""

import enum
import inspect
import itertools
import math
import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from inspect import Parameter
from typing import Any, NamedTuple, TypeAlias

from .._geometry.arguments import Places, Shape, entries_of
from .._geometry.dtypes import BOOL, INT64, Dtype, floating, precise
from .._geometry.errors import bad_value
from .._geometry.spans import on_first_use
from .._geometry.windows import Divisor

Options: TypeAlias = dict[str, Any]
"""Arguments by name."""


class Role(enum.Enum):
    """How an array is laid out."""

    INPUT = enum.auto()  # as `x`
    RESULT = enum.auto()  # as the forward result, `y`
    SHARED = enum.auto()  # whole, by every plane
    PER_PLANE = enum.auto()  # it broadcasts to the axes of `x` that are not spatial, and one more
    PER_CHANNEL = enum.auto()  # `(C,)`
    PER_GROUP = enum.auto()  # the axes of `x` before its channels and spatial ones, and one more


PLANES = Role.INPUT, Role.RESULT  # the roles that have spatial axes


class Part(enum.Enum):
    """A kind of member: its suffix, the arrays before the family's, and its results."""

    FORWARD = "", dict[str, Role](), ("y",)
    BACKWARD = "_backward", {"grad": Role.RESULT}, ("x", "weight", "bias")
    BACKWARD_INPUT = "_backward_input", {"grad": Role.RESULT}, ("x",)
    BACKWARD_WEIGHT = "_backward_weight", {"grad": Role.RESULT}, ("weight",)
    BACKWARD_BIAS = "_backward_bias", {"grad": Role.RESULT}, ("bias",)
    WEIGHT_TANGENT = "_weight_tangent", {"grad_grad": Role.SHARED}, ("y",)
    BIAS_TANGENT = "_bias_tangent", {"grad_grad": Role.SHARED}, ("y",)
    TANGENT = "_double_backward", {"grad_grad": Role.INPUT}, ("y",)
    CURVATURE = "_curvature", {"grad_grad": Role.INPUT, "grad": Role.RESULT}, ("x",)
    FORM = "_form", {"grad_grad": Role.INPUT, "other": Role.INPUT}, ("y",)

    def __init__(self, suffix: str, leading: dict[str, Role], results: tuple[str, ...]) -> None:
        self.suffix, self.leading, self.results = suffix, leading, results


class Linearity(enum.Enum):
    """Which derivative rules hold."""

    LINEAR = enum.auto()  # in `x`, at least between ties
    BILINEAR = enum.auto()  # in `x` and `weight`, plus `bias`
    CURVED = enum.auto()  # it has a `CURVATURE` and a `FORM`, and no third derivative
    NORMALISING = enum.auto()  # curved in `x`, times `weight`, plus `bias`; no third derivative
    WEIGHED = enum.auto()  # linear in `x`, curved in `weight`, plus `bias`; likewise
    SUM = enum.auto()  # of its arrays
    CONSTANT = enum.auto()


class Chunking(enum.Enum):
    """How a call may be cut along its spatial axes."""

    NONE = enum.auto()
    WINDOWS = enum.auto()  # between the windows of its geometry
    TRANSPOSED = enum.auto()  # likewise, but `x` has the windows and `y` the cells
    SUMMED = enum.auto()  # through a window too, since its parts add up
    SCATTERED = enum.auto()  # by the cells that `indices` point to


class Holds(enum.Enum):
    """What a member's temporaries grow with. It is given a call in pieces that keep them small."""

    NOTHING = enum.auto()
    WINDOWS = enum.auto()
    CELLS = enum.auto()  # as well as windows


class Fit(NamedTuple):
    """What a family's arguments settle into."""

    geometry: Any
    y: Shape
    setting: Any = None  # whatever else its members need
    owns_channels: bool = False  # its channels cannot be computed apart
    free_axes: Shape | None = None  # of a family without windows: those of `x` that may be cut
    stats: Shape = ()  # the shape of its statistics


class Saving(NamedTuple):
    """With its `flag`, a forward function also returns `arrays` that spare its derivatives work.

    They take them by name, or together as a `pair`, and get the `trusted` options with their own.
    """

    flag: str
    arrays: dict[str, Role]
    pair: str | None = None
    trusted: tuple[tuple[str, bool], ...] = ()


INDICES = Saving("return_indices", {"indices": Role.RESULT}, trusted=(("check_indices", False),))


class Member(NamedTuple):
    """`compute(backend, call, *results, **arrays)` calls primitives, and overwrites the results.

    It gets the arrays that it reads: any that is not an operand, and the operands that `reads`
    names. A member without a docstring is private. A backend may have one kernel for a pooling of
    the kind and divisor that `pooling(call)` may give, in the place of `compute`. A member that
    `is_separable` calls only the primitives that `by_axis` has. One that `is_bare` takes padding
    modes itself, but leaves `nodata` and the mask of windows with fewer cells than its setting to
    its caller. One that `has_copies` has temporaries as large as its arrays.
    """

    compute: Callable[..., None]
    reads: Callable[[Options], Iterable[str]] = lambda given: ()
    doc: str = ""
    pooling: Callable[[Any], tuple[int, Divisor] | None] | None = None
    is_separable: bool = False
    is_bare: bool = False
    has_copies: bool = False
    holds: Callable[[Options], Holds] = lambda given: Holds.NOTHING


def reading(*names: str) -> Callable[[Options], Iterable[str]]:
    return lambda given: names


@dataclass(eq=False)
class Family:
    """`settle(frame, ...)` checks a call. Its other parameters are those of the forward function,
    less the common keywords, and it gets a shape for each array."""

    name: str
    settle: Callable[..., Fit]
    members: dict[Part, Member]
    dtype: Callable[[Options], Dtype]  # of the forward result, from outlines and options
    arrays: dict[str, Role] = field(default_factory=lambda: {"x": Role.INPUT})
    operands: tuple[str, ...] = ("x",)  # they have gradients, and a shape may stand in for them
    linearity: Linearity = Linearity.LINEAR
    is_straight: Callable[[Options], bool] = lambda given: False  # its third derivative is 0
    chunking: Chunking = Chunking.NONE
    saves: Saving | None = None
    has_axes: bool = True  # it takes `axes`
    prepares: tuple[Part, ...] = ()  # these members take `add` and `clip`, for `prepare`
    patches: Role | None = None  # these arrays have two axes for their channel and spatial ones
    sums: "Family | None" = None  # it divides that family's, so its windows too may be cut
    among_gaps: "Family | None" = None  # its derivatives are that family's, if it skips gaps
    whole_shapes: tuple[str, ...] = ()  # options that may be a shape with all the axes of `x`
    words: dict[str, str] = field(default_factory=dict)  # for its docstrings
    ranks: tuple[int, ...] = (1, 2, 3)

    def __post_init__(self) -> None:
        self.parameters = dict([*inspect.signature(self.settle).parameters.items()][1:])
        both = itertools.product(self.members, self.ranks)
        self.operations = {(part, rank): Operation(self, part, rank) for part, rank in both}

    @property
    def picks(self) -> bool:
        return self.saves is INDICES

    @property
    def saved(self) -> dict[str, Role]:
        return self.saves.arrays if self.saves else {}


def _keyword(name: str, default: Any, annotation: Any = bool) -> Parameter:
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=annotation)


class Operation:
    """One function. `arrays` and `options` name its parameters, apart from `out`.

    Its `signature` differs from those only if it has a `pair`, one parameter for two arrays.
    """

    def __init__(self, family: Family, part: Part, rank: int, finishes: bool = False) -> None:
        self.family, self.part, self.rank, self.member = family, part, rank, family.members[part]
        self.name = f"{family.name}{rank}d{part.suffix}"
        self.roles = part.leading | family.arrays
        if part in (Part.WEIGHT_TANGENT, Part.BIAS_TANGENT):
            self.roles["grad_grad"] = family.arrays["bias"]
        self.stand_ins = () if part is Part.FORWARD else family.operands
        given = {name: Parameter(name, Parameter.POSITIONAL_OR_KEYWORD) for name in part.leading}
        given |= family.parameters
        more, self.pair = {}, None
        if family.saves and part is not Part.FORWARD:
            del given[family.saves.flag]
            more, self.pair = dict(family.saved), family.saves.pair
        is_directed = family.linearity in (Linearity.NORMALISING, Linearity.WEIGHED)
        if is_directed and not self.member.doc:
            more |= {f"along_{name}": family.arrays[name] for name in ("x", "weight")}
        self.roles |= more
        given |= {name: _keyword(name, None) for name in more}
        if family.picks and part is not Part.FORWARD:
            given["check_indices"] = _keyword("check_indices", True)
        self.fixed = [*given.keys() & self.roles.keys() - {next(iter(given))}] if finishes else []
        if finishes:
            given |= {"add": _keyword("add", None), "clip": _keyword("clip", (-math.inf, math.inf))}
            self.roles["add"] = self.result_role(part.results[0])
        if rank and family.has_axes:
            given["axes"] = _keyword("axes", None, Places)
        common = (
            _keyword("channels_last", False),
            _keyword("deterministic", False),
            _keyword("out", None, Any),
        )
        own = (p.replace(annotation=Any) if name in self.roles else p for name, p in given.items())
        every = {p.name: p for p in (*own, *common)}
        self.defaults = {name: p.default for name, p in every.items()}
        if self.pair:
            first, second = family.saved
            every[first] = _keyword(self.pair, None, Any)
            del every[second]
        self.signature = inspect.Signature([*every.values()])
        self.arrays = [name for name in self.defaults if name in self.roles]
        self.options = [name for name in self.defaults if name not in (*self.roles, "out")]

    def __reduce__(self) -> Any:
        return _named, (self.name,)

    @on_first_use
    def finishing(self) -> "Operation":
        """A layer's form of it, with `add` and `clip`. All its arrays but the first are `fixed`."""
        return Operation(self.family, self.part, self.rank, True)

    def filled(self, known: Options) -> Options:
        """Those of the `known` arguments that it has, and defaults for the others."""
        return {name: known.get(name, value) for name, value in self.defaults.items()}

    def unpaired(self, pair: Any) -> tuple[Any, Any]:
        """The two arrays of its `pair`."""
        if pair is None:
            return None, None
        if not isinstance(pair, tuple | list) or len(pair) != 2 or any(a is None for a in pair):
            kinds = [type(entry).__name__ for entry in entries_of(pair)]
            bad_value(self.name, "{} must be the pair (mean, var), got {}", self.pair, kinds)
        return pair[0], pair[1]

    def relative(self, part: Part) -> "Operation":
        return self.family.operations[part, self.rank]

    def results(self, given: Options) -> list[str]:
        """For each result: `y`, a saved array, or the operand whose gradient it is.

        A forward call with a `mask` also tells which windows are `hollow`, with no cell left.
        """
        names = [name for name in self.part.results if name in ("y", *self.family.operands)]
        if (saves := self.family.saves) and self.part is Part.FORWARD and given[saves.flag]:
            names += saves.arrays
        is_masked = "mask" in given and self.part is Part.FORWARD and self.member.doc
        return [*names, "hollow"] if is_masked else names

    @property
    def all_results(self) -> list[str]:
        """With those that are saved."""
        return self.results({self.family.saves.flag: True} if self.family.saves else {})

    def result_role(self, name: str) -> Role:
        return Role.RESULT if name in ("y", "hollow") else (self.roles | self.family.saved)[name]

    def result_dtype(self, name: str, given: Options) -> Dtype:
        """`given` has outlines for arrays."""
        if self.part is not Part.FORWARD:
            return floating(given[self.arrays[0]].dtype)
        if name in ("indices", "hollow"):
            return INT64 if name == "indices" else BOOL
        return self.family.dtype(given) if name == "y" else precise(self.family.dtype(given))


def _named(name: str) -> Operation:
    return sys.modules[__package__].OPERATIONS[name]
