"""The reconstruction loss: how far the modal sum is from the measured signals."""

import math
from typing import Any

import torch
from torch import Tensor

from modalfw import _native
from modalfw.base.errors import InputError
from modalfw.ops import plain
from modalfw.ops.buffers import as_axis, as_input, on_cuda, queue, readable, sum_dtype, workspace
from modalfw.ops.checks import check_batch, checked_counts
from modalfw.ops.registration import has_kernel, is_eager, register

_ROUNDING = {dtype: torch.finfo(dtype).eps / 2 for dtype in (torch.float32, torch.float64)}


def reconstruction_loss(
    shapes: Tensor,
    responses: Tensor,
    target: Tensor,
    *,
    node_counts: Tensor | None = None,
    mode_counts: Tensor | None = None,
    lengths: Tensor | None = None,
    upstream: float = 1.0,
) -> Tensor:
    """The mean of (shapes @ responses - target)² within each record, then over records.

    `shapes` is [B,N,P], `responses` [B,P,T] and `target` [B,N,T]. The counts [B] say how much of N, P and T each
    record uses; the padding may hold anything. One pass gives the loss and its gradients, with no [B,N,T] temporary.

    `upstream` is the gradient that the loss will receive, which is its weight in the total. It changes no result. If it
    is right, backward only hands over the gradients; if not, it scales them in a further pass.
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
    inputs = shapes, responses, target, *counts
    if not is_eager(*inputs):
        return _reconstruction(*inputs, with_gradients)[0]
    if not 0 < abs(upstream) < math.inf:
        raise InputError(f"upstream must be a finite number other than 0, not {upstream}.")
    return FusedReconstruction.apply(*inputs, upstream) if with_gradients else _kernel(*inputs, False)[0]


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
    upstream: float = 1.0,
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
        upstream,
    )
    if not target.numel():
        return loss.zero_(), shape_gradient.zero_(), response_gradient.zero_()
    if on_cuda(target):
        scratch = workspace(_native.cuda_reconstruction_workspace(records, nodes, modes, length), target)
        _native.cuda_reconstruction(problem, scratch.data_ptr(), queue(target))
    else:
        _native.reconstruction(problem, torch.get_num_threads())
    return loss, shape_gradient, response_gradient


class FusedReconstruction(torch.autograd.Function):
    """The eager call. Its backward gives away the gradients of forward's pass, so a second one must find them anew."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        *inputs, ctx.assumed = arguments
        loss, *ctx.gradients = _kernel(*inputs, True, ctx.assumed)  # type: ignore[call-arg]
        ctx.set_materialize_grads(False)
        ctx.save_for_backward(*inputs)
        return loss

    @staticmethod
    def backward(ctx: Any, upstream: Tensor | None) -> tuple[Tensor | None, ...]:
        if upstream is None:
            return (None,) * 7
        inputs, gradients, ctx.gradients = ctx.saved_tensors, ctx.gradients, None
        if torch.is_grad_enabled():
            return *plain.gradients(plain.reconstruction, inputs, 3, upstream), None, None, None, None
        gradients = gradients or _kernel(*inputs, True, ctx.assumed)[1:]  # type: ignore[call-arg]
        wanted = [one if needed else None for one, needed in zip(gradients, ctx.needs_input_grad, strict=False)]
        return *_rescaled(wanted, upstream, ctx.assumed), *(None,) * 5


def _rescaled(gradients: list[Tensor | None], upstream: Tensor, assumed: float) -> list[Tensor | None]:
    """In place. They stay float32 until now, so that loss scaling can lift them into the range of float16."""
    if not (is_eager(upstream) and torch._C._has_storage(upstream)):  # traced, or a batch of upstream gradients
        return [None if gradient is None else upstream / assumed * gradient for gradient in gradients]
    for gradient in gradients:
        if gradient is None:
            continue
        if on_cuda(gradient):  # it compares on the device, for which the host must not wait
            _native.cuda_rescale(gradient.data_ptr(), gradient.numel(), upstream.data_ptr(), assumed, queue(gradient))
        elif not abs((ratio := upstream.item() / assumed) - 1) <= _ROUNDING[upstream.dtype]:
            gradient.mul_(ratio)
    return gradients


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
    return (  # torch.compile fuses these products into whatever reads them
        upstream * shape_gradient if ctx.needs_input_grad[0] else None,
        upstream * response_gradient if ctx.needs_input_grad[1] else None,
        *(None,) * 5,
    )


_reconstruction = register(
    "reconstruction",
    "(Tensor shapes, Tensor responses, Tensor target, Tensor? node_counts, Tensor? mode_counts, Tensor? lengths,"
    " bool with_gradients) -> (Tensor loss, Tensor shape_gradient, Tensor response_gradient)",
    _kernel,
    _allocate,
    _remember,
    _backward,
)
