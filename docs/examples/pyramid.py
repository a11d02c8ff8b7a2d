"""Make pyramids of a uint16 raster with gaps and of its labels, from one Zarr store to another.

The raster is larger than the memory of both Dask workers together. The stores are temporary.
"""

import tempfile
import time
from pathlib import Path

import dask.array as da
import numpy as np
import zarr
from distributed import Client, LocalCluster
from matplotlib.figure import Figure

import numbapool as nbp

SIDE, CHUNK, LEVELS, NODATA = 24_000, 2000, 6, 0
BAND = 6000  # of heights, that share a label
WORKERS, WORKER_BYTES = 2, 500_000_000


def terrain(block_info):
    """Synthetic heights, with a lost scan line now and then, and a cloud."""
    y, x = (np.arange(*ends, dtype="f4") / SIDE for ends in block_info[None]["array-location"])
    y = y[:, None]
    heights = np.uint16(30_000 + 12_000 * np.cos(15 * y) * np.sin(5 * x) + 9000 * np.sin(12 * x))
    heights[np.sin(3000 * y[:, 0]) > 0.999] = NODATA
    heights[(x - 0.7) ** 2 + (y - 0.25) ** 2 < 0.008] = NODATA
    return heights


def build(source, target):
    """Each level halves the one before it, as that was stored: heights by mean, labels by mode."""
    heights = da.from_zarr(source)
    labels = (heights // BAND).astype(np.uint8)  # so a gap stays 0
    for number in range(1, LEVELS + 1):
        options = {"ceil_mode": True, "nodata": NODATA}
        halves = {
            f"heights/{number}": nbp.avg_pool2d(heights, 2, **options, dtype=heights.dtype),
            f"labels/{number}": nbp.mode_pool2d(labels, 2, **options),
        }
        for name, half in halves.items():
            half.rechunk(CHUNK).to_zarr(target, component=name, fill_value=NODATA)
        heights, labels = (da.from_zarr(target, component=name) for name in halves)
        print(f"level {number}: {heights.shape}, {heights.dtype} and {labels.dtype}")


def draw(source, target):
    figure = Figure(figsize=(9, 3.3), layout="constrained")
    corner = slice(4000, 4400), slice(15_100, 15_500)
    pictures = {"a corner of the source": zarr.open_array(source, mode="r")[corner]}
    for name in f"heights/{LEVELS}", f"labels/{LEVELS}":
        pictures[name] = zarr.open_array(target, path=name, mode="r")[:]
    for axes, (name, picture) in zip(figure.subplots(1, 3), pictures.items(), strict=True):
        print(f"{name}: {np.mean(picture == NODATA):.1%} missing")
        colours = {"cmap": "tab10"} if "labels" in name else {"vmin": 9000, "vmax": 51_000}
        axes.imshow(np.ma.masked_equal(picture, NODATA), interpolation="nearest", **colours)
        axes.set_title(name)
        axes.set_axis_off()
    figure.savefig("pyramid.png", dpi=80)
    print("saved pyramid.png")


def main():
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        tempfile.TemporaryDirectory() as folder,
        LocalCluster(n_workers=WORKERS, memory_limit=WORKER_BYTES, **settings) as cluster,
        Client(cluster),
    ):
        source, target = (str(Path(folder, name)) for name in ("raster.zarr", "pyramid.zarr"))
        chunks = ((CHUNK,) * (SIDE // CHUNK),) * 2
        raster = da.map_blocks(terrain, chunks=chunks, meta=np.empty((0, 0), np.uint16))
        raster.to_zarr(source, fill_value=NODATA)
        began = time.perf_counter()
        build(source, target)
        print(
            f"{raster.nbytes / 1e9:.2f} GB on workers with {WORKERS * WORKER_BYTES / 1e9:.2f} GB, "
            f"in {time.perf_counter() - began:.1f} s"
        )
        draw(source, target)


if __name__ == "__main__":
    main()
