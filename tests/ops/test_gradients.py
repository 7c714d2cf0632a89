"""How the fused kernels hand their gradients to autograd."""

import pytest
import torch
from loss_cases import LOSS_SCALE, make_case

from modalfw import ops

each_loss = pytest.mark.parametrize("name", ["reconstruction", "orthogonality"])


@each_loss
def test_a_differentiable_gradient_has_the_same_value(fused_device, name):
    """Also when one input is made from the other."""
    case = make_case(name, (2, 4, 3, 50), fused_device)
    responses = case.leaves()[-1]
    inputs = [responses[:, :, :4].mT, responses] if name == "reconstruction" else [responses]
    first, second = (torch.autograd.grad(case(*inputs), responses, create_graph=keep)[0] for keep in (True, False))
    torch.testing.assert_close(first, second)


@each_loss
def test_backward_twice(fused_device, name):
    case = make_case(name, (2, 4, 3, 50), fused_device)
    leaves = case.leaves()
    loss = case(*leaves)
    (once,) = torch.autograd.grad(loss, leaves[-1], retain_graph=True)
    (3 * loss).backward(retain_graph=True)
    loss.backward()
    torch.testing.assert_close(leaves[-1].grad, 4 * once)


@pytest.mark.parametrize("learned", [0, 1])
def test_one_learned_input(fused_device, learned):
    case = make_case("reconstruction", (2, 4, 3, 50), fused_device)
    expected = case.truth()[1 + learned]
    (1024 * case(*[t.requires_grad_(i == learned) for i, t in enumerate(case.tensors)])).backward()
    torch.testing.assert_close(case.tensors[learned].grad.cpu(), expected.float())


@each_loss
def test_every_output_is_written(fused_device, name):
    """Deterministic mode fills new tensors with NaN."""
    torch.use_deterministic_algorithms(True)
    try:
        make_case(name, (6, 15, 18, 2100), fused_device, ragged=True).check()
    finally:
        torch.use_deterministic_algorithms(False)


@pytest.mark.parametrize("assumed", [1.0, LOSS_SCALE, -0.1])
@pytest.mark.parametrize("size", [(3, 5, 3, 37), (2, 20, 4, 1100)])
def test_the_assumed_upstream_changes_no_result(fused_device, size, assumed):
    case = make_case("reconstruction", size, fused_device)
    case.check(lambda *leaves: ops.reconstruction_loss(*leaves, case.tensors[2], upstream=assumed))


@pytest.mark.parametrize("weight", [1.0, 0.1, 10.0])
def test_the_gradient_of_the_forward_pass_is_handed_over_untouched(fused_device, weight):
    case = make_case("reconstruction", (2, 4, 3, 50), fused_device)
    shapes, responses = case.leaves()
    loss = ops.reconstruction_loss(shapes, responses, case.tensors[2], upstream=weight)
    address, values = loss.grad_fn.gradients[1].data_ptr(), loss.grad_fn.gradients[1].clone()
    (weight * loss).backward()
    assert responses.grad.data_ptr() == address
    assert torch.equal(responses.grad, values)
    torch.testing.assert_close(responses.grad.cpu() * LOSS_SCALE / weight, case.truth()[2].float())


def test_a_gradient_may_be_changed_before_the_next_backward(fused_device):
    case = make_case("reconstruction", (2, 4, 3, 50), fused_device)
    leaves = case.leaves()
    loss = case(*leaves)
    for gradient in torch.autograd.grad(loss, leaves, retain_graph=True):
        gradient.zero_()
    assert all(map(torch.equal, torch.autograd.grad(LOSS_SCALE * loss, leaves), case.run()[1:]))


def test_a_batch_of_upstream_gradients(fused_device):
    case = make_case("reconstruction", (2, 4, 3, 50), fused_device)
    leaves, upstream = case.leaves(), torch.tensor([LOSS_SCALE, 0], device=fused_device)
    found = torch.autograd.grad(case(*leaves), leaves[1], upstream, is_grads_batched=True)[0]
    torch.testing.assert_close(found[0], case.run()[2])
    assert not found[1].any()
