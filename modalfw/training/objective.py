"""The weighted sum of loss plugins that trains one stage."""

from collections.abc import Mapping, Sequence

import torch
from torch import Tensor

from modalfw.engine import Engine
from modalfw.errors import InputError
from modalfw.learning import Example
from modalfw.registry import blamed
from modalfw.training.examples import trainable
from modalfw.training.history import TOTAL


class Objective:
    def __init__(self, engine: Engine, stage: str, overrides: Mapping[str, float]) -> None:
        self.plugin = trainable(engine, stage)
        self._label = stage, engine.names[stage]
        weights = {**self.plugin.loss_weights, **overrides}
        for name in weights:
            engine.registry.find("loss", name)
        self.weights = {name: float(weight) for name, weight in weights.items() if weight}
        if not self.weights:
            raise InputError(f"Every loss of the {stage} {engine.names[stage]!r} has a weight of 0.")
        self._losses = {name: engine.registry.create("loss", name, engine.setup) for name in self.weights}

    def __call__(self, batch: Sequence[Example]) -> dict[str, Tensor]:
        """Each term by name, and their weighted sum."""
        with blamed(*self._label):
            prediction = self.plugin.predict(batch)
        terms = {}
        for name, loss in self._losses.items():
            with blamed("loss", name):
                terms[name] = loss(prediction).reshape(())
        return terms | {TOTAL: torch.stack([weight * terms[name] for name, weight in self.weights.items()]).sum()}
