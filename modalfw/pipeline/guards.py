"""Cheap checks on what a plugin returns, so that its fault is named instead of stored."""

import math
from dataclasses import replace

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Rejected
from modalfw.data.record import Record
from modalfw.data.signals import Signals
from modalfw.stages import Cleaned, Decomposition


def checked_cleaned(cleaned: Cleaned, record: Record) -> Cleaned:
    if not isinstance(cleaned, Cleaned):
        raise TypeError(f"it returned a {type(cleaned).__name__}, not a Cleaned")
    signals, kept = cleaned.signals, np.asarray(cleaned.kept)
    length, channels = record.acceleration.shape
    if kept.dtype != bool or kept.shape != (channels,) or not kept.any():
        raise ValueError(f"`kept` is not {channels} booleans, some of them true")
    if (signals.values.shape, signals.missing.shape, signals.fs) != ((length, kept.sum()), (length,), record.fs):
        raise ValueError(f"its signals are not {length} samples of the {kept.sum()} kept channels at {record.fs:g} Hz")
    if signals.values.dtype != np.float32 or not np.isfinite(signals.values.sum()):
        raise ValueError("its signals are not finite float32 values")
    if record.geometry and not signals.geometry:
        signals = replace(signals, geometry=record.geometry.pick(np.flatnonzero(kept)))
    return replace(
        cleaned, signals=signals, kept=kept, harmonics_hz=tuple(cleaned.harmonics_hz), warnings=tuple(cleaned.warnings)
    )


def checked_decomposition(found: Decomposition, signals: Signals) -> Decomposition:
    if not isinstance(found, Decomposition):
        raise TypeError(f"it returned a {type(found).__name__}, not a Decomposition")
    length, channels = signals.values.shape
    for mode in found.modes:
        if not (0 < mode.frequency_hz < np.inf and np.isfinite(mode.damping_ratio)):
            raise ValueError(f"a mode has frequency {mode.frequency_hz} and damping {mode.damping_ratio}")
        shape = mode.complex_shape
        if not isinstance(shape, np.ndarray) or shape.shape != (channels,) or not 0 < np.abs(shape).max() < np.inf:
            raise ValueError(f"the shape of {mode} is not an array of {channels} finite values, some of them nonzero")
        if mode.response is not None and np.shape(mode.response) != (length,):
            raise ValueError(f"the response of {mode} does not have {length} samples")
    return replace(
        found,
        modes=tuple(found.modes),
        rejected=tuple(_storable(candidate, channels) for candidate in found.rejected),
        harmonics_hz=tuple(found.harmonics_hz),
        warnings=tuple(found.warnings),
    )


def checked_fields(fields: np.ndarray, count: int, geometry: Geometry) -> np.ndarray:
    fields, expected = np.asarray(fields, float), (count, *geometry.nodes.shape)
    if fields.shape != expected:
        raise ValueError(f"it returned an array of shape {list(fields.shape)}, not {list(expected)}")
    if not np.isfinite(fields).all():
        raise ValueError("it returned values that are not finite")
    return fields


def _storable(candidate: Rejected, channels: int) -> Rejected:
    if not math.isfinite(candidate.frequency_hz):
        raise ValueError(f"a rejected candidate has frequency {candidate.frequency_hz}")
    damping, shape = candidate.damping_ratio, candidate.complex_shape
    if shape is not None and not (isinstance(shape, np.ndarray) and shape.shape == (channels,)):
        raise ValueError(f"the shape of the candidate at {candidate.frequency_hz} Hz is not {channels} values")
    return Rejected(
        float(candidate.frequency_hz),
        str(candidate.reason),
        float(damping) if damping is not None and math.isfinite(damping) else None,
        shape if shape is not None and 0 < np.abs(shape).max() < math.inf else None,
    )
