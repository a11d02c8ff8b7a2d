"""Features crossed, by way of other libraries."""

import pytest

from ..crossing.check import check_way


@pytest.mark.parametrize("way", ["dask", "xarray", "torch", "jax"])
def test_each_way_meets_every_value(way):
    check_way(way)
