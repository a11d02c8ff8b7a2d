"""The arrays and options of a crossing, and what the naive reference makes of them."""

import inspect

import numpy as np

from numbapool._ops.family import PLANES, Part, Role

from ..operations import BY_NAME, Dice, random_case
from .choices import FUNCTIONS, options_of

NODATA, STEP = 100, 1e-6


class Call:
    """`arrays` are channels-first float64, with NaN at the gaps and many ties."""

    def __init__(self, crossing, seed):
        self.crossing, self.dice = crossing, Dice(seed, 8 if seed % 8 == 7 else 4)
        generic, self.rank = FUNCTIONS[crossing["function"]], crossing["rank"]
        self.operation = generic.family.operations[generic.part, self.rank]
        self.dtype = np.dtype(crossing["dtype"])
        self.case = case = self._draw_case()
        self.settings = case.settings | self._draw_options()
        self.has_shapes, self.saves = (self.settings.pop(n, False) for n in ("shapes", "saved"))
        self.dtypes = {}
        names = self.operation.family.arrays
        self.arrays = {n: self._fit(n, a) for n, a in zip(names, case.arrays, strict=False)}
        if self.is_among_gaps:
            self.arrays["weight"] = np.asarray(abs(self.arrays["weight"]) + 1)
        self._draw_per_channel()
        self._make_gaps()
        y = self.forward(self.arrays)[0]
        shapes = {Role.INPUT: self.arrays["x"].shape, Role.RESULT: y.shape}
        leading = self.operation.part.leading.items()
        self.arrays = {
            name: self._fit(name, self.dice.normal(*shapes[role])) for name, role in leading
        } | self.arrays
        ndim = self.arrays["x"].ndim
        self.axes = tuple(self.dice.rng.permutation(ndim)[: self.rank].tolist())

    def __repr__(self):
        shapes = {name: (a.shape, str(self.dtypes[name])) for name, a in self.arrays.items()}
        return f"{self.crossing}\n{self.operation.name}({shapes}, {self.options})"

    @property
    def is_among_gaps(self):
        """Of a convolution."""
        name, _ = self.crossing["option"] or (None, None)
        skips = self.crossing["gaps"] not in (None, "nan") or name in ("skipna", "min_count")
        return skips and "conv" in self.operation.name

    def _draw_case(self):
        """`axes` and gaps need a bare filter, and the Fourier transform mostly does."""
        is_lowered = self.crossing["thresholds"] == "lowered"
        is_bare = self.crossing["layout"] == "axes" or (is_lowered and self.dice.integer(0, 1))
        is_bare = is_bare or self.is_among_gaps
        name, value = self.crossing["option"] or (None, None)
        while True:
            case = random_case(BY_NAME[self.operation.family.name], self.dice, self.rank, False)
            is_bank = "conv" in self.operation.name and case.arrays[1].ndim > self.rank
            if not (is_bare and is_bank) and case.settings.get(name, value) == value:
                return case

    def _draw_options(self):
        """The crossing's own, and now and then another that changes no rule."""
        more = [pair for pair in options_of(self.crossing["function"]) if pair]
        harmless = "deterministic", "algorithm", "return_indices", "saved", "check_indices"
        options = dict(p for p in more if p[0] in harmless and self.dice.integer(0, 3) == 0)
        options |= [self.crossing["option"]] if self.crossing["option"] else {}
        gaps = self.crossing["gaps"]
        options |= {"skipna": True} if gaps in ("skipna", "masked") else {}
        return options | ({"nodata": NODATA} if gaps == "nodata" else {})

    def _fit(self, name, array):
        """Values that the array's dtype holds exactly."""
        if array.dtype.kind != "f":
            self.dtypes[name] = np.dtype(self.dice.one_of("int64", "int32"))
            return array
        is_whole = self.dtype.kind != "f"
        own = self.dtype if name == "x" or not is_whole else self.dice.one_of(self.dtype, "float32")
        self.dtypes[name] = own = np.dtype(own)
        values = np.round(2 * array) / (2 if own.kind == "f" else 1)
        return np.asarray(abs(values) if own.kind == "u" else values + 0.0)

    def _draw_per_channel(self):
        """Each operand is there or not. The constants are there together, and are positive."""
        family, has_constants = self.operation.family, self.dice.integer(0, 2) == 0
        for name in (name for name, role in family.arrays.items() if role is Role.PER_CHANNEL):
            if self.dice.integer(0, 3) if name in family.operands else has_constants:
                values = self._fit(name, self.dice.normal(self.arrays["x"].shape[-self.rank - 1]))
                self.arrays[name] = values if name in family.operands else abs(values)

    def _make_gaps(self):
        x, share = self.arrays["x"], self.dice.one_of(0.05, 0.3, 0.8)
        if self.crossing["gaps"]:
            x[self.dice.rng.random(x.shape) < share] = np.nan

    @property
    def options(self):
        layout = {"last": {"channels_last": True}, "axes": {"axes": self.axes}}
        return self.settings | layout.get(self.crossing["layout"], {})

    def placed(self, array, role):
        """In the crossing's layout."""
        if array is None or role not in PLANES or self.crossing["layout"] == "first":
            return array
        if self.crossing["layout"] == "axes":
            return np.moveaxis(array, range(-self.rank, 0), self.axes)
        is_flat = self.operation.family.patches is role
        return np.moveaxis(array, -2 if is_flat else -self.rank - 1, -1)

    def forward(self, arrays, **more):
        """The reference's result and pullback. It does not know options that change no value."""
        reference = BY_NAME[self.operation.family.name].reference
        skips = "nodata" in self.settings or self.settings.get("skipna")
        settings = self.case.settings | ({"skipna": True} if skips else {}) | more
        settings |= {key: self.settings[key] for key in self.settings.keys() & {"min_count"}}
        unknown = {"nodata", "return_indices", "return_stats", *settings}
        own = inspect.signature(reference).parameters.keys() - unknown
        settings |= {name: self.settings[name] for name in own & self.settings.keys()}
        given = {name: arrays[name] for name in self.operation.family.arrays if name in arrays}
        with np.errstate(invalid="ignore"):
            return reference(self.rank, **given, **settings)

    def saved(self, arrays):
        """Indices or statistics, by name."""
        saves = self.operation.family.saves
        return dict(
            zip(saves.arrays, self.forward(arrays, **{saves.flag: True})[0][1:], strict=True)
        )

    def hollow(self):
        """The windows that hold too few cells."""
        x = self.arrays["x"]
        y = self.forward(self.arrays | {"x": np.where(np.isnan(x), np.nan, 1)})[0]
        return np.isnan(y) | ((y == 0) & ("sum_pool" in self.operation.name))

    def expected(self, arrays):
        """For each result by name, channels-first, with NaN for a maximum or mean of nothing."""
        part = self.operation.part
        names = self.operation.results(self.operation.filled(self.settings))
        if part is Part.TANGENT:
            y, indices = self.forward(arrays, return_indices=True)[0]
            lead = y.shape[: -self.rank]
            cells = (array.reshape(*lead, -1) for array in (arrays["grad_grad"], indices))
            return {"y": np.where(np.isnan(y), 0, np.take_along_axis(*cells, -1).reshape(y.shape))}
        y, pull = self.forward(arrays)
        if part is Part.FORWARD:
            return {"y": y} | (self.saved(arrays) if len(names) > 1 else {})
        gradients = dict(zip(self.operation.family.operands, pull(arrays["grad"]), strict=False))
        return {name: gradients[name] if name in arrays else None for name in names}

    def tangent(self, name):
        """That of `x` keeps ties tied and zeros at zero, so that differences have no kinks."""
        array = np.nan_to_num(self.arrays[name])
        wave = np.sin(17 * array) if name == "x" else self.dice.normal(*array.shape)
        return np.asarray(np.round(8 * wave) / 8)

    def slopes(self, tangents):
        """Of the reference's results along some arrays' tangents, by a central difference."""

        def moved(step):
            changed = {
                n: self.arrays[n] + step * t
                for n, t in tangents.items()
                if n not in ("mean", "var")
            }
            return self.expected(self.arrays | {n: np.asarray(a) for n, a in changed.items()})

        above, below = moved(STEP), moved(-STEP)
        return {
            name: None
            if above[name] is None
            else np.nan_to_num(above[name] - below[name]) / STEP / 2
            for name in above
            if name not in self.operation.family.saved
        }
