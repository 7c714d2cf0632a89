"""The fused losses against batched and compiled torch, forward plus backward."""

import re
import warnings
from collections.abc import Callable, Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from statistics import median, quantiles
from typing import NamedTuple

import torch
from torch import Tensor

from modalfw import ops
from modalfw.base.errors import InputError, describe
from modalfw.ops import plain
from modalfw.ops.buffers import DTYPES
from modalfw.ops.registration import has_kernel
from modalfw.profiling.clock import Step, as_cuda_graph, time_in_turns
from modalfw.profiling.machine import Machine
from modalfw.profiling.trace import peak_bytes

LOSSES = ("reconstruction", "orthogonality")


class Size(NamedTuple):
    records: int
    nodes: int
    modes: int
    length: int

    def __str__(self) -> str:
        return ",".join(map(str, self))

    @classmethod
    def parse(cls, text: str) -> "Size":
        parts = [part.strip() for part in text.split(",")]
        if len(parts) != 4 or not all(part.isdecimal() and 0 < int(part) < 2**31 for part in parts):
            raise InputError(f"A size is four positive integers B,N,P,T, such as 64,50,7,2000, not {text!r}.")
        return cls(*map(int, parts))


def parse_dtype(name: str) -> torch.dtype:
    named = {str(dtype).removeprefix("torch."): dtype for dtype in DTYPES}
    if name not in named:
        raise InputError(f"The dtype must be one of {', '.join(named)}, not {name!r}.")
    return named[name]


@dataclass(frozen=True)
class LossTiming:
    loss: str
    size: Size
    method: str  # fused, batched or compiled
    cuda_graph: bool
    seconds: float  # the median
    spread: float  # the interquartile range over the median
    fused_speedup: float  # this method's time over the fused kernel's
    peak_bytes: int  # beyond the inputs
    bandwidth_share: float  # of the machine's, counting each input read once and each gradient written once
    roofline_share: float  # the larger of that and the share of the machine's arithmetic


def compare_losses(
    size: Size, machine: Machine, *, dtype: torch.dtype = torch.float32, seconds: float = 1.0, compiled: bool = True
) -> list[LossTiming]:
    """Time each loss for about `seconds` on random data: as plain calls, and on CUDA as graph replays too.

    It asks for the fused kernels whatever the switch says. With `compiled`, it clears torch.compile's caches in memory.
    """
    device = torch.device(machine.device)
    with ops.use_kernels("all"), torch.cuda.device(device) if device.type == "cuda" else nullcontext():
        try:
            return [row for loss in LOSSES for row in _compare(loss, size, machine, dtype, seconds, compiled)]
        except RuntimeError as error:
            if re.search("out of memory|can't allocate memory|size calculation overflowed", str(error)):
                raise InputError(f"A batch of size {size} does not fit in the memory of {device}.") from error
            raise


def run_losses(size: Size, device: str, dtype: torch.dtype = torch.float32) -> None:
    """One labelled step of each fused and batched loss, for a profiler to watch."""
    with ops.use_kernels("all"):
        for loss in LOSSES:
            for method, step in _steps(loss, _inputs(loss, size, device, dtype), compiled=False).items():
                with torch.profiler.record_function(f"{loss} {method} {size}"):
                    step()


def _compare(
    loss: str, size: Size, machine: Machine, dtype: torch.dtype, seconds: float, compiled: bool
) -> Iterator[LossTiming]:
    device = torch.device(machine.device)
    inputs = _inputs(loss, size, machine.device, dtype)
    steps = _steps(loss, inputs, compiled)
    peaks = {method: peak_bytes(step, device) for method, step in steps.items()}
    memory_floor = sum(tensor.nbytes * (1 + tensor.requires_grad) for tensor in inputs) / machine.bytes_per_second
    # Flops for each sample of a response: three products with the shapes, or half a Gram matrix and one mixing.
    flops = size.records * size.modes * size.length * (6 * size.nodes if loss == "reconstruction" else 3 * size.modes)
    floor = max(memory_floor, flops / machine.flops_per_second)
    for cuda_graph in (False, True) if device.type == "cuda" else (False,):
        rivals = {method: as_cuda_graph(step) if cuda_graph else step for method, step in steps.items()}
        times = time_in_turns(rivals, device, seconds)
        for method, samples in times.items():
            low, middle, high = quantiles(samples)
            yield LossTiming(
                loss=loss,
                size=size,
                method=method,
                cuda_graph=cuda_graph,
                seconds=middle,
                spread=(high - low) / middle,
                fused_speedup=middle / median(times["fused"]),
                peak_bytes=peaks[method],
                bandwidth_share=memory_floor / middle,
                roofline_share=floor / middle,
            )


def _inputs(loss: str, size: Size, device: str, dtype: torch.dtype) -> list[Tensor]:
    random = torch.Generator(device).manual_seed(0)

    def normal(rows: int, columns: int, learned: bool = True) -> Tensor:
        return torch.randn(
            size.records, rows, columns, generator=random, device=device, dtype=dtype, requires_grad=learned
        )

    responses = normal(size.modes, size.length)
    if not has_kernel(responses):
        raise InputError(f"There are no fused kernels for {dtype} on {device}.")
    if loss == "orthogonality":
        return [responses]
    return [normal(size.nodes, size.modes), responses, normal(size.nodes, size.length, learned=False)]


def _steps(loss: str, inputs: list[Tensor], compiled: bool) -> dict[str, Step]:
    leaves = [tensor for tensor in inputs if tensor.requires_grad]

    def step_of(function: Callable[..., Tensor]) -> Step:
        return lambda: torch.autograd.grad(function(*inputs), leaves)

    steps = {"fused": step_of(getattr(ops, f"{loss}_loss")), "batched": step_of(getattr(plain, loss))}
    if compiled:
        torch.compiler.reset()  # or, after a few sizes, torch stops compiling this function
        steps["compiled"] = step_of(torch.compile(getattr(plain, loss), fullgraph=True, dynamic=False))
        try:
            with warnings.catch_warnings(action="ignore", category=FutureWarning):  # torch's, about its own code
                steps["compiled"]()
        except torch._dynamo.exc.BackendCompilerFailed as error:
            raise InputError(f"torch.compile does not work here; try --no-compile. {describe(error)[:200]}") from error
    return steps
