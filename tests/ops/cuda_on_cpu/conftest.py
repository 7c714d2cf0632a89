"""Here every device is the CPU, with its tensors sent to the emulated CUDA kernels."""

import emulated_cuda
import pytest
import torch

from modalfw import _native, ops
from modalfw.ops import buffers, orthogonality, reconstruction, registration


def spoilt_workspace(size, like):
    return torch.full((size,), 0xFF, dtype=torch.uint8)


@pytest.fixture
def device(monkeypatch):
    for name in dir(emulated_cuda):
        if name.startswith("cuda_"):
            monkeypatch.setattr(_native, name, getattr(emulated_cuda, name), raising=False)
    for name in ("reconstruction", "orthogonality", "orthogonality_backward"):
        monkeypatch.delattr(_native, name)  # so no test can pass on the CPU's kernels
    for module in (buffers, orthogonality, reconstruction, registration):
        monkeypatch.setattr(module, "on_cuda", lambda values: True)
    for module in (orthogonality, reconstruction):
        monkeypatch.setattr(module, "queue", lambda like: (0, 0))
        monkeypatch.setattr(module, "workspace", spoilt_workspace)
    with ops.use_kernels("cpu"):
        yield "cpu"


@pytest.fixture
def fused_device(device):
    return device
