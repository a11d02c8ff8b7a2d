"""The kinds of array that the shared tests run on."""

import contextlib


class Host:
    """`scale` bounds the sizes of random cases, and `effort` multiplies their number."""

    scale, effort, is_host, is_slow = 12, 4, True, False

    def __getattr__(self, name):
        import numbapool

        return getattr(numbapool, name)


DEVICES = {"cpu": lambda: contextlib.nullcontext(Host())}
