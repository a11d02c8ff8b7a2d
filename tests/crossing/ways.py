"""The ways into the library. Each takes NumPy arrays as they are held, and gives NumPy arrays."""

import contextlib

import numpy as np

import numbapool

from ..test_arrays import HOLDERS as OTHER_HOLDERS
from ..thresholds import small_pieces

HOLDERS = OTHER_HOLDERS | {
    "plain": lambda array: np.array(array, order="C"),
    "cropped": lambda a: np.pad(a, 1)[(slice(1, -1),) * a.ndim] if a.ndim else a,
}


def each(change, value):
    """`change` of each array in nested tuples, lists and dicts. Shapes stay as they are."""
    if isinstance(value, dict):
        return {key: each(change, member) for key, member in value.items()}
    if isinstance(value, tuple | list):
        return type(value)(each(change, member) for member in value)
    return change(value) if hasattr(value, "ndim") and hasattr(value, "dtype") else value


class Plain:
    """`vjp` gives a gradient for each of `args`, and `jvp` takes a tangent or `None` for each."""

    def __init__(self, rng):
        self.rng = rng

    def context(self):
        return contextlib.nullcontext()

    def put(self, array):
        return array

    def get(self, array):
        return array

    def call(self, function, args, options):
        return function(*args, **options)

    def vjp(self, function, args, options, grad):
        return numbapool.vjp(function, *args, **options)[1](grad)

    def jvp(self, function, args, options, tangents):
        return numbapool.jvp(function, args, tangents, **options)[1]


class Pieces(Plain):
    def context(self):
        return small_pieces(int(self.rng.choice([200, 600, 3000])))


class Prepared(Plain):
    def call(self, function, args, options):
        fixed = {key: value for key, value in options.items() if key != "out"}
        layer = numbapool.prepare(function, *args[1:], **fixed)
        with small_pieces(600) if self.rng.integers(2) else contextlib.nullcontext():
            layer(args[0])  # the next call finds the weights packed
            return layer(args[0], out=options.get("out"))


class Njit(Plain):
    def call(self, function, args, options):
        from numba import njit

        constants = {key: options[key] for key in options if key in self.CONSTANTS}
        free = {key: options[key] for key in options if key not in constants}
        places = [f"a{n}" for n in range(len(args))]
        given = [
            *places,
            *(f"{k}={k}" for k in free),
            *(f"{k}={v!r}" for k, v in constants.items()),
        ]
        text = f"lambda {', '.join([*places, *free])}: function({', '.join(given)})"
        return njit(eval(text, {"function": function}))(*args, **free)

    CONSTANTS = "return_indices", "return_stats", "dtype", "duplicates", "mode"


class Dask(Plain):
    def put(self, array):
        import dask.array as da

        def cut(size):
            ends = np.unique([0, size, *self.rng.integers(0, size + 1, self.rng.integers(3))])
            return tuple(np.diff(ends).tolist())

        cuts = self.rng.permutation(array.ndim)[:3]
        chunks = tuple(cut(n) if axis in cuts else (n,) for axis, n in enumerate(array.shape))
        return da.from_array(array, chunks, name=False, asarray=False)

    def get(self, array):
        result = array.compute(scheduler="synchronous")
        assert (result.shape, result.dtype) == (array.shape, array.dtype)
        return result


class Xarray(Plain):
    def put(self, array):
        import xarray as xr

        return xr.DataArray(array)

    def call(self, function, args, options):
        plain = {"out": each(np.asarray, options["out"])} if "out" in options else {}
        return function(*args, **options | plain)

    def get(self, array):
        return np.asarray(array)


class Transformed(Plain):
    """By a library's own `vjp` and `jvp`, which know only functions of floating arrays."""

    def _closed(self, function, args, options):
        free = [n for n, a in enumerate(args) if "float" in str(getattr(a, "dtype", ""))]

        def closed(*floats):
            given = dict(enumerate(args)) | dict(zip(free, floats, strict=True))
            return self._present(function(*given.values(), **options), options)

        return closed, free

    def _present(self, results, options):
        if options.get("return_indices") or options.get("return_stats"):
            return results[0]
        return tuple(r for r in results if r is not None) if type(results) is tuple else results

    def vjp(self, function, args, options, grad):
        closed, free = self._closed(function, args, options)
        pullback = self.library.vjp(closed, *(args[n] for n in free))[1]
        pulled = dict(zip(free, pullback(self._present(grad, {})), strict=True))
        return tuple(map(pulled.get, range(len(args))))

    def jvp(self, function, args, options, tangents):
        closed, free = self._closed(function, args, options)
        return self.library.jvp(closed, *(tuple(a[n] for n in free) for a in (args, tangents)))[1]


class Torch(Transformed):
    @property
    def library(self):
        import torch

        return torch.func

    def put(self, array):
        import torch

        return torch.from_numpy(array)

    def get(self, array):
        return array.detach().numpy()


class Jax(Transformed):
    @property
    def library(self):
        import jax

        return jax

    @contextlib.contextmanager
    def context(self):
        with self.library.enable_x64(True):
            yield

    def put(self, array):
        return self.library.numpy.asarray(array)

    def get(self, array):
        return np.asarray(array)

    def call(self, function, args, options):
        arrays = {n: a for n, a in enumerate(args) if hasattr(a, "dtype")}

        def closed(arrays):
            return function(*(dict(enumerate(args)) | arrays).values(), **options)

        return self.library.jit(closed)(arrays)


class Device(Plain):
    """Numba's device arrays, with the strides of the host's."""

    def put(self, array):
        from numba import cuda

        array = np.asarray(array)  # flipping gives a scalar for an array of no axes
        low, high = np.lib.array_utils.byte_bounds(array)
        start = np.lib.stride_tricks.as_strided(
            array[(..., *(slice(-1, None) if s < 0 else slice(1) for s in array.strides))],
            [(high - low) // array.itemsize],
            [array.itemsize],
        )
        whole = cuda.to_device(start)
        faces = whole.__cuda_array_interface__ | {"shape": array.shape, "strides": array.strides}
        faces["data"] = faces["data"][0] + array.ctypes.data - low, False
        view = cuda.from_cuda_array_interface(faces, whole)
        view.held = whole, start.copy(), array.ctypes.data - low
        return view

    def get(self, array):
        if not hasattr(array, "held"):
            return array.copy_to_host()
        whole, start, offset = array.held
        return np.ndarray(
            array.shape, array.dtype, whole.copy_to_host(start), offset, array.strides
        )


WAYS = {
    way.__name__.lower(): way
    for way in (Plain, Pieces, Prepared, Njit, Dask, Xarray, Torch, Jax, Device)
}
