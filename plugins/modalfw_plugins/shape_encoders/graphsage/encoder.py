"""The `graphsage` shape encoder."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import Literal

import numpy as np
import torch

from modalfw import Decomposition, Geometry, Mode, Setup, Signals, option
from modalfw.learning import Example, Prediction
from modalfw.mechanics import graph_of
from modalfw.weights import load_network
from modalfw_plugins.shape_encoders.graphsage.bases import nominal_bases
from modalfw_plugins.shape_encoders.graphsage.examples import hidden_sensor_examples
from modalfw_plugins.shape_encoders.graphsage.inputs import Readings, network_inputs
from modalfw_plugins.shape_encoders.graphsage.network import ShapeNetwork
from modalfw_plugins.shape_encoders.graphsage.prediction import predict_hidden
from modalfw_plugins.shape_encoders.graphsage.prior import likeliest_coefficients

SHIPPED = Path(__file__).with_name("graphsage.safetensors")


@dataclass(frozen=True)
class Options:
    rule: Literal["network", "prior"] = option("network", "prior puts a fixed rule in the network's place.")


class GraphSageEncoder:
    """Each mode as a sum of the modes of nominal elastic models, under a prior that a network writes.

    Axes that no sensor observes are zero.
    """

    loss_weights: Mapping[str, float] = MappingProxyType({"reconstruction": 1.0})

    def __init__(self, setup: Setup) -> None:
        self.rule = setup.parse(Options).rule
        self.network = load_network(ShapeNetwork, setup.name, setup, SHIPPED)
        self.device = setup.device
        self.imputer = setup.imputer or setup.start("imputer", "feature-propagation")

    def encode(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> np.ndarray:
        if not modes:
            return imputed
        graph, bases, readings = graph_of(geometry), nominal_bases(geometry), Readings.of(modes)
        if self.rule == "prior" or len(geometry.sensor_nodes) == 1:  # one reading gives the network no shape to judge
            at_sensors = bases.read(graph.sensor_joints, graph.sensor_directions)
            coefficients = likeliest_coefficients(at_sensors, bases.log_stiffness, bases.present, readings)
            gains = np.ones((*coefficients.shape[:2], len(graph.positions)))
        else:
            inputs = network_inputs(geometry, bases, readings, imputed)
            with torch.inference_mode():
                batch = {name: torch.from_numpy(array[None]).to(self.device) for name, array in inputs.items()}
                coefficients, gains = (output[0].cpu().numpy() for output in self.network(batch))
        return bases.combined(coefficients, gains)[:, graph.joint_of] * geometry.observed_axes

    def examples(
        self, signals: Signals, find_modes: Callable[[Signals], Decomposition], rng: np.random.Generator
    ) -> list[Example]:
        if signals.geometry is None or len(signals.geometry.sensor_nodes) < 2:
            return []
        modes = sorted(find_modes(signals).modes, key=lambda mode: mode.frequency_hz)
        return hidden_sensor_examples(signals.geometry, modes, self.imputer, rng) if modes else []

    def predict(self, examples: Sequence[Example]) -> Prediction:
        return predict_hidden(self.network, examples)
