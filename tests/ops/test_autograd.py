"""The ops as citizens of torch: autograd, opcheck, autocast and torch.compile."""

import pytest
import torch
from loss_cases import make_case

each_loss = pytest.mark.parametrize("name", ["reconstruction", "orthogonality"])
each_layout = pytest.mark.parametrize("ragged", [False, True])


@each_loss
@each_layout
def test_gradcheck(device, name, ragged):
    case = make_case(name, (3, 3, 3, 9), device, torch.float64, ragged, seed=3)
    inputs = [tensor.requires_grad_() for tensor in case.tensors]
    assert case() > 0
    assert torch.autograd.gradcheck(case, inputs[:2] if name == "orthogonality" else inputs)
    case.tensors = [tensor.detach() for tensor in case.tensors]
    assert torch.autograd.gradcheck(case, case.leaves())


@each_loss
@each_layout
def test_second_derivatives(fused_device, name, ragged):
    case = make_case(name, (3, 3, 3, 6), fused_device, torch.float64, ragged, seed=3)
    assert torch.autograd.gradgradcheck(case, case.leaves())


@each_loss
@each_layout
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16])
def test_opcheck(fused_device, name, ragged, dtype):
    case = make_case(name, (3, 5, 3, 37), fused_device, dtype, ragged, seed=3)
    case.tensors = [tensor.nan_to_num().mT.contiguous().mT for tensor in case.tensors]
    case()  # registers the op
    counts = [case.counts.get(key) for key in ("node_counts", "mode_counts", "lengths")]
    if name == "reconstruction":
        calls = [(torch.ops.modalfw.reconstruction, (*case.leaves(), case.tensors[2], *counts, True))]
        calls += [(torch.ops.modalfw.reconstruction, (*case.tensors, *counts, False))]
    else:
        loss, mixing = torch.ops.modalfw.orthogonality(*case.tensors, *counts[1:])
        calls = [(torch.ops.modalfw.orthogonality, (*case.leaves(), *counts[1:]))]
        calls += [(torch.ops.modalfw.orthogonality_backward, (loss, mixing, *case.tensors, *counts[1:]))]
    for op, arguments in calls:
        assert set(torch.library.opcheck(op.default, arguments).values()) == {"SUCCESS"}


@each_loss
def test_autocast_keeps_float32_sums(device, name):
    case = make_case(name, (2, 9, 4, 300), device)
    with torch.autocast(device, torch.bfloat16):
        assert case().dtype == torch.float32
    case.check(torch.autocast(device, torch.bfloat16)(case.__call__))


@each_loss
def test_torch_func(fused_device, name):
    case = make_case(name, (2, 4, 3, 50), fused_device)
    torch.testing.assert_close(1024 * torch.func.grad(case)(case.tensors[0]), case.run()[1])


@each_loss
@each_layout
def test_compile_as_one_graph(fused_device, name, ragged):
    torch.compiler.reset()
    graphs = []

    def backend(graph, inputs):
        graphs.append(graph.code)
        return torch._dynamo.lookup_backend("aot_eager")(graph, inputs)

    compiled = torch.compile(lambda case, *leaves: case(*leaves), fullgraph=True, dynamic=True, backend=backend)
    for size in [(3, 5, 4, 60), (6, 9, 7, 131)]:
        case = make_case(name, size, fused_device, ragged=ragged, seed=3)
        case.check(lambda *leaves, case=case: compiled(case, *leaves))
    assert len(graphs) == 1
    assert f"modalfw.{name}" in graphs[0]


@each_loss
def test_results_repeat_exactly_on_any_number_of_threads(fused_device, name):
    case = make_case(name, (5, 30, 6, 7000), fused_device, ragged=True)
    threads, runs = torch.get_num_threads(), []
    try:
        for count in (1, 2, 3):
            torch.set_num_threads(count)
            runs.append(case.run())
    finally:
        torch.set_num_threads(threads)
    assert all(torch.equal(first, other) for run in runs for first, other in zip(runs[0], run, strict=True))
