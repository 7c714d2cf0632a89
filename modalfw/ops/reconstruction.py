"""The reconstruction loss: how far the modal sum is from the measured signals."""

from typing import Any

import torch
from torch import Tensor

from modalfw import _native
from modalfw.base.errors import InputError
from modalfw.ops import plain
from modalfw.ops.buffers import as_axis, as_input, queue, readable, sum_dtype, workspace
from modalfw.ops.checks import check_batch, checked_counts
from modalfw.ops.registration import Operator, has_kernel


def reconstruction_loss(
    shapes: Tensor,
    responses: Tensor,
    target: Tensor,
    *,
    node_counts: Tensor | None = None,
    mode_counts: Tensor | None = None,
    lengths: Tensor | None = None,
) -> Tensor:
    """The mean of (shapes @ responses - target)² within each record, then over records.

    `shapes` is [B,N,P], `responses` [B,P,T] and `target` [B,N,T]. The counts [B] say how much of N, P and T each
    record uses; the padding may hold anything. One pass gives the loss and its gradients, with no [B,N,T] temporary.
    """
    check_batch("shapes", "[B,N,P]", shapes)
    check_batch("responses", "[B,P,T]", responses)
    check_batch("target", "[B,N,T]", target)
    (records, nodes, modes), length = shapes.shape, responses.shape[2]
    if responses.shape != (records, modes, length) or target.shape != (records, nodes, length):
        raise InputError(
            f"shapes {list(shapes.shape)}, responses {list(responses.shape)} and target {list(target.shape)} "
            "do not fit [B,N,P], [B,P,T] and [B,N,T]."
        )
    if not shapes.device == responses.device == target.device:
        raise InputError(
            f"shapes, responses and target must share a device, but are on {shapes.device}, {responses.device} "
            f"and {target.device}."
        )
    counts = (
        checked_counts("node_counts", node_counts, shapes, 1),
        checked_counts("mode_counts", mode_counts, shapes, 2),
        checked_counts("lengths", lengths, target, 2),
    )
    learning = torch.is_grad_enabled()
    # The gradient of the target is the residual, which is just what the kernel does not store.
    if not has_kernel(shapes, responses, target) or (learning and target.requires_grad):
        return plain.reconstruction(shapes, responses, target, *counts)
    with_gradients = learning and (shapes.requires_grad or responses.requires_grad)
    return _reconstruction(shapes, responses, target, *counts, with_gradients)[0]


def _allocate(shapes: Tensor, responses: Tensor, target: Tensor, *options: Any) -> tuple[Tensor, Tensor, Tensor]:
    dtype, with_gradients = sum_dtype(shapes, responses, target), options[-1]
    return (
        target.new_empty((), dtype=dtype),
        target.new_empty(shapes.shape if with_gradients else 0, dtype=dtype),
        target.new_empty(responses.shape if with_gradients else 0, dtype=dtype),
    )


def _kernel(
    shapes: Tensor,
    responses: Tensor,
    target: Tensor,
    node_counts: Tensor | None,
    mode_counts: Tensor | None,
    lengths: Tensor | None,
    with_gradients: bool,
) -> tuple[Tensor, Tensor, Tensor]:
    loss, shape_gradient, response_gradient = _allocate(shapes, responses, target, with_gradients)
    (records, nodes, modes), length, dtype = shapes.shape, target.shape[2], loss.dtype
    shapes, responses, target = readable(shapes, dtype), readable(responses, dtype), readable(target, dtype)
    problem = (
        records,
        as_axis(nodes, node_counts),
        as_axis(modes, mode_counts),
        as_axis(length, lengths),
        as_input(shapes),
        as_input(responses),
        as_input(target),
        loss.data_ptr(),
        shape_gradient.data_ptr(),
        response_gradient.data_ptr(),
    )
    if not target.numel():
        return loss.zero_(), shape_gradient.zero_(), response_gradient.zero_()
    if target.is_cuda:
        scratch = workspace(_native.cuda_reconstruction_workspace(records, nodes, modes, length), target)
        _native.cuda_reconstruction(problem, scratch.data_ptr(), queue(target))
    else:
        _native.reconstruction(problem, torch.get_num_threads())
    return loss, shape_gradient, response_gradient


def _remember(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    *tensors, ctx.with_gradients = inputs
    ctx.mark_non_differentiable(*output[1:])
    ctx.set_materialize_grads(False)
    ctx.save_for_backward(*output[1:], *tensors)


def _backward(ctx: Any, upstream: Tensor | None, *_: None) -> tuple[Tensor | None, ...]:
    if upstream is None:
        return (None,) * 7
    shape_gradient, response_gradient, *inputs = ctx.saved_tensors
    if torch.is_grad_enabled() or ctx.needs_input_grad[2] or not ctx.with_gradients:
        return *plain.gradients(plain.reconstruction, inputs, 3, upstream), None, None, None, None
    # The gradients stay float32 until they are scaled, so that loss scaling can lift them into the range of float16.
    return (
        upstream * shape_gradient if ctx.needs_input_grad[0] else None,
        upstream * response_gradient if ctx.needs_input_grad[1] else None,
        *(None,) * 5,
    )


_reconstruction = Operator(
    "reconstruction",
    "(Tensor shapes, Tensor responses, Tensor target, Tensor? node_counts, Tensor? mode_counts, Tensor? lengths,"
    " bool with_gradients) -> (Tensor loss, Tensor shape_gradient, Tensor response_gradient)",
    _kernel,
    _allocate,
    _remember,
    _backward,
)
