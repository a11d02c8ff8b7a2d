"""Pool, with `skipna`, a raster four times the memory limit of two Dask workers together.

python asv_bench/dask_raster.py
"""

import argparse
import resource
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
    """A worker's peak bytes, and each of its threads' processor time."""
    times = {
        thread.id: thread.user_time + thread.system_time for thread in psutil.Process().threads()
    }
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
        busy = sum(
            spent - before[worker][1].get(thread, 0) > seconds / 10
            for thread, spent in times.items()
        )
        print(f"worker: peak {peak / 1e6:.0f} of {limit / 1e6:.0f} MB; busy threads: {busy}")


if __name__ == "__main__":
    main()
