"""The public functions inside a caller's `@njit`. Importing this compiles nothing.

The definitions, the geometry and the planning compile as they are. What Python decides from a
value's type has a twin here, which decides from the Numba type.
"""

from . import arguments, arrays, functions, launch

__all__ = ["arguments", "arrays", "functions", "launch"]
