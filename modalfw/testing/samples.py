"""The known structure that the checks use: a simply supported beam with three modes and four sensors."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode, mac
from modalfw.data.record import Record
from modalfw.data.signals import Signals
from modalfw.pipeline.engine import Engine
from modalfw.simulation.response import modal_acceleration
from modalfw.testing.contract import require

FS, DAMPING = 50.0, 0.02
FREQUENCIES = 1.5 * np.arange(1, 4) ** 2
_ALONG = np.linspace(0, 1, 21)
SHAPES = np.sin(np.pi * np.outer(np.arange(1, 4), _ALONG))[..., None] * [0, 0, 1]  # [3, N, 3]
_SENSOR_NODES = np.array([3, 8, 12, 17])


def beam_record(samples: int = 20_000, sensors: Sequence[int] = (0, 1, 2, 3), motion: float = 1.0) -> Record:
    """The beam under white noise, with sensor noise; `motion=0` leaves only the latter."""
    rng = np.random.default_rng(0)
    responses = np.array([modal_acceleration(rng.standard_normal(samples), f / FS, DAMPING) for f in FREQUENCIES])
    responses /= responses.std(1, keepdims=True)
    values = motion * responses.T @ SHAPES[:, _SENSOR_NODES, 2] + 0.05 * rng.standard_normal((samples, 4))
    return Record(values, FS, **_drawing()).pick(sensors)


def beam_signals(samples: int = 20_000, sensors: Sequence[int] = (0, 1, 2, 3), motion: float = 1.0) -> Signals:
    return signals_of(beam_record(samples, sensors, motion))


def signals_of(record: Record) -> Signals:
    """After the default cleaner."""
    return Engine(lazy=True).clean(record).signals


def beam_geometry(**changes: Any) -> Geometry:
    return Geometry.checked("abcd", **_drawing() | changes)


def beam_modes(geometry: Geometry | None) -> tuple[Mode, ...]:
    """The true modes at this geometry's sensors."""
    assert geometry
    shapes = geometry.at_sensors(SHAPES)
    return tuple(Mode(float(frequency), DAMPING, shape) for frequency, shape in zip(FREQUENCIES, shapes, strict=True))


def require_modes(found: Sequence[Mode], expected: Sequence[Mode], tolerance: float, damping_factor: float) -> None:
    """The same modes in any order: frequencies within a relative `tolerance`, and damping within a factor."""
    found, expected = (sorted(modes, key=lambda mode: mode.frequency_hz) for modes in (found, expected))
    require(len(found) == len(expected), f"it gave {found}, not {expected}")
    for mode, wanted in zip(found, expected, strict=True):
        near = abs(mode.frequency_hz / wanted.frequency_hz - 1) <= tolerance
        damped = 1 / damping_factor <= mode.damping_ratio / wanted.damping_ratio <= damping_factor
        require(near and damped, f"it gave {mode}, not {wanted}")
        require(mac(mode.sensor_shape, wanted.sensor_shape) > 0.95, f"the shape of {mode} is not {wanted.sensor_shape}")


def _drawing() -> dict[str, Any]:
    fixed = np.zeros((len(_ALONG), 3), bool)
    fixed[[0, -1]] = True
    return {
        "nodes": np.outer(30 * _ALONG, [1, 0, 0]),
        "edges": np.column_stack([np.arange(len(_ALONG) - 1), np.arange(1, len(_ALONG))]),
        "fixed": fixed,
        "sensor_nodes": _SENSOR_NODES,
        "sensor_directions": [[0, 0, 1]] * len(_SENSOR_NODES),
    }
