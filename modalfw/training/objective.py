"""The weighted sum of loss plugins that trains one stage."""

from collections.abc import Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace

import torch
from torch import Tensor, nn

from modalfw.base.errors import InputError
from modalfw.base.randomness import PrivateDraws
from modalfw.learning import Example, PlacedExample, Prediction
from modalfw.pipeline.engine import Engine
from modalfw.registry import blamed
from modalfw.training.examples import trainable
from modalfw.training.history import TOTAL
from modalfw.training.settings import Settings
from modalfw.training.team import Team


class WeightedLosses:
    """A stage's `own` losses, with the weights and the options of the settings."""

    def __init__(self, engine: Engine, stage: str, own: Mapping[str, float], settings: Settings) -> None:
        weights = {**own, **settings.weights_for(stage)}
        for name in weights:
            engine.registry.find("loss", name)
        self.weights = {name: float(weight) for name, weight in weights.items() if weight}
        if not self.weights and (own or stage != "population"):
            raise InputError(f"Every loss of the {stage} {engine.names[stage]!r} has a weight of 0.")
        self._losses = {
            name: engine.registry.create(
                "loss", name, replace(engine.setup, options=settings.loss_options.get(name, {}))
            )
            for name in self.weights
        }

    def __call__(self, prediction: Prediction) -> dict[str, Tensor]:
        """Each term by name, and their weighted sum."""
        terms = {}
        for name, loss in self._losses.items():
            with blamed("loss", name):
                terms[name] = loss(replace(prediction, loss_weight=self.weights[name])).reshape(())
        return terms | {TOTAL: torch.stack([weight * terms[name] for name, weight in self.weights.items()]).sum()}


class Objective:
    def __init__(self, engine: Engine, stage: str, settings: Settings) -> None:
        self.plugin = trainable(engine, stage)
        self._label = stage, engine.names[stage]
        self._losses = WeightedLosses(engine, stage, self.plugin.loss_weights, settings)
        self.weights = self._losses.weights

    def __call__(self, batch: Sequence[Example]) -> dict[str, Tensor]:
        with blamed(*self._label):
            prediction = self.plugin.predict(batch)
            geometries = tuple(example.geometry if isinstance(example, PlacedExample) else None for example in batch)
            prediction = replace(prediction, geometries=prediction.geometries or geometries)
        return self._losses(prediction)


class SharedObjective:
    """An objective whose batches a team shares. The terms and the gradients are those of the whole batch."""

    def __init__(self, objective: Objective, team: Team, sample: Example) -> None:
        self.network, self._objective, self._team = objective.plugin.network, objective, team
        self._draws_numbers = _draws_numbers(objective, sample)
        self._draws: AbstractContextManager = nullcontext()
        self._forward: nn.Module = _Forward(objective)
        if team.size > 1:
            self._forward = nn.parallel.DistributedDataParallel(self._forward, find_unused_parameters=True)

    def seed(self, seed: int) -> None:
        if self._draws_numbers:  # watching every operation takes time, which other networks are spared
            self._draws = PrivateDraws(seed)

    def __call__(self, batch: Sequence[Example], backward: bool = False) -> dict[str, float]:
        share = self._team.share(batch)
        weight = len(share) / len(batch)
        with torch.set_grad_enabled(backward):
            with self._draws:  # a process with no share still joins in, with a weight of 0
                terms = (self._forward if backward else self._objective)(share or batch[:1])
            if backward:
                (terms[TOTAL] * (weight * self._team.size)).backward()  # DDP takes the mean over processes
        values = weight * torch.stack(list(terms.values())).detach().double()
        return dict(zip(terms, self._team.sum(values).tolist(), strict=True))


class _Forward(nn.Module):
    """DDP follows one module's `forward`, whereas a plugin may call any part of its network."""

    def __init__(self, objective: Objective) -> None:
        super().__init__()
        self.network, self._objective = objective.plugin.network, objective
        # A plugin may leave weights unused in a step. DDP, told so, prints a warning unless it finds one.
        self.unused = nn.Parameter(next(self.network.parameters()).new_zeros(1))

    def forward(self, batch: Sequence[Example]) -> dict[str, Tensor]:
        return self._objective(batch)


@torch.no_grad()
def _draws_numbers(objective: Objective, sample: Example) -> bool:
    """Whether a training step needs random numbers, as dropout does."""
    network = objective.plugin.network
    buffers = [buffer.clone() for buffer in network.buffers()]
    network.train()
    with PrivateDraws(0) as draws:
        objective([sample, sample])
    network.eval()
    for buffer, before in zip(network.buffers(), buffers, strict=True):
        buffer.copy_(before)
    return draws.used
