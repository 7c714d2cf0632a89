"""What only matters on a GPU."""

import pytest
import torch
from loss_cases import make_case

from modalfw import ops

each_loss = pytest.mark.parametrize("name", ["reconstruction", "orthogonality"])
SIZE = (4, 30, 7, 1500)


@each_loss
def test_the_host_never_waits(cuda, name):
    case = make_case(name, SIZE, cuda, ragged=True)
    torch.cuda.set_sync_debug_mode("error")
    try:
        loss = case.run()[0]
    finally:
        torch.cuda.set_sync_debug_mode("default")
    assert loss > 0


@each_loss
def test_graph_replay_reads_new_values_and_counts(cuda, name):
    case, other = (make_case(name, SIZE, cuda, ragged=True, seed=seed) for seed in (0, 1))
    case.run()
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        captured = case.run()
    for old, new in zip([*case.tensors, *case.counts.values()], [*other.tensors, *other.counts.values()], strict=True):
        old.copy_(new)
    graph.replay()
    graph.replay()
    assert all(map(torch.equal, captured, other.run()))


@each_loss
def test_kernels_queue_on_the_current_stream(cuda, name):
    case, late = (make_case(name, SIZE, cuda, seed=seed) for seed in (0, 1))
    expected = late.run()
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        torch.cuda._sleep(100_000_000)
        for old, new in zip(case.tensors, late.tensors, strict=True):
            old.copy_(new)
        found = case.run()
    torch.cuda.synchronize()
    assert all(map(torch.equal, found, expected))


@each_loss
def test_kernels_follow_the_tensors_device(cuda, name):
    if torch.cuda.device_count() < 2:
        pytest.skip("needs two GPUs")
    make_case(name, SIZE, "cuda:1", ragged=True).check()
    assert torch.cuda.current_device() == 0


@each_loss
def test_inductor(cuda, name):
    torch.compiler.reset()
    case = make_case(name, SIZE, cuda, ragged=True)
    case.check(torch.compile(case.__call__, fullgraph=True))


@each_loss
def test_counts_out_of_range_are_clamped(cuda, name):
    case = make_case(name, SIZE, cuda)
    case.counts = {"lengths": torch.tensor([-5, 10**12, 700, 1500], device=cuda)}
    found = case.run()
    case.counts["lengths"].clamp_(0, 1500)
    assert all(map(torch.equal, found, case.run()))


@each_loss
def test_many_records(cuda, name):
    """More than a grid's second axis could index, and enough for the longest spans."""
    for copies, size in [(70_000, (1, 2, 2, 8)), (400, (1, 3, 5, 9000))]:
        case = make_case(name, size, cuda)
        case.check(lambda *leaves, case=case, copies=copies: case(*repeated(case, leaves, copies)))


def repeated(case, leaves, copies):
    return [tensor.expand(copies, -1, -1) for tensor in (*leaves, *case.tensors[2:])]


@each_loss
def test_kernels_are_used_only_when_asked_for(cuda, name):
    case = make_case(name, SIZE, cuda)
    assert "Fused" in case(*case.leaves()).grad_fn.name()
    with ops.use_kernels("cpu"):
        assert "Fused" not in case(*case.leaves()).grad_fn.name()
