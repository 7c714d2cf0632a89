"""The `graphsage` shape encoder."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType

import numpy as np
import torch

from modalfw import Decomposition, Geometry, InputError, Mode, Setup, Signals
from modalfw.learning import Example, Prediction
from modalfw.mechanics.graph import graph_of
from modalfw.weights import load_network
from modalfw_plugins.imputers.feature_propagation import FeaturePropagation
from modalfw_plugins.shape_encoders.graphsage.bases import nominal_bases
from modalfw_plugins.shape_encoders.graphsage.inputs import Readings, network_inputs
from modalfw_plugins.shape_encoders.graphsage.lessons import hidden_sensor_examples, predict_hidden
from modalfw_plugins.shape_encoders.graphsage.network import ShapeNetwork
from modalfw_plugins.shape_encoders.graphsage.prior import likeliest_coefficients

NAME = "graphsage"
RULES = ("network", "prior")


class GraphSageEncoder:
    """Each mode as a sum of the modes of nominal elastic models, under a prior that a network writes.

    The option `rule="prior"` puts a fixed rule in the network's place. Axes that no sensor observes are zero.
    """

    loss_weights: Mapping[str, float] = MappingProxyType({"reconstruction": 1.0})

    def __init__(self, setup: Setup) -> None:
        for key in setup.options.keys() - {"rule", "untrained_seed"}:
            raise InputError(f"{NAME} has no option {key!r}; its options are rule and untrained_seed.")
        self.rule = setup.options.get("rule", "network")
        if self.rule not in RULES:
            raise InputError(f"The rule of {NAME} is {' or '.join(RULES)}, not {self.rule!r}.")
        self.network = load_network(ShapeNetwork, NAME, setup, Path(__file__).parent)
        self.device = setup.device
        self.imputer = setup.imputer or FeaturePropagation(Setup())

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
        return hidden_sensor_examples(signals.geometry, Readings.of(modes), self.imputer, rng) if modes else []

    def predict(self, examples: Sequence[Example]) -> Prediction:
        return predict_hidden(self.network, examples)
