"""Fused losses, forward and backward. See docs/kernels.md."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from modalfw.ops.switch import build_info, use_kernels

if TYPE_CHECKING:
    from modalfw.ops.checks import check_batch, checked_counts
    from modalfw.ops.orthogonality import orthogonality_loss
    from modalfw.ops.plain import without_padding
    from modalfw.ops.reconstruction import reconstruction_loss


# These load on first use, so that `build_info` answers without torch.
_HOME = {
    "check_batch": "checks",
    "checked_counts": "checks",
    "orthogonality_loss": "orthogonality",
    "reconstruction_loss": "reconstruction",
    "without_padding": "plain",
}
__all__ = [
    "build_info",
    "check_batch",
    "checked_counts",
    "orthogonality_loss",
    "reconstruction_loss",
    "use_kernels",
    "without_padding",
]


def __getattr__(name: str) -> Any:
    if name in _HOME:
        return getattr(import_module(f"modalfw.ops.{_HOME[name]}"), name)
    raise AttributeError(f"module 'modalfw.ops' has no attribute {name!r}")
