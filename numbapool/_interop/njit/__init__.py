"""The public functions inside a caller's `@njit`. Importing this compiles nothing.

A call site spells its arguments as a key of words. Python checks and plans each new key once, and
from then on the site replays that program without the GIL. Anything unusual goes back to Python.
"""

from ..._dispatch.functions import PUBLIC
from .site import register

for _function, _operation in PUBLIC.items():
    register(_function, _operation)
