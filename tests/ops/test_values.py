"""The losses and their gradients against the ground truth."""

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from loss_cases import LOSS_SCALE, TOLERANCE, make_case, seeded

from modalfw import ops

each_loss = pytest.mark.parametrize("name", ["reconstruction", "orthogonality"])


@each_loss
@seeded
@given(
    size=st.tuples(st.integers(0, 4), st.integers(0, 30), st.integers(0, 20), st.integers(0, 700)),
    dtype=st.sampled_from([torch.float32, torch.float64]),
    ragged=st.booleans(),
    seed=st.integers(0, 1000),
)
def test_any_size(device, name, size, dtype, ragged, seed):
    # Two samples have a correlation of exactly 1 or -1, and so no gradient.
    make_case(name, size, device, dtype, ragged, seed).check(floor=LOSS_SCALE if size[3] < 20 else 0)


@each_loss
@pytest.mark.parametrize("ragged", [False, True])
@pytest.mark.parametrize(
    "size", [(1, 1, 1, 1), (3, 50, 7, 2000), (2, 201, 12, 4099), (4, 53, 16, 1024), (3, 70, 33, 521)]
)
def test_sizes_that_span_several_tiles(device, name, size, ragged):
    for dtype in (torch.float32, torch.float64):
        make_case(name, size, device, dtype, ragged).check()


@each_loss
@pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
@pytest.mark.parametrize("length", [600, 601])
def test_half_precision_has_float32_sums(device, name, dtype, length):
    case = make_case(name, (3, 9, 5, length), device, dtype, ragged=True, seed=1)
    assert [result.dtype for result in case.run()] == [torch.float32] + [dtype] * len(case.leaves())
    case.check()


def test_mixed_dtypes(device):
    case = make_case("reconstruction", (2, 9, 5, 300), device)
    case.tensors[:2] = case.tensors[0].bfloat16(), case.tensors[1].half()
    case.check()


@each_loss
@pytest.mark.parametrize("size", [(0, 3, 2, 5), (2, 0, 2, 5), (2, 3, 0, 5), (2, 3, 2, 0)])
def test_empty_axes(device, name, size):
    make_case(name, size, device).check()


@each_loss
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.mT.contiguous().mT,
        lambda x: x.transpose(0, 1).contiguous().transpose(0, 1),
        lambda x: x.repeat_interleave(2, dim=2)[:, :, ::2],
        lambda x: torch.nn.functional.pad(x, (1, 3, 2, 0), value=torch.nan)[:, 2:, 1:-3],
        lambda x: x[:1].expand_as(x),
    ],
    ids=["transposed", "records inside", "every other", "window", "expanded"],
)
def test_non_contiguous(device, name, view):
    case = make_case(name, (3, 14, 5, 332), device)
    case.tensors = [view(tensor) for tensor in case.tensors]
    case.counts = {"lengths": torch.tensor([332, 0, 100, 0, 7, 0], device=device)[::2]}
    case.check()


@each_loss
def test_counts_may_be_narrow_integers_on_the_cpu(device, name):
    case = make_case(name, (3, 6, 4, 100), device, ragged=True)
    case.counts = {key: counts.cpu().int() for key, counts in case.counts.items()}
    case.check()


@each_loss
def test_no_gradient_gives_the_same_loss(device, name):
    case = make_case(name, (3, 14, 5, 2100), device, ragged=True)
    assert torch.equal(case(), case.run()[0])


@each_loss
def test_nan_in_the_data_reaches_the_loss(device, name):
    case = make_case(name, (2, 6, 4, 100), device)
    case.tensors[-1][1, 2, 50] = torch.nan
    assert case().isnan()


@pytest.mark.parametrize("level", [0.0, 0.1, -3e7])
def test_constant_response(device, level):
    case = make_case("orthogonality", (2, 0, 4, 2501), device)
    case.tensors[0][:, 1] = level
    case.check()
    assert not case.run()[1][:, 1].any()


@pytest.mark.parametrize(("dtype", "offset"), [(torch.float32, 1e6), (torch.float64, 1e13)])
def test_large_offset(device, dtype, offset):
    case = make_case("orthogonality", (2, 0, 5, 4500), device, dtype)
    shifted = case.tensors[0] + offset
    case.tensors[0] = shifted - offset
    case.check(lambda responses: case(responses + offset))


@pytest.mark.parametrize("scale", [1e-12, 1e12])
def test_any_scale(device, scale):
    case = make_case("orthogonality", (2, 0, 5, 900), device)
    case.tensors[0][:, :3] *= scale
    case.check()


def test_first_sample_far_from_the_rest(device):
    case = make_case("orthogonality", (2, 0, 5, 4096), device)
    case.tensors[0][:, 0, 0] = 1e4
    case.check()


def test_known_correlations(device):
    phase = torch.arange(1000, device=device) * (2 * torch.pi / 100)
    sine, cosine = phase.sin(), phase.cos()
    assert ops.orthogonality_loss(torch.stack([sine, cosine])[None]) < 1e-10
    assert ops.orthogonality_loss(torch.stack([sine, 5 - 3 * sine])[None]).item() == pytest.approx(0.5)


def test_near_fit_of_large_signals_keeps_its_digits(device):
    """Expanding the square into Gram matrices would lose this loss in rounding."""
    case = make_case("reconstruction", (2, 20, 4, 1000), device)
    shapes, responses, noise = case.tensors
    case.tensors[1] = responses + 1000
    case.tensors[2] = shapes @ case.tensors[1] + noise
    assert case().item() == pytest.approx(case.truth()[0].item(), rel=TOLERANCE[torch.float32])
