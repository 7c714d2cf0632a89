"""The losses in plain batched torch: for other devices, for second derivatives, and when the kernels are off."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import Tensor

from modalfw.ops.buffers import sum_dtype


def reconstruction(
    shapes: Tensor,
    responses: Tensor,
    target: Tensor,
    node_counts: Tensor | None = None,
    mode_counts: Tensor | None = None,
    lengths: Tensor | None = None,
) -> Tensor:
    dtype = sum_dtype(shapes, responses, target)
    records, nodes, length = target.shape
    shapes = without_padding(shapes.to(dtype), node_counts, mode_counts)
    responses = without_padding(responses.to(dtype), mode_counts, lengths)
    target = without_padding(target.to(dtype), node_counts, lengths)
    with _without_autocast(target):
        squares = (shapes @ responses - target).square().sum((1, 2))
    return (squares / _divisor(node_counts, nodes) / _divisor(lengths, length)).sum() / max(records, 1)


def orthogonality(responses: Tensor, mode_counts: Tensor | None = None, lengths: Tensor | None = None) -> Tensor:
    records, modes, length = responses.shape
    values = without_padding(responses.to(sum_dtype(responses)), mode_counts, lengths)
    samples = _divisor(None if lengths is None else lengths[:, None], length)
    # Taking off the first sample makes a constant row exactly zero, and spares the mean a large offset.
    values = without_padding(values - values[:, :, :1].detach(), None, lengths)
    values = without_padding(values - (values.sum(2) / samples)[:, :, None], None, lengths)
    with _without_autocast(values):
        scatter = values @ values.mT
    own, precision = scatter.diagonal(dim1=1, dim2=2), torch.finfo(values.dtype)
    constant = own <= precision.tiny / precision.eps * samples
    # The norm divides, for the gradient of rsqrt overflows on faint responses.
    norms = own.masked_fill(constant, 1).sqrt()
    correlation = scatter / norms[:, :, None] / norms[:, None, :]
    ignored = constant[:, :, None] | constant[:, None, :] | torch.eye(modes, dtype=torch.bool, device=values.device)
    squares = correlation.masked_fill(ignored, 0).square().sum((1, 2))
    return (squares / _divisor(mode_counts, modes) ** 2).sum() / max(records, 1)


def without_padding(values: Tensor, rows: Tensor | None, columns: Tensor | None) -> Tensor:
    """`values` [B, R, C] with zeros beyond each record's count of rows and of columns, whatever was there."""
    if rows is not None:
        values = values.masked_fill(
            torch.arange(values.shape[1], device=rows.device)[:, None] >= rows[:, None, None], 0
        )
    if columns is not None:
        values = values.masked_fill(torch.arange(values.shape[2], device=columns.device) >= columns[:, None, None], 0)
    return values


def gradients(loss: Callable[..., Tensor], saved: list[Any], count: int, upstream: Tensor) -> tuple[Tensor, ...]:
    """The gradients of `loss(*saved)` in its first `count` arguments, themselves differentiable."""
    return torch.func.vjp(lambda *values: loss(*values, *saved[count:]), *saved[:count])[1](upstream)


def _divisor(counts: Tensor | None, size: int) -> Tensor | int:
    return max(size, 1) if counts is None else counts.clamp(1, max(size, 1))


def _without_autocast(values: Tensor) -> AbstractContextManager[Any]:
    kind = values.device.type
    return torch.autocast(kind, enabled=False) if kind != "meta" and torch.is_autocast_enabled(kind) else nullcontext()
