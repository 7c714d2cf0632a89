"""The ground truth, one record at a time in float64, and batches to compare it on."""

from dataclasses import dataclass

import torch
from hypothesis import HealthCheck, settings

from modalfw import ops

# Errors relative to the norm. Sums are float32 at least, so a half-precision gradient is wrong by its own rounding.
TOLERANCE = {torch.float64: 1e-11, torch.float32: 2e-5, torch.float16: 1e-3, torch.bfloat16: 8e-3}
LOSS_SCALE = 1024.0
seeded = settings(
    max_examples=40,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=[HealthCheck.function_scoped_fixture],
)


def true_reconstruction(shapes, responses, target, node_counts=None, mode_counts=None, lengths=None):
    total = shapes[:0].sum() + responses[:0].sum()
    for record in range(len(target)):
        nodes, modes, time = (used(counts, record) for counts in (node_counts, mode_counts, lengths))
        residual = shapes[record, nodes, modes] @ responses[record, modes, time] - target[record, nodes, time]
        if residual.numel():
            total = total + residual.square().mean() / len(target)
    return total


def true_orthogonality(responses, mode_counts=None, lengths=None):
    total = responses[:0].sum()
    for record in range(len(responses)):
        rows = responses[record, used(mode_counts, record), used(lengths, record)]
        varying = rows[(rows != rows[:, :1]).any(1)]
        if len(varying) > 1:
            errors = torch.corrcoef(varying) - torch.eye(len(varying))
            total = total + errors.square().sum() / len(rows) ** 2 / len(responses)
    return total


def used(counts, record):
    return slice(None if counts is None else int(counts[record]))


@dataclass
class Case:
    """A call of one loss. Its first two tensors at most are learned."""

    name: str
    tensors: list
    counts: dict

    def __call__(self, *tensors):
        return getattr(ops, f"{self.name}_loss")(*tensors, *self.tensors[len(tensors) :], **self.counts)

    def leaves(self):
        return [tensor.detach().requires_grad_() for tensor in self.tensors[:2]]

    def run(self, function=None):
        """The loss, then the scaled gradients."""
        leaves = self.leaves()
        loss = (function or self)(*leaves)
        return loss.detach(), *torch.autograd.grad(LOSS_SCALE * loss, leaves)

    def truth(self):
        exact = Case(self.name, [tensor.cpu().double() for tensor in self.tensors], self.counts)
        reference = true_reconstruction if self.name == "reconstruction" else true_orthogonality
        return exact.run(lambda *leaves: reference(*leaves, *exact.tensors[2:], **self.counts))

    def check(self, function=None, floor=0.0):
        """`floor` is the least norm that an error is measured against, for results that can cancel to nothing."""
        for found, expected in zip(self.run(function), self.truth(), strict=True):
            assert found.shape == expected.shape
            error = (found.cpu().double() - expected).norm()
            assert error <= TOLERANCE[found.dtype] * max(expected.norm(), floor)


def make_case(name, size, device, dtype=torch.float32, ragged=False, seed=0):
    """Correlated responses with offsets. A ragged batch has NaN in its padding."""
    records, nodes, modes, length = size
    random = torch.Generator().manual_seed(seed)

    def normal(*shape):
        return torch.randn(shape, generator=random, dtype=torch.float64)

    shapes, target = normal(records, nodes, modes), normal(records, nodes, length)
    responses = normal(records, modes, length) + normal(records, modes, 1) * (1 + normal(records, 1, length))
    counts = {}
    if ragged:
        sizes = {"node_counts": nodes, "mode_counts": modes, "lengths": length}
        counts = {key: torch.randint(most + 1, (records,), generator=random) for key, most in sizes.items()}
        for record, (n, p, t) in enumerate(zip(*counts.values(), strict=True)):
            shapes[record, n:] = shapes[record, :, p:] = target[record, n:] = target[record, :, t:] = torch.nan
            responses[record, p:] = responses[record, :, t:] = torch.nan
    tensors = [shapes, responses, target]
    if name == "orthogonality":
        tensors = [responses]
        counts.pop("node_counts", None)
    return Case(name, [t.to(device, dtype) for t in tensors], {key: c.to(device) for key, c in counts.items()})
