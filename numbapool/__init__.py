"""Pooling, unpooling and convolution for plain arrays, forward and backward."""

from . import testing
from ._autodiff.products import jvp, vjp
from ._config import show_config
from ._dispatch.functions import PUBLIC as _PUBLIC
from ._dispatch.functions import output_shape
from ._dispatch.layers import prepare
from ._interop import njit as _njit  # noqa: F401

__version__ = "0.3.0"

# The families in `_ops` declare the operations, and `__init__.pyi` spells them out for editors.
globals().update({function.__name__: function for function in _PUBLIC})

__all__ = ["jvp", "output_shape", "prepare", "show_config", "testing", "vjp"]
__all__ += sorted(function.__name__ for function in _PUBLIC)
