from .. import emulator  # noqa: F401  It must be loaded before `numba.cuda`.
