"""Pool, with `skipna`, a raster four times the memory limit of two Dask workers together.

python asv_bench/dask_raster.py
"""

import argparse
import resource
import threading
import time

import dask.array as da
import numpy as np
import psutil
from distributed import Client, LocalCluster

import numbapool

WORKERS, CHUNK = 2, 2000


def tile(block_info):
    place = block_info[None]
    cells = np.random.default_rng(place["chunk-location"]).random(place["chunk-shape"], np.float32)
    return np.where(cells < 0.05, np.nan, cells)


def pooled(blocks):
    raster = da.map_blocks(tile, chunks=((CHUNK,) * blocks,) * 2, meta=np.empty((0, 0), np.float32))
    return raster, numbapool.avg_pool2d(raster, 16, skipna=True)


def usage():
    """A worker's peak bytes, and its processor time in Python's threads and in thread pools."""
    own, times = {thread.native_id for thread in threading.enumerate()}, np.zeros(2)
    for thread in psutil.Process().threads():
        times[int(thread.id not in own)] += thread.user_time + thread.system_time
    return 1024 * resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, times


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--limit", type=int, default=800, help="each worker's, in MB")
    limit = parser.parse_args().limit * 10**6
    raster, result = pooled(int(np.ceil(np.sqrt(WORKERS * limit) / CHUNK)))
    settings = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=WORKERS, memory_limit=limit, **settings) as cluster,
        Client(cluster) as client,
    ):
        pooled(2)[1].compute()
        before, began = client.run(usage), time.perf_counter()
        mean = result.compute().mean()
        seconds, after = time.perf_counter() - began, client.run(usage)
    assert abs(mean - 0.525) < 1e-3
    print(f"{raster.nbytes / 1e9:.1f} GB made and pooled in {seconds:.1f} s")
    for worker, (peak, times) in after.items():
        own, others = (times - before[worker][1]) / seconds
        print(f"worker: peak {peak / 1e6:.0f} of {limit / 1e6:.0f} MB", end="; ")
        print(f"cores used by its own threads {own:.2f}, by thread pools {others:.2f}")


if __name__ == "__main__":
    main()
