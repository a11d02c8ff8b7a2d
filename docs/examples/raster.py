"""Downsample a raster with gaps, in memory and through Dask."""

import dask.array as da
import numpy as np
from matplotlib.figure import Figure

import numbapool as nbp


def terrain(side=2000):
    """Synthetic heights, with scattered dropouts, a lost scan line now and then, and a cloud."""
    rng, (y, x) = np.random.default_rng(0), np.ogrid[:side, :side]
    heights = np.float32(np.sin(x / 170 + 2 * np.cos(y / 310)) + np.cos(y / 130) * np.sin(x / 400))
    heights[rng.random(heights.shape) < 0.002] = np.nan
    heights[rng.integers(side, size=12)] = np.nan
    heights[np.hypot(x - 1400, y - 500) < 170] = np.nan
    return heights


def main():
    heights = terrain()
    spoiled = nbp.avg_pool2d(heights, 16)
    coarse = nbp.avg_pool2d(heights, 16, skipna=True)

    # The same call is lazy on a Dask array, whose chunks need not line up with the windows.
    lazy = nbp.avg_pool2d(da.from_array(heights, chunks=700), 16, skipna=True)
    np.testing.assert_allclose(lazy.compute(), coarse, atol=1e-6)
    print(f"{heights.shape} -> {lazy.shape}, in {lazy.npartitions} blocks")

    figure = Figure(figsize=(7, 3.7), layout="constrained")
    results = {"plain": spoiled, "skipna": coarse}
    for axes, (name, result) in zip(figure.subplots(1, 2), results.items(), strict=True):
        axes.imshow(result)
        axes.set_title(f"{name}: {np.isnan(result).mean():.0%} missing")
        axes.set_axis_off()
    figure.savefig("raster.png", dpi=80)
    print("saved raster.png")


if __name__ == "__main__":
    main()
