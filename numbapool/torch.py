"""PyTorch models. Importing this also registers the operators that an exported program needs."""

from ._interop.torch.modules import convert

__all__ = ["convert"]
