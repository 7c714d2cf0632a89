"""The parts of a result as plain JSON types, and back. `result.schema.json` describes the form."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import fields
from importlib.resources import files
from typing import Any

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode, Rejected, Variation, aligned

FIGURES = ("frequency_hz", "damping_ratio", "frequency_std_hz", "damping_std", "signal_to_noise_db", "confidence")
RANGES = ("frequency_low_hz", "frequency_high_hz", "damping_low", "damping_high")  # of a variation, in tables
_SHAPE = ("sensor_shape", "sensor_shape_imaginary")
_MODE_KEYS = {*(one.name for one in fields(Mode)), *_SHAPE, "phase_collinearity"} - {
    "complex_shape",
    "response",
    "extra",
}
_OPTIONAL = {"population_mode": int, "least_mac": float}
_CURVES = ("at", "frequency_hz", "damping_ratio")
_CANDIDATE_DECIMALS = 5  # a candidate's shape only starts an estimate, and short numbers are quick to write


def result_schema() -> dict[str, Any]:
    """The JSON Schema of a stored result."""
    return json.loads(files("modalfw").joinpath("result.schema.json").read_bytes())


def mode_to_dict(mode: Mode) -> dict[str, Any]:
    turned = aligned(mode.complex_shape)
    stored = {name: _plain(getattr(mode, name)) for name in (*FIGURES, "phase_collinearity")} | {
        "sensor_shape": _plain(turned.real),
        "sensor_shape_imaginary": _plain(turned.imag),
        "sensor_shape_std": _plain(mode.sensor_shape_std),
        "accepted": mode.accepted,
        "doubts": list(mode.doubts),
        "variation": mode.variation and _variation_to_dict(mode.variation),
        "population_mode": None if mode.population_mode is None else int(mode.population_mode),
        "least_mac": _plain(mode.least_mac),
    }
    return stored | ({} if mode.shape is None else {"shape": _plain(mode.shape)}) | dict(mode.extra)


def mode_from_dict(stored: Mapping[str, Any], channels: int) -> Mode:
    figures: dict[str, Any] = {name: None if stored[name] is None else float(stored[name]) for name in FIGURES}
    figures |= {k: np.array(stored[k], float) for k in ("sensor_shape_std", "shape") if stored.get(k) is not None}
    figures |= {k: kind(stored[k]) for k, kind in _OPTIONAL.items() if stored.get(k) is not None}
    if not (figures["frequency_hz"] or 0) > 0 or figures["damping_ratio"] is None:
        raise ValueError("a mode lacks its frequency or its damping")
    return Mode(
        complex_shape=_complex_shape(stored, channels),
        accepted=bool(stored.get("accepted")),
        doubts=tuple(map(str, stored.get("doubts", ()))),
        variation=_variation_from_dict(stored["variation"]) if stored.get("variation") else None,
        extra={key: value for key, value in stored.items() if key not in _MODE_KEYS},
        **figures,
    )


def rejected_to_dicts(candidates: Sequence[Rejected]) -> list[dict[str, Any]]:
    stored: list[dict[str, Any]] = [
        {"frequency_hz": one.frequency_hz, "reason": one.reason, "damping_ratio": one.damping_ratio}
        | ({"mode": mode_to_dict(one.mode)} if one.mode else {})
        for one in candidates
    ]
    if shapes := {index: one.complex_shape for index, one in enumerate(candidates) if one.complex_shape is not None}:
        turned = aligned(np.array(list(shapes.values()), complex)).round(_CANDIDATE_DECIMALS)
        for index, *parts in zip(shapes, _plain(turned.real), _plain(turned.imag), strict=True):
            stored[index].update(zip(_SHAPE, parts, strict=True))
    return stored


def rejected_from_dict(stored: Mapping[str, Any], channels: int) -> Rejected:
    return Rejected(
        float(stored["frequency_hz"]),
        str(stored["reason"]),
        stored["damping_ratio"],
        _complex_shape(stored, channels) if "sensor_shape" in stored else None,
        mode_from_dict(stored["mode"], channels) if "mode" in stored else None,
    )


def geometry_to_dict(geometry: Geometry) -> dict[str, Any]:
    return {name: np.asarray(value).tolist() for name, value in vars(geometry).items() if value is not None}


def geometry_from_dict(stored: Mapping[str, Any], channel_names: Sequence[str]) -> Geometry:
    return Geometry.checked(channel_names, **{f.name: stored[f.name] for f in fields(Geometry) if f.name in stored})


def _variation_to_dict(variation: Variation) -> dict[str, Any]:
    numbers = ("frequency_range_hz", "damping_range", *_CURVES)
    return {"against": variation.against} | {name: _plain(getattr(variation, name)) for name in numbers}


def _variation_from_dict(stored: Mapping[str, Any]) -> Variation:
    curves = np.array([stored[name] for name in _CURVES], float)
    if stored["against"] not in ("time", "amplitude") or curves.ndim != 2 or curves.shape[1] < 2:
        raise ValueError("a mode's variation is no curve against time or amplitude")
    return Variation(stored["against"], *curves)


def _complex_shape(stored: Mapping[str, Any], channels: int) -> np.ndarray:
    real, imaginary = (np.array(stored[key], float) for key in _SHAPE)
    if not real.shape == imaginary.shape == (channels,) or not np.nan_to_num(real).any():
        raise ValueError(f"the shape at {stored['frequency_hz']:.5g} Hz does not fit its {channels} channels")
    return real + 1j * imaginary


def _plain(values: Any) -> Any:
    """Numbers or nested lists of them, with None for what is absent or not finite."""
    if values is None:
        return None
    if isinstance(values, float):
        return float(values) if math.isfinite(values) else None
    array = np.asarray(values, float)
    finite = np.isfinite(array)
    return array.tolist() if finite.all() else np.where(finite, array.astype(object), np.array(None)).tolist()
