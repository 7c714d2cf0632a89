"""The `paper` decomposer: one network gives P responses, and their shapes on all nodes."""

from collections.abc import Callable, Sequence

import numpy as np
import torch
from scipy import fft
from torch import nn

from modalfw import Decomposition, Geometry, InputError, Mode, ModelError, Setup, Signals
from modalfw.learning import Example, Prediction, padded_batch
from modalfw.weights import load_network, weights_file
from modalfw_plugins.decomposers.paper.batch import Batch, make_example
from modalfw_plugins.decomposers.paper.loss import published_weights
from modalfw_plugins.decomposers.paper.networks import NETWORKS
from modalfw_plugins.decomposers.paper.options import Options
from modalfw_plugins.decomposers.paper.window import Window, strongest_window


class PaperDecomposer:
    """Always gives P modes, whether or not the record has them. No weights are shipped: `modalfw fit` makes them."""

    def __init__(self, setup: Setup) -> None:
        self.options = setup.parse(Options)
        if setup.imputer is None:
            raise InputError("The decomposer 'paper' needs an imputer in its setup; modalfw.Engine gives it one.")
        if self.options.backend == "dgl" and torch.device(setup.device).type != "cpu":
            raise InputError("The back end 'dgl' runs only on the CPU; use paper.backend=torch on other devices.")
        self.imputer = setup.imputer
        self.loss_weights = published_weights(self.options.independence)
        self.network = load_network(self._build, setup.name, setup)
        stored = setup.model is not None and weights_file(setup.model, setup.name).exists()
        self._has_weights = stored or setup.untrained_seed is not None

    def decompose(self, signals: Signals) -> Decomposition:
        if not self._has_weights:
            raise ModelError(
                "The decomposer 'paper' ships no weights; train it with `modalfw fit --preset paper`, and give --model."
            )
        geometry, axis = _geometry(signals)
        window = strongest_window(signals, self.options)
        with torch.no_grad():
            shapes, responses = (part[0].cpu().numpy() for part in self._run([self._example(signals, window)])[1:])
        fields = shapes.T[:, :, None] * np.eye(3)[axis]
        placed = window.on_record(responses, len(signals.values))
        rate_hz = signals.fs * float(window.ratio)
        modes = tuple(
            Mode(*_first_estimate(response, rate_hz), geometry.at_sensors(field), shape=field, response=whole)
            for field, response, whole in zip(fields, responses, placed, strict=True)
        )
        start_s, length_s = window.start / rate_hz, self.options.samples / rate_hz
        unused = f"The paper's network takes {length_s:g} s, so only the strongest, from {start_s:.6g} s, were used."
        return Decomposition(modes, warnings=(unused,) if signals.duration_s > 1.01 * length_s else ())

    def examples(
        self, signals: Signals, find_modes: Callable[[Signals], Decomposition], rng: np.random.Generator
    ) -> list[Example]:
        return [self._example(signals, strongest_window(signals, self.options))]

    def predict(self, examples: Sequence[Example]) -> Prediction:
        """As published, the target is the propagated field, not the measured channels alone."""
        self._has_weights |= self.network.training
        batch, shapes, responses = self._run(examples)
        places = padded_batch(
            [{key: one[key] for key in ("positions", "directions")} for one in examples], shapes.device
        )
        return Prediction(
            shapes,
            responses.contiguous(),
            batch.field,
            node_counts=batch.node_counts,
            fs=shapes.new_full((len(shapes),), self.options.rate_hz),
            positions=places["positions"],
            directions=places["directions"],
        )

    def _run(self, examples: Sequence[Example]) -> tuple[Batch, torch.Tensor, torch.Tensor]:
        batch = Batch.of(examples, next(self.network.parameters()))
        shapes, responses = self.network(batch)
        return batch, shapes, responses

    def _example(self, signals: Signals, window: Window) -> Example:
        geometry, axis = _geometry(signals)
        spread = self.imputer.impute(geometry, np.eye(len(window.values)))[..., axis].T
        positions = torch.tensor(geometry.nodes, dtype=torch.float32)
        places = {"positions": positions, "directions": torch.eye(3)[axis].repeat(len(positions), 1)}
        return make_example(geometry, window.values, spread) | places

    def _build(self) -> nn.Module:
        options = self.options
        if options.backend == "torch":
            return NETWORKS[options.network](options.samples, options.modes)
        from modalfw_plugins.decomposers.paper.reference import Reference

        return Reference(options.network, options.samples, options.modes)


def _geometry(signals: Signals) -> tuple[Geometry, int]:
    """The geometry, and the one axis that its sensors measure."""
    if signals.geometry is None or not len(signals.geometry.edges):
        raise InputError("The paper's network needs the structure's graph; give a geometry with edges.")
    axes = np.flatnonzero(signals.geometry.observed_axes)
    if len(axes) > 1:
        raise InputError(
            "The paper's network takes one signal a node, so all sensors must lie along one of x, y and z; "
            f"these measure {' and '.join('xyz'[axis] for axis in axes)}. Pick the channels of one direction."
        )
    return signals.geometry, int(axes[0])


def _first_estimate(response: np.ndarray, fs: float) -> tuple[float, float]:
    """The periodogram's peak in Hz, and the damping of a resonance with that peak and the same total power."""
    size = 2 * len(response)
    power = np.abs(fft.rfft(response - response.mean(), size)) ** 2
    peak = 1 + int(power[1:].argmax())
    return peak * fs / size, min(float(power.sum() / (np.pi * peak * power[peak] or 1.0)), 1.0)
