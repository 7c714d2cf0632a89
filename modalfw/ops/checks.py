"""Checks on the arguments of the losses."""

import torch
from torch import Tensor

from modalfw.base.errors import InputError
from modalfw.ops.buffers import DTYPES

_INTEGERS = (torch.int64, torch.int32, torch.int16, torch.int8, torch.uint8)


def check_batch(name: str, layout: str, values: Tensor) -> None:
    if not isinstance(values, Tensor):
        raise InputError(f"{name} must be a tensor {layout}, not a {type(values).__name__}.")
    if values.ndim != 3:
        raise InputError(f"{name} must have the three axes {layout}, not the shape {list(values.shape)}.")
    if values.dtype not in DTYPES:
        raise InputError(f"{name} must be float16, bfloat16, float32 or float64, not {values.dtype}.")


def checked_counts(name: str, counts: Tensor | None, values: Tensor, axis: int) -> Tensor | None:
    """How much of `axis` each record uses, as int64 on the device of `values`.

    Reading counts on a GPU or in a compiled graph would stall it, so there they are clamped instead of checked.
    """
    if counts is None:
        return None
    if not isinstance(counts, Tensor) or counts.dtype not in _INTEGERS:
        found = counts.dtype if isinstance(counts, Tensor) else f"a {type(counts).__name__}"
        raise InputError(f"{name} must be a tensor of integers, not {found}.")
    if counts.shape != values.shape[:1]:
        raise InputError(f"{name} must have one entry for each of {len(values)} records, not {list(counts.shape)}.")
    if counts.is_cpu and not torch.compiler.is_compiling():
        size = values.shape[axis]
        for record, count in enumerate(counts.tolist()):
            if not 0 <= count <= size:
                raise InputError(f"{name}[{record}] is {count}, outside the padded size of 0 to {size}.")
    return counts.to(values.device, torch.int64, non_blocking=counts.is_cpu).contiguous()
