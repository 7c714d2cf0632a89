"""The orthogonality loss: how far the responses are from being uncorrelated."""

from typing import Any

import torch
from torch import Tensor

from modalfw import _native
from modalfw.ops import plain
from modalfw.ops.buffers import as_axis, as_input, on_cuda, queue, readable, sum_dtype, workspace
from modalfw.ops.checks import check_batch, checked_counts
from modalfw.ops.registration import has_kernel, is_eager, register


def orthogonality_loss(
    responses: Tensor, *, mode_counts: Tensor | None = None, lengths: Tensor | None = None
) -> Tensor:
    """The mean of (correlation - identity)² over each record's pairs of responses [B,P,T], then over records.

    The counts [B] say how much of P and T each record uses; the padding may hold anything. A constant response has
    zero correlation with the others, adds nothing to the loss and gets a zero gradient.
    """
    check_batch("responses", "[B,P,T]", responses)
    counts = checked_counts("mode_counts", mode_counts, responses, 1), checked_counts("lengths", lengths, responses, 2)
    if not has_kernel(responses):
        return plain.orthogonality(responses, *counts)
    return (FusedOrthogonality.apply if is_eager(responses, *counts) else _orthogonality)(responses, *counts)[0]


def _describe(responses: Tensor, mode_counts: Tensor | None, lengths: Tensor | None) -> tuple[Any, Any, Any, Any]:
    records, modes, length = responses.shape
    return records, as_axis(modes, mode_counts), as_axis(length, lengths), as_input(responses)


def _allocate(responses: Tensor, *counts: Tensor | None) -> tuple[Tensor, Tensor]:
    (records, modes, _), dtype = responses.shape, sum_dtype(responses)
    return responses.new_empty((), dtype=dtype), responses.new_empty((records, modes, modes + 2), dtype=dtype)


def _kernel(responses: Tensor, mode_counts: Tensor | None, lengths: Tensor | None) -> tuple[Tensor, Tensor]:
    loss, mixing = _allocate(responses)
    if not responses.numel():
        return loss.zero_(), mixing.zero_()
    responses = readable(responses, loss.dtype)
    problem = _describe(responses, mode_counts, lengths), loss.data_ptr(), mixing.data_ptr()
    if on_cuda(responses):
        scratch = workspace(_native.cuda_orthogonality_workspace(*responses.shape), responses)
        _native.cuda_orthogonality(problem, scratch.data_ptr(), queue(responses))
    else:
        _native.orthogonality(problem, torch.get_num_threads())
    return loss, mixing


def _allocate_gradient(upstream: Tensor, mixing: Tensor, responses: Tensor, *counts: Tensor | None) -> Tensor:
    return responses.new_empty(responses.shape, dtype=None if on_cuda(responses) else mixing.dtype)


def _gradient_kernel(
    upstream: Tensor, mixing: Tensor, responses: Tensor, mode_counts: Tensor | None, lengths: Tensor | None
) -> Tensor:
    gradient = _allocate_gradient(upstream, mixing, responses)
    if not responses.numel():
        return gradient
    responses = readable(responses, mixing.dtype)
    problem = _describe(responses, mode_counts, lengths), mixing.data_ptr(), upstream.data_ptr(), gradient.data_ptr()
    if on_cuda(responses):
        _native.cuda_orthogonality_backward(problem, queue(responses))
    else:
        _native.orthogonality_backward(problem, torch.get_num_threads())
    return gradient


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, Tensor]) -> None:
    ctx.mark_non_differentiable(output[1])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(output[1], *inputs)


def _backward(ctx: Any, upstream: Tensor | None, _: None) -> tuple[Tensor | None, ...]:
    if upstream is None:
        return None, None, None
    mixing, *inputs = ctx.saved_tensors
    if torch.is_grad_enabled():
        return *plain.gradients(plain.orthogonality, inputs, 1, upstream), None, None
    return (
        (_gradient_kernel if is_eager(upstream, mixing, *inputs) else _gradient)(upstream, mixing, *inputs),
        None,
        None,
    )


class FusedOrthogonality(torch.autograd.Function):
    """The registered op, less the dispatcher."""

    @staticmethod
    def forward(ctx: Any, *inputs: Any) -> tuple[Tensor, Tensor]:
        output = _kernel(*inputs)
        _remember(ctx, inputs, output)
        return output

    backward: Any = staticmethod(_backward)


_orthogonality = register(
    "orthogonality",
    "(Tensor responses, Tensor? mode_counts, Tensor? lengths) -> (Tensor loss, Tensor mixing)",
    _kernel,
    _allocate,
    _remember,
    _backward,
)
_gradient = register(
    "orthogonality_backward",
    "(Tensor upstream, Tensor mixing, Tensor responses, Tensor? mode_counts, Tensor? lengths) -> Tensor",
    _gradient_kernel,
    _allocate_gradient,
)
