"""Tensors as the compiled kernels take them. The caller keeps each tensor alive while its address is in use."""

import torch
from torch import Tensor

DTYPES = {torch.float32: 0, torch.float64: 1, torch.float16: 2, torch.bfloat16: 3}


def sum_dtype(*tensors: Tensor) -> torch.dtype:
    """The precision of the sums, and of the loss."""
    return torch.float64 if torch.float64 in [tensor.dtype for tensor in tensors] else torch.float32


def on_cuda(values: Tensor) -> bool:
    """Whether the CUDA kernels take this tensor, and not the CPU's."""
    return values.is_cuda


def readable(values: Tensor, dtype: torch.dtype) -> Tensor:
    """`values` with adjacent columns, copied only if need be. CUDA kernels read any dtype, CPU kernels only `dtype`."""
    if values.dtype != dtype and not on_cuda(values):
        values = values.to(dtype)
    return values if values.stride(2) == 1 else values.contiguous()


def as_input(values: Tensor) -> tuple[int, int, int, int]:
    record_stride, row_stride, _ = values.stride()
    return values.data_ptr(), DTYPES[values.dtype], record_stride, row_stride


def as_axis(size: int, counts: Tensor | None) -> tuple[int, int]:
    return size, 0 if counts is None else counts.data_ptr()


def workspace(size: int, like: Tensor) -> Tensor:
    """Memory from torch's allocator, which orders its reuse on the current stream and within CUDA graphs."""
    return like.new_empty(size, dtype=torch.uint8)


def queue(like: Tensor) -> tuple[int, int]:
    """The device of `like`, and torch's current stream there."""
    device = like.get_device()
    return device, torch._C._cuda_getCurrentRawStream(device)
