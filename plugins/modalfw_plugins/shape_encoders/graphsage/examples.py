"""Training examples without labels: modes are identified on all sensors, and then some sensors are hidden.

The layouts and the faults below stand for those of real surveys. Every constant is chosen. A pair of sizes is a range,
drawn evenly on a logarithmic scale unless it says otherwise.
"""

from collections.abc import Sequence

import numpy as np
import torch

from modalfw import Geometry, Mode
from modalfw.learning import Example
from modalfw.simulation import log_uniform, spread_out
from modalfw.stages import Imputer
from modalfw_plugins.shape_encoders.graphsage.inputs import Readings, SensedDrawing

_LAYOUTS = 6  # choices of hidden sensors for each record
_MOST_MODES, _MOST_HIDDEN = 8, 32
_USUAL_SENSORS, _USUAL_CHANCE, _FEW_SENSORS = (3.5, 20), 0.9, (0.6, 3.5)  # left visible; the few are drawn evenly
_HIDDEN_ONE_IN = 6  # at least
_BUNCHED_CHANCE, _REGION_SIZE = 0.1, 2  # a region holds this many times the sensors wanted
_ALONG_AXIS = 1e-6  # a direction with a smaller cosine does not measure an axis
_FAINT = 0.03  # a mode with less of its mean square at the visible sensors would not have been found from them
_FOUND_CHANCE = 0.93  # for any other mode
_BAND_CHANCE, _MOST_BELOW_BAND = 0.08, 3  # a band leaves out the lowest modes

# Sizes are relative to a shape's root mean square.
_NOISE_CHANCE, _NOISE, _NOISE_LOG_STD = 0.4, (0.003, 0.05), 0.4  # on all sensors; the last is between modes
_POOR_SENSOR_CHANCE, _POOR_SENSOR_NOISE = 0.15, (0.02, 0.4)
_CALIBRATION_CHANCE, _CALIBRATION_LOG_STD = 0.1, (0.01, 0.15)
_WRONG_GAIN_CHANCE, _WRONG_GAIN_SHARE, _WRONG_GAIN = 0.04, 0.4, (0.4, 2.5)  # on that share of the sensors
_STATED_CHANCE = 0.8  # that the variances are known


def hidden_sensor_examples(
    geometry: Geometry, found: Sequence[Mode], imputer: Imputer, rng: np.random.Generator
) -> list[Example]:
    readings, dampings = Readings.of(found), np.array([mode.damping_ratio for mode in found])
    count, examples = len(geometry.sensor_nodes), []
    for _ in range(_LAYOUTS if count > 1 else 0):
        usual = rng.random() < _USUAL_CHANCE
        wanted = round(log_uniform(rng, *_USUAL_SENSORS) if usual else rng.uniform(*_FEW_SENSORS))
        shown = min(wanted, count - max(1, count // _HIDDEN_ONE_IN))
        visible = _layout(geometry, shown, rng)
        sparse = geometry.pick(visible)
        # Only along the axes that stay observed is there anything to ask.
        inferable = (np.abs(geometry.sensor_directions[:, ~sparse.observed_axes]) <= _ALONG_AXIS).all(1)
        hidden = rng.permutation(np.setdiff1d(np.flatnonzero(inferable), visible))[:_MOST_HIDDEN]
        noticed = ((readings.values[:, visible] ** 2).mean(1) > _FAINT) & (rng.random(len(found)) < _FOUND_CHANCE)
        noticed[: rng.integers(1, _MOST_BELOW_BAND + 1) * (rng.random() < _BAND_CHANCE)] = False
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
    if rng.random() < _BUNCHED_CHANCE:
        distances = np.linalg.norm(positions - positions[rng.integers(len(positions))], axis=1)
        region = distances.argsort(kind="stable")[: _REGION_SIZE * count]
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
    values, variances = _augmented(readings.values[modes][:, visible], readings.variances[modes][:, visible], rng)
    seen = Readings.scaled(values, variances, readings.frequencies_hz[modes])
    drawing = SensedDrawing.of(sparse)
    joints = drawing.graph.joint_of[geometry.sensor_nodes[hidden]]
    arrays = drawing.network_inputs(seen, imputer.impute(sparse, seen.values)) | {
        "hidden_joints": joints,
        "at_hidden": drawing.bases.read(joints, geometry.sensor_directions[hidden]).astype(np.float32),
        "hidden_values": readings.values[modes][:, hidden].astype(np.float32),
        "amplitudes": np.sqrt((values**2).mean(1), dtype=np.float32),
    }
    return {name: torch.tensor(array) for name, array in arrays.items()}


def _augmented(values: np.ndarray, variances: np.ndarray, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The visible shapes, at times with more noise, one poor sensor, loose calibration or no stated uncertainty."""
    if rng.random() < _NOISE_CHANCE:
        noise = log_uniform(rng, *_NOISE) * np.exp(_NOISE_LOG_STD * rng.standard_normal((len(values), 1)))
        values, variances = values + noise * rng.standard_normal(values.shape), variances + noise**2
    if rng.random() < _POOR_SENSOR_CHANCE:
        noise = log_uniform(rng, *_POOR_SENSOR_NOISE) * (np.arange(values.shape[1]) == rng.integers(values.shape[1]))
        values, variances = values + noise * rng.standard_normal(values.shape), variances + noise**2
    if rng.random() < _CALIBRATION_CHANCE:
        values = values * np.exp(log_uniform(rng, *_CALIBRATION_LOG_STD) * rng.standard_normal(values.shape[1]))
    elif rng.random() < _WRONG_GAIN_CHANCE:
        wrong = rng.random(values.shape[1]) < _WRONG_GAIN_SHARE
        values = values * np.where(wrong, log_uniform(rng, *_WRONG_GAIN), 1.0)
    return values, variances * (rng.random() < _STATED_CHANCE)
