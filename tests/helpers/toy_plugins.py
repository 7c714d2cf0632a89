"""A small trainable decomposer and shape encoder, and two losses, that train in milliseconds."""

import numpy as np
import torch

import modalfw
from modalfw.learning import Prediction
from modalfw.registry import Registry
from modalfw.weights import load_network


def build():
    return torch.nn.Sequential(torch.nn.Conv1d(1, 4, 5, padding=2), torch.nn.Dropout(0.1), torch.nn.Conv1d(4, 1, 1))


class Filter:
    """Learns to pass a channel through unchanged."""

    def __init__(self, setup):
        self.network = load_network(build, setup.name, setup)
        self.loss_weights = {"error": 1.0}

    def examples(self, signals, find_modes, rng):
        starts = rng.integers(len(signals.values) - 64, size=4)
        return [{"x": torch.tensor(signals.values[start : start + 64, 0])} for start in starts]

    def predict(self, examples):
        target = torch.stack([example["x"] for example in examples])[:, None]
        return Prediction(torch.ones(len(examples), 1, 1), self.network(target), target)


class ToyDecomposer(Filter):
    """Reports one mode, whose frequency tells which weights are in use."""

    def __init__(self, setup):
        super().__init__(setup)
        self.loss_weights = {"error": 1.0, "size": 0.01}

    def decompose(self, signals):
        frequency = 2 + self.network[2].weight.abs().sum().item()
        return modalfw.Decomposition((modalfw.Mode(frequency, 0.02, np.ones(signals.values.shape[1])),))


class ToyEncoder(Filter):
    def examples(self, signals, find_modes, rng):
        if signals.geometry is None:
            return []
        gain = find_modes(signals).modes[0].frequency_hz
        return [{"x": gain * example["x"]} for example in super().examples(signals, find_modes, rng)]

    def encode(self, geometry, modes, imputed):
        return imputed


class ToyImputer:
    def impute(self, geometry, values):
        return np.ones((len(values), *geometry.nodes.shape))


@modalfw.hookimpl
def modalfw_imputers():
    return {"toy-imputer": lambda setup: ToyImputer()}


@modalfw.hookimpl
def modalfw_decomposers():
    return {"toy": ToyDecomposer}


@modalfw.hookimpl
def modalfw_shape_encoders():
    return {"toy-encoder": ToyEncoder}


@modalfw.hookimpl
def modalfw_losses():
    return {
        "error": lambda setup: lambda p: (p.shapes @ p.responses - p.target).square().mean(),
        "size": lambda setup: lambda p: p.responses.square().mean(),
    }


def settings():
    """Arguments of `Engine` that select these plugins."""
    from helpers import toy_plugins

    return {
        "imputer": "toy-imputer",
        "decomposer": "toy",
        "estimator": "none",
        "shape_encoder": "toy-encoder",
        "registry": Registry([toy_plugins]),
    }
