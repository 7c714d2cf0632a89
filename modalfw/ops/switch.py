"""Which fused kernels were built, and which are in use."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

from modalfw import _native
from modalfw.base.errors import InputError

CHOICES = ("off", "cpu", "all")
_choice = os.environ.get("MODALFW_KERNELS") or "cpu"


@contextmanager
def use_kernels(choice: str) -> Iterator[None]:
    """Within the block, in every thread, use the fused kernels on no device ("off"), on the "cpu", or on "all".

    Other devices take the plain torch path. Outside any block the choice is MODALFW_KERNELS, or else "cpu".
    """
    global _choice
    previous, _choice = _choice, _checked(choice, "The choice of kernels")
    try:
        yield
    finally:
        _choice = previous


def is_fused(device_type: str) -> bool:
    choice = _checked(_choice, "MODALFW_KERNELS")
    if device_type == "cuda" and choice == "all":
        if not _native.has_cuda:
            raise InputError("The CUDA kernels were asked for but not built; reinstall modalfw with nvcc on the PATH.")
        return True
    return device_type == "cpu" and choice != "off"


def build_info() -> str:
    """One line on the kernels of this installation. It imports no torch and touches no GPU."""
    cpu = f"{_native.cpu_variant()}, {'threaded' if _native.has_openmp else 'one thread (built without OpenMP)'}"
    if not is_fused("cpu"):
        cpu += ", switched off"
    if not _native.has_cuda:
        cuda = "not built (no usable nvcc at installation)"
    else:
        cuda = "in use" if is_fused("cuda") else "built, and used only with MODALFW_KERNELS=all"
    return f"CPU kernels: {cpu}. CUDA kernels: {cuda}."


def _checked(choice: str, name: str) -> str:
    if choice not in CHOICES:
        raise InputError(f"{name} must be one of {', '.join(CHOICES)}, not {choice!r}.")
    return choice
