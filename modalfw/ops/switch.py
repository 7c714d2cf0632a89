"""Which fused kernels were built, and which are in use."""

import ctypes
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache

from modalfw import _native
from modalfw.base.errors import InputError

CHOICES = ("off", "cpu", "all")
_LEAST_DRIVERS = {11: 450, 12: 525, 13: 580}  # for each major version of CUDA, from its release notes


@contextmanager
def use_kernels(choice: str) -> Iterator[None]:
    """Within the block, in every thread, use the fused kernels on no device ("off"), on the "cpu", or on "all".

    Other devices take the plain torch path. Outside any block the choice is MODALFW_KERNELS, or else "cpu".
    """
    global _choice
    previous, _choice = _choice, _feasible(_checked(choice, "The choice of kernels"))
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
    cpu = f"{_native.cpu_variant()}, threaded{'' if _native.has_openmp else ' without OpenMP'}"
    if not is_fused("cpu"):
        cpu += ", switched off"
    if not _native.has_cuda:
        cuda = "not built (no usable nvcc at installation)"
    elif fault := _driver_fault():
        cuda = f"unusable, since {fault}"
    else:
        cuda = "in use" if is_fused("cuda") else "built, and used only with MODALFW_KERNELS=all"
    return f"CPU kernels: {cpu}. CUDA kernels: {cuda}."


def _feasible(choice: str) -> str:
    return "cpu" if choice == "all" and _native.has_cuda and not _driver_will_do() else choice


@cache  # so it warns once
def _driver_will_do() -> bool:
    if fault := _driver_fault():
        warnings.warn(f"The GPU uses plain torch in place of the fused kernels, since {fault}.", stacklevel=1)
    return not fault


def _driver_fault() -> str | None:
    """The kernels bring their own CUDA runtime, which may be newer than torch's. With no driver they are never used."""
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except OSError:
        return None
    built, supported = _native.cuda_version() // 1000, version.value // 1000
    if not 0 < supported < built:
        return None
    needed = f"driver {_LEAST_DRIVERS[built]} or later" if built in _LEAST_DRIVERS else "a later driver"
    return (
        f"they were built with CUDA {built}, which needs NVIDIA {needed}; "
        f"update the driver, or reinstall modalfw with the nvcc of CUDA {supported}"
    )


def _checked(choice: str, name: str) -> str:
    if choice not in CHOICES:
        raise InputError(f"{name} must be one of {', '.join(CHOICES)}, not {choice!r}.")
    return choice


_choice = _feasible(os.environ.get("MODALFW_KERNELS") or "cpu")
