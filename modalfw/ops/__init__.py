"""Fused losses, forward and backward. See docs/kernels.md."""

from typing import TYPE_CHECKING, Any

from modalfw.ops.switch import build_info, use_kernels

if TYPE_CHECKING:
    from modalfw.ops.orthogonality import orthogonality_loss
    from modalfw.ops.reconstruction import reconstruction_loss

__all__ = ["build_info", "orthogonality_loss", "reconstruction_loss", "use_kernels"]


# The losses load on first use, so that `build_info` answers without torch.
def __getattr__(name: str) -> Any:
    if name == "orthogonality_loss":
        from modalfw.ops.orthogonality import orthogonality_loss

        return orthogonality_loss
    if name == "reconstruction_loss":
        from modalfw.ops.reconstruction import reconstruction_loss

        return reconstruction_loss
    raise AttributeError(f"module 'modalfw.ops' has no attribute {name!r}")
