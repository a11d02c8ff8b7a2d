"""Which versions of Numba are tested, for the message when another one fails."""

import contextlib
from collections.abc import Iterator

OLDEST, NEWEST = (0, 65), (0, 68)


@contextlib.contextmanager
def blaming_versions(kind: type[Exception]) -> Iterator[None]:
    """Around code that leans on Numba's private parts. Under an untested Numba it raises `kind`."""
    try:
        yield
    except Exception as error:
        import numba  # not sooner, so that it loads while the collector is paused

        found = tuple(int(part) for part in numba.__version__.split(".")[:2])
        if OLDEST <= found <= NEWEST:
            raise
        tested = "{}.{} to {}.{}".format(*OLDEST, *NEWEST)
        raise kind(
            f"numbapool failed under Numba {numba.__version__}, and is tested with {tested}. "
            f"Try: pip install 'numba=={NEWEST[0]}.{NEWEST[1]}.*'"
        ) from error
