"""The built-in loss plugins."""

from dataclasses import replace

import numpy as np
import pytest
import torch

from modalfw import InputError, Setup
from modalfw.learning import Prediction
from modalfw.registry import installed_plugins

NAMES = ["reconstruction", "modal-orthogonality", "spectral-independence"]
SIZES = [(5, 3, 101), (2, 4, 64), (4, 2, 101), (3, 3, 80)]


def loss(name):
    return installed_plugins().create("loss", name, Setup())


def records():
    random = torch.Generator().manual_seed(0)
    return [
        [torch.randn(shape, generator=random, dtype=torch.float64) for shape in [(n, p), (p, t), (n, t)]]
        for n, p, t in SIZES
    ]


def alone(record):
    return Prediction(*(tensor[None] for tensor in record))


def padded(batch):
    def stack(tensors):
        full = torch.full((len(tensors), *np.max([t.shape for t in tensors], axis=0)), torch.nan, dtype=torch.float64)
        for record, tensor in zip(full, tensors, strict=True):
            record[: tensor.shape[0], : tensor.shape[1]] = tensor
        return full

    return Prediction(*map(stack, zip(*batch, strict=True)), *torch.tensor(SIZES).T)


def test_values_follow_their_equations():
    record = records()[0]
    shapes, responses, target = (tensor.numpy() for tensor in record)
    expected = [
        np.mean((shapes @ responses - target) ** 2),
        np.mean((np.corrcoef(responses) - np.eye(3)) ** 2),
        np.mean((np.corrcoef(np.abs(np.fft.rfft(responses))) - np.eye(3)) ** 2),
    ]
    assert [loss(name)(alone(record)).item() for name in NAMES] == pytest.approx(expected, rel=1e-12)


@pytest.mark.parametrize("name", NAMES)
def test_a_ragged_batch_is_the_mean_of_its_records(name):
    batch = records()
    together = padded(batch)
    leaves = [record[1].requires_grad_() for record in batch]
    together.responses.requires_grad_()
    found = loss(name)(together)
    expected = sum(loss(name)(alone(record)) for record in batch) / len(batch)
    torch.testing.assert_close(found, expected)
    (gradients,) = torch.autograd.grad(found, together.responses)
    for gradient, own in zip(gradients, torch.autograd.grad(expected, leaves), strict=True):
        padding = (0, gradient.shape[1] - own.shape[1], 0, gradient.shape[0] - own.shape[0])
        torch.testing.assert_close(gradient, torch.nn.functional.pad(own, padding))


def test_only_the_spectral_term_sees_one_mode_split_in_two():
    phase = torch.arange(1000) * (2 * torch.pi / 50)
    split = alone([torch.ones(1, 2), torch.stack([phase.sin(), phase.cos()]), torch.ones(1, 1000)])
    assert loss("modal-orthogonality")(split) < 1e-9
    assert loss("spectral-independence")(split).item() == pytest.approx(0.5, rel=1e-4)


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize(("modes", "length", "lengths"), [(3, 40, None), (3, 40, [0, 1]), (0, 40, None), (3, 0, None)])
def test_silent_and_empty_responses_cost_nothing(name, modes, length, lengths):
    responses = torch.zeros(2, modes, length, requires_grad=True)
    counts = lengths and torch.tensor(lengths)
    value = loss(name)(Prediction(torch.ones(2, 4, modes), responses, torch.zeros(2, 4, length), lengths=counts))
    value.backward()
    assert value == 0
    assert not responses.grad.any()


@pytest.mark.parametrize("name", NAMES)
def test_a_length_beyond_the_batch_is_named(name):
    with pytest.raises(InputError, match=r"lengths\[0\] is 500"):
        loss(name)(replace(alone(records()[0]), lengths=torch.tensor([500])))


def test_options_are_refused():
    with pytest.raises(InputError, match="has no option 'window'; it takes none"):
        installed_plugins().create("loss", "spectral-independence", Setup(options={"window": 3}))


def test_the_prior_on_sections_grows_with_the_changes_and_fades_with_the_members():
    def prior(changes, members):
        extras = {"property_changes": torch.tensor(changes), "population_size": torch.tensor(members)}
        return loss("plain-sections")(Prediction(*torch.zeros(3, 1, 1, 1), extras=extras)).item()

    assert prior([0.0, -4.0], 1) == pytest.approx((0.1 + 4) / 2, rel=1e-3)
    assert prior([2.0, -2.0], 100) == pytest.approx(0.02, rel=1e-2)
