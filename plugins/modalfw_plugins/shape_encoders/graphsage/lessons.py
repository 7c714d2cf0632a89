"""Training without labels: hide some sensors, and rebuild their signals from the rest."""

from collections.abc import Sequence

import numpy as np
import torch

from modalfw import Geometry, Mode
from modalfw.learning import Example, Prediction, padded_batch
from modalfw.mechanics import graph_of
from modalfw.simulation import log_uniform, spread_out
from modalfw.stages import Imputer
from modalfw_plugins.shape_encoders.graphsage.bases import nominal_bases
from modalfw_plugins.shape_encoders.graphsage.inputs import Readings, network_inputs
from modalfw_plugins.shape_encoders.graphsage.network import ShapeNetwork, gains_at

_LAYOUTS = 6  # choices of hidden sensors for each record
_MOST_MODES, _MOST_HIDDEN = 8, 32
_FAINT = 0.03  # a mode with less of its mean square at the visible sensors would not have been found from them
_ERROR_FLOOR, _EVENNESS = 5e-5, 0.9


def hidden_sensor_examples(
    geometry: Geometry, found: Sequence[Mode], imputer: Imputer, rng: np.random.Generator
) -> list[Example]:
    readings, dampings = Readings.of(found), np.array([mode.damping_ratio for mode in found])
    count, examples = len(geometry.sensor_nodes), []
    for _ in range(_LAYOUTS if count > 1 else 0):
        wanted = round(log_uniform(rng, 3.5, 20) if rng.random() < 0.9 else rng.uniform(0.6, 3.5))
        shown = min(wanted, count - max(1, count // 6))
        visible = _layout(geometry, shown, rng)
        sparse = geometry.pick(visible)
        # Only along the axes that stay observed is there anything to ask.
        inferable = (np.abs(geometry.sensor_directions[:, ~sparse.observed_axes]) <= 1e-6).all(1)
        hidden = rng.permutation(np.setdiff1d(np.flatnonzero(inferable), visible))[:_MOST_HIDDEN]
        noticed = ((readings.values[:, visible] ** 2).mean(1) > _FAINT) & (rng.random(len(readings.values)) < 0.93)
        noticed[: rng.integers(1, 4) * (rng.random() < 0.08)] = False  # as when a band leaves out the lowest
        modes = np.flatnonzero(noticed)[:_MOST_MODES]
        if len(hidden) and len(modes):
            physics = {
                "frequencies_hz": readings.frequencies_hz[modes],
                "damping_ratios": dampings[modes],
                "positions": geometry.nodes[geometry.sensor_nodes[hidden]],
                "directions": geometry.sensor_directions[hidden],
            }
            example = _example(geometry, sparse, readings, modes, visible, hidden, imputer, rng)
            examples.append(example | {key: torch.tensor(array, dtype=torch.float32) for key, array in physics.items()})
    return examples


def _layout(geometry: Geometry, count: int, rng: np.random.Generator) -> np.ndarray:
    """[count] sensors from all over the structure or, as in one setup of a roving survey, from one region."""
    positions = geometry.nodes[geometry.sensor_nodes]
    region = np.arange(len(positions))
    if rng.random() < 0.1:
        distances = np.linalg.norm(positions - positions[rng.integers(len(positions))], axis=1)
        region = distances.argsort(kind="stable")[: 2 * count]
    return region[spread_out(rng, positions[region], geometry.sensor_directions[region], count)]


def _example(
    geometry: Geometry,
    sparse: Geometry,
    readings: Readings,
    modes: np.ndarray,
    visible: np.ndarray,
    hidden: np.ndarray,
    imputer: Imputer,
    rng: np.random.Generator,
) -> Example:
    values, variances = _roughened(readings.values[modes][:, visible], readings.variances[modes][:, visible], rng)
    seen = Readings.scaled(values, variances, readings.frequencies_hz[modes])
    bases = nominal_bases(sparse)
    joints = graph_of(sparse).joint_of[geometry.sensor_nodes[hidden]]
    arrays = network_inputs(sparse, bases, seen, imputer.impute(sparse, seen.values)) | {
        "hidden_joints": joints,
        "at_hidden": bases.read(joints, geometry.sensor_directions[hidden]).astype(np.float32),
        "hidden_values": readings.values[modes][:, hidden].astype(np.float32),
        "amplitudes": np.sqrt((values**2).mean(1), dtype=np.float32),
    }
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _roughened(values: np.ndarray, variances: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The visible shapes, at times with more noise, one poor sensor, loose calibration or no stated uncertainty."""
    if rng.random() < 0.4:
        noise = log_uniform(rng, 0.003, 0.05) * np.exp(0.4 * rng.standard_normal((len(values), 1)))
        values, variances = values + noise * rng.standard_normal(values.shape), variances + noise**2
    if rng.random() < 0.15:
        noise = log_uniform(rng, 0.02, 0.4) * (np.arange(values.shape[1]) == rng.integers(values.shape[1]))
        values, variances = values + noise * rng.standard_normal(values.shape), variances + noise**2
    if rng.random() < 0.1:
        values = values * np.exp(log_uniform(rng, 0.01, 0.15) * rng.standard_normal(values.shape[1]))
    elif rng.random() < 0.04:  # some channels have another gain altogether
        values = values * np.where(rng.random(values.shape[1]) < 0.4, log_uniform(rng, 0.4, 2.5), 1.0)
    return values, variances * (rng.random() < 0.8)


def predict_hidden(network: ShapeNetwork, examples: Sequence[Example]) -> Prediction:
    """The hidden sensors' signals, and the network's shapes at those sensors.

    The signals are the sum of the identified modes. Their responses are uncorrelated, so in a basis of those responses
    the signals shrink from T samples to one a mode, and the responses to a diagonal. Its entries set how much each mode
    counts: nearly the inverse of its present error, so that neither a strong mode nor a hopeless one drowns the rest.
    """
    device = next(network.parameters()).device
    batch = padded_batch(examples, device)
    coefficients, gains = network(batch)
    by_model = torch.einsum("bmhr,bhrs->bmhs", coefficients, batch["at_hidden"])
    shapes = (by_model * gains_at(gains, batch["hidden_joints"])).sum(2) * batch["amplitudes"].unsqueeze(2)
    modes, hidden = torch.tensor([example["hidden_values"].shape for example in examples], device=device).T.contiguous()
    errors = (shapes.detach() - batch["hidden_values"]).square().sum(2) / hidden.unsqueeze(1)
    weights = (errors + _ERROR_FLOOR) ** (-_EVENNESS / 2)
    target = batch["hidden_values"] * weights.unsqueeze(2)
    return Prediction(
        shapes.mT,
        torch.diag_embed(weights),
        target.mT,
        node_counts=hidden,
        mode_counts=modes,
        lengths=modes,
        frequencies_hz=batch["frequencies_hz"],
        damping_ratios=batch["damping_ratios"],
        positions=batch["positions"],
        directions=batch["directions"],
    )
