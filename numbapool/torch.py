"""PyTorch models. Importing this also registers the operators that an exported program needs."""

from ._interop.torch.aten import convert, disable, enable

__all__ = ["convert", "disable", "enable"]
