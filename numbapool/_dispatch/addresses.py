"""Repeat a call on memory that another library holds, with nothing but its addresses."""

import ctypes
from collections.abc import Sequence
from typing import Any

import numpy as np

from .._cpu import arrays as host
from .._geometry.results import array_at
from .._ops.family import Operation, Options
from .execution import accepted, execute, is_clean, one_or_all


class Repeated:
    """`inputs` and `outs` give an array's place among the addresses, and the rest of `array_at`."""

    def __init__(
        self, operation: Operation, settings: Options, inputs: Options, outs: list[Any]
    ) -> None:
        self.operation, self._settings, self._inputs, self._outs = operation, settings, inputs, outs
        unread = {key: array_at(0, *layout) for key, (_, layout) in inputs.items()}
        self._plan, arrays = accepted(host, operation, settings | unread)
        slots = [
            (n, array_at(0, *layout)) for n, layout in (*(inputs[key] for key in arrays), *outs)
        ]
        self._is_clean = self._plan.is_simple and all(is_clean(a) and a.size for _, a in slots)
        self._flat = [(n, ctypes.c_char * a.nbytes, a.dtype) for n, a in slots]

    def __call__(self, addresses: Sequence[int]) -> None:
        if self._is_clean:  # flat arrays are several times as quick to make
            flat = [np.frombuffer(kind.from_address(addresses[n]), d) for n, kind, d in self._flat]
            self._plan.run(host, (*flat,))
            return
        arrays = {k: array_at(addresses[n], *layout) for k, (n, layout) in self._inputs.items()}
        outs = [array_at(addresses[n], *layout) for n, layout in self._outs]
        execute(self.operation, self._settings | arrays | {"out": one_or_all(outs)})
