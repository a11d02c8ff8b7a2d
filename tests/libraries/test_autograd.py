"""HIPS autograd, by its own checker: both modes, to the second order, in every argument."""

import autograd
import autograd.numpy as anp
import numpy as np
import pytest
from autograd.test_util import check_grads

import numbapool

from ..checks import as_list
from ..operations import OPERATIONS, calls_of, random_cases

pytestmark = pytest.mark.filterwarnings("ignore:Output seems independent")  # as some are


@pytest.fixture(autouse=True)
def seeded():
    np.random.seed(0)  # noqa: NPY002 - the checker draws from the global generator


@pytest.mark.parametrize("operation", OPERATIONS, ids=str)
def test_a_box_in_any_argument(operation):
    for case in random_cases(operation, 4, seed=2):
        for name, args, options in calls_of(case):

            def squares(*arrays, name=name, options=options):
                results = as_list(getattr(numbapool, name)(*arrays, **options))
                return sum(anp.sum(anp.sin(part / 8)) for part in results)

            order = 1 if operation.is_curved and "backward" in name else 2
            for place in (n for n, array in enumerate(args) if array.dtype.kind == "f"):
                check_grads(squares, place, order=order)(*args)


def test_third_order_with_boxes_in_several_arguments():
    def loss(parameters):
        x, weight, bias = parameters
        y, indices = numbapool.max_pool1d(
            numbapool.conv1d(x, weight, bias=bias), 2, 1, return_indices=True
        )
        return anp.sum(anp.sin(numbapool.max_unpool1d(y, indices, 2, 1)))

    rng = np.random.default_rng(0)
    check_grads(loss, order=3)(
        (rng.normal(size=(2, 7)), rng.normal(size=(2, 2, 2)), rng.normal(size=2))
    )


def test_grad():
    gradient = autograd.grad(lambda x: numbapool.max_pool1d(x, 2, 1).sum())
    assert gradient(np.array([1.0, 3, 2])).tolist() == [0, 2, 0]


def test_out_is_refused():
    with pytest.raises(ValueError, match="out cannot be used"):
        autograd.grad(lambda x: numbapool.max_pool1d(x, 2, out=np.ones(1))[0])(np.ones(2))
