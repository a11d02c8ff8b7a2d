"""Every operation against the naive reference, on random geometry."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from .checks import check, check_backward, check_forward, random_like
from .operations import OPERATIONS, Dice, random_case, random_cases

every_operation = pytest.mark.parametrize("operation", OPERATIONS, ids=str)


class DrawnDice(Dice):
    """Lets Hypothesis make, and shrink, every choice of geometry."""

    def __init__(self, data):
        super().__init__(0)
        self.data, self.left = data, 200

    def integer(self, low, high):
        self.left -= 1  # its simplest choices may never make a valid call
        return (
            self.data.draw(st.integers(low, high)) if self.left > 0 else super().integer(low, high)
        )


@every_operation
def test_small_geometry(api, operation):
    @settings(max_examples=10 * api.effort)
    @given(st.data())
    def holds(data):
        check(api, random_case(operation, DrawnDice(data)))

    holds()


@every_operation
@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_sizes_around_the_vector_width(api, operation, dtype):
    for case in random_cases(operation, 6 * api.effort, api.scale):
        check(api, case.with_floats(lambda a: a.astype(dtype)))


@every_operation
def test_ties_and_zeros(api, operation):
    for case in random_cases(operation, 6 * api.effort, api.scale, seed=1):
        check(api, case.with_floats(lambda a: np.round(a).astype("f4")))


def with_gaps(case, share):
    rng = np.random.default_rng(0)
    case = case.with_floats(lambda a: np.round(2 * a).astype("f4"))
    x = case.arrays[0]
    x[rng.random(x.shape) < share] = np.nan
    return case


@pytest.mark.parametrize("operation", [op for op in OPERATIONS if op.skips_nan], ids=str)
def test_skipna(api, operation):
    for number, case in enumerate(random_cases(operation, 6 * api.effort, api.scale, seed=2)):
        check(api, with_gaps(case, (0.2, 0.8)[number // 3 % 2]).with_options(skipna=True))


@every_operation
def test_nan_reaches_only_the_results_with_a_tap_on_it(api, operation):
    for case in random_cases(operation, 6 * api.effort, api.scale, seed=3):
        grad = random_like(check_forward(api, with_gaps(case, 0.02)))
        grad.flat[grad.size // 2] = np.nan
        if operation.name.startswith("conv"):  # NaN times padding is unspecified for the weight
            actual = case.function("_backward_input", api)(
                grad, *case.with_floats(np.float32).args, **case.options
            )
            np.testing.assert_array_equal(
                np.isnan(actual), np.isnan(case.expected_gradients(grad)[0])
            )
        elif operation.name != "lp_pool":
            check_backward(api, case.with_floats(np.float32), grad)
