"""Fixtures that run a test on every build of the kernels, and on the plain torch path."""

import pytest
import torch

from modalfw import _native, ops

BACKENDS = ["portable", "avx2", "avx512", "plain", "cuda", "cuda-plain"]


def run_on(name):
    """Yield the device of a back end, with that back end switched on."""
    if name.startswith("cuda") and not torch.cuda.is_available():
        pytest.skip("torch finds no CUDA device")
    if name == "cuda" and not _native.has_cuda:
        pytest.skip("the CUDA kernels were not built")
    if name.startswith("avx") and name not in _native.cpu_variants():
        pytest.skip(f"this processor has no {name}")
    widest = _native.cpu_variant()
    if name in _native.cpu_variants():
        _native.set_cpu_variant(name)
    with ops.use_kernels("off" if name.endswith("plain") else "all"):
        yield "cuda" if name.startswith("cuda") else "cpu"
    _native.set_cpu_variant(widest)


@pytest.fixture(params=BACKENDS)
def device(request):
    yield from run_on(request.param)


@pytest.fixture(params=["cpu", "cuda"])
def fused_device(request):
    """Each device's fused kernels, for tests that do not depend on the vector width."""
    yield from run_on(request.param)


@pytest.fixture
def cuda():
    yield from run_on("cuda")
