"""PyTorch's operators with every call that numbapool can take forced its way."""

import contextlib
from unittest import mock

from torch.testing import assert_close

from numbapool._interop.torch import aten, recipes
from numbapool.torch import enable


@contextlib.contextmanager
def watched():
    """Enables it, and yields the names of the operations that serve PyTorch meanwhile."""
    names, within_threads = [], aten.within_threads

    def noted(threads, step, addresses):
        names.append(step.operation.name)
        return within_threads(threads, step, addresses)

    with enable(), mock.patch.object(aten, "within_threads", noted):
        yield names


@contextlib.contextmanager
def forced():
    aten._memo.cache_clear()
    try:
        with mock.patch.object(recipes, "is_ahead", return_value=True), watched() as names:
            yield names
    finally:
        aten._memo.cache_clear()


def assert_alike(actual, expected, **tolerance):
    """Tensors' values, shapes and dtypes, and each stride that is ever used."""
    assert_close(actual, expected, equal_nan=True, **tolerance)
    for a, b in zip(actual, expected, strict=True):
        for size, ours, theirs in zip(a.shape, a.stride(), b.stride(), strict=True):
            assert size == 1 or ours == theirs
