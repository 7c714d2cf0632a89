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
from modalfw.mechanics import coarsened
from modalfw.weights import load_network
from modalfw_plugins.shape_encoders.graphsage.certainty import least_macs, signs_of_trouble
from modalfw_plugins.shape_encoders.graphsage.examples import hidden_sensor_examples
from modalfw_plugins.shape_encoders.graphsage.inputs import Readings, SensedDrawing
from modalfw_plugins.shape_encoders.graphsage.many_sensors import MOST_SENSORS, from_some_sensors
from modalfw_plugins.shape_encoders.graphsage.network import ShapeNetwork
from modalfw_plugins.shape_encoders.graphsage.posterior import Posterior
from modalfw_plugins.shape_encoders.graphsage.prediction import predict_hidden
from modalfw_plugins.shape_encoders.graphsage.prior import likeliest_posterior

SHIPPED = Path(__file__).with_name("graphsage.safetensors")
_MOST_NODES, _COARSE_JOINTS = 2500, 1500  # chosen: a larger drawing is coarsened, and to this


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
        return self.infer(geometry, modes, imputed)[0]

    def infer(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shapes [M,N,3], and the MAC [M] with the true ones that they reach in nine cases of ten."""
        if not modes:
            return imputed, np.zeros(0)
        if len(geometry.sensor_nodes) > MOST_SENSORS:
            return from_some_sensors(self.infer, self.imputer, geometry, modes, imputed)
        coarse = coarsened(geometry, _COARSE_JOINTS) if len(geometry.nodes) > _MOST_NODES else None
        if coarse:
            geometry, imputed = coarse.geometry, imputed[:, coarse.nodes]
        shapes, signs, rule = self.shapes_and_signs(geometry, modes, imputed)
        return coarse.lifted(shapes) if coarse else shapes, least_macs(signs, rule)

    def shapes_and_signs(
        self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, str]:
        """The shapes, their `signs_of_trouble`, and the rule that gave them."""
        drawing, readings = SensedDrawing.of(geometry), Readings.of(modes)
        rule = self.rule if len(geometry.sensor_nodes) > 1 else "prior"  # one reading is no shape for the network
        if rule == "prior":
            posterior = likeliest_posterior(drawing, readings)
        else:
            inputs = drawing.network_inputs(readings, imputed)
            with torch.inference_mode():
                batch = {name: torch.from_numpy(array[None]).to(self.device) for name, array in inputs.items()}
                posterior = Posterior(*(output.cpu().numpy()[0] for output in self.network(batch)))
        shapes = drawing.bases.combined(posterior.coefficients, posterior.gains) * geometry.observed_axes
        return shapes[:, drawing.graph.joint_of], signs_of_trouble(drawing, modes, readings, posterior, shapes), rule

    def examples(
        self, signals: Signals, find_modes: Callable[[Signals], Decomposition], rng: np.random.Generator
    ) -> list[Example]:
        if signals.geometry is None or len(signals.geometry.sensor_nodes) < 2:
            return []
        modes = sorted(find_modes(signals).modes, key=lambda mode: mode.frequency_hz)
        return hidden_sensor_examples(signals.geometry, modes, self.imputer, rng) if modes else []

    def predict(self, examples: Sequence[Example]) -> Prediction:
        return predict_hidden(self.network, examples)
