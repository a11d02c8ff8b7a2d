"""Arrays as the libraries that read users' files hand them over."""

import netCDF4
import numpy as np
import pandas as pd
import pytest
from astropy.utils.masked import Masked
from PIL import Image

import numbapool


def test_a_one_bit_image(tmp_path):
    Image.new("1", (4, 2), 1).save(tmp_path / "white.png")
    with Image.open(tmp_path / "white.png") as image:
        assert numbapool.avg_pool2d(image, 2).tolist() == [[1, 1]]


@pytest.mark.filterwarnings("ignore:Setting the shape:DeprecationWarning")
def test_a_netcdf_variable_that_is_not_sliced(tmp_path):
    with netCDF4.Dataset(tmp_path / "series.nc", "w") as file:
        file.createDimension("time", 4)
        variable = file.createVariable("rain", "f4", ["time"], fill_value=-9999)
        variable[:] = [1, -9999, 3, 4]
        with pytest.raises(TypeError, match="x must not be a masked array"):
            numbapool.avg_pool1d(variable, 2)
        variable[1] = 2
        assert numbapool.avg_pool1d(variable, 2).tolist() == [1.5, 3.5]


def test_astropys_masks():
    masked = Masked(np.arange(4.0), [False, True, False, False])
    for holder in masked, [masked]:
        with pytest.raises(TypeError, match="x must not be a masked array"):
            numbapool.avg_pool1d(holder, 2)


def test_a_frame_that_shares_its_memory_with_out():
    cells = np.ones((3, 3))
    assert numbapool.avg_pool2d(pd.DataFrame(cells), 3).tolist() == [[1]]
    with pytest.raises(ValueError, match="share memory"):
        numbapool.avg_pool2d(pd.DataFrame(cells, copy=False), 3, 1, 1, out=cells)
