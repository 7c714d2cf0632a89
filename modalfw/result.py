"""The modes of one record, and their JSON form."""

import json
import os
from collections.abc import Mapping
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.cleaning import clean
from modalfw.errors import InputError
from modalfw.files import atomic_write
from modalfw.mode import Mode, Rejected, aligned
from modalfw.record import Record
from modalfw.responses import modal_responses

FORMAT = 1
_FIGURES = ("frequency_hz", "damping_ratio", "frequency_std_hz", "damping_std", "signal_to_noise_db", "confidence")


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Modes in rising frequency, with what was set aside and what produced them."""

    modes: tuple[Mode, ...]
    rejected: tuple[Rejected, ...]
    harmonics_hz: tuple[float, ...]
    warnings: tuple[str, ...]
    unobserved_directions: tuple[str, ...] | None  # of x, y and z; None without a geometry
    source: Mapping[str, Any]  # the record's name, channels, rate, length, units, start time and temperature
    produced_by: Mapping[str, Any]  # versions, plugins and settings
    record: Record | None = field(default=None)  # not stored

    def responses(self, record: Record | None = None) -> np.ndarray:
        """[modes, samples] each mode's acceleration where its `sensor_shape` is 1, in the record's unit.

        A loaded result needs its `record` again.
        """
        record = record or self.record
        if record is None:
            raise InputError("A stored result holds no signals; pass its record to responses().")
        if list(record.channel_names) != self.source["channel_names"]:
            raise InputError(f"The record {record.name!r} has other channels than this result.")
        cleaned = clean(record)
        return cleaned.scale * modal_responses(cleaned.signals, self.modes, cleaned.kept)

    def to_dict(self) -> dict[str, Any]:
        """The stored form, in plain types that make strict JSON."""
        return {
            "format": FORMAT,
            "source": dict(self.source),
            "produced_by": dict(self.produced_by),
            "warnings": list(self.warnings),
            "harmonics_hz": list(self.harmonics_hz),
            "unobserved_directions": None if self.unobserved_directions is None else list(self.unobserved_directions),
            "rejected": [asdict(candidate) for candidate in self.rejected],
            "modes": [_mode_to_dict(mode) for mode in self.modes],
        }

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write JSON, whole or not at all."""
        text = json.dumps(self.to_dict(), allow_nan=False)
        with atomic_write(path) as file:
            file.write(text.encode() + b"\n")

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Result":
        """Read what `save` wrote."""
        try:
            stored = json.loads(Path(path).read_bytes())
            if stored["format"] != FORMAT:
                raise ValueError(f"it has format {stored['format']}, and this modalfw reads {FORMAT}")
            unobserved = stored["unobserved_directions"]
            return cls(
                modes=tuple(map(_mode_from_dict, stored["modes"])),
                rejected=tuple(Rejected(**candidate) for candidate in stored["rejected"]),
                harmonics_hz=tuple(stored["harmonics_hz"]),
                warnings=tuple(stored["warnings"]),
                unobserved_directions=None if unobserved is None else tuple(unobserved),
                source=stored["source"],
                produced_by=stored["produced_by"],
            )
        except KeyError as error:
            raise InputError(f"{path} is not a result: it lacks {error}.") from error
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read the result {path}: {error}") from error

    def __repr__(self) -> str:
        found = ", ".join(f"{mode.frequency_hz:.4g}" for mode in self.modes)
        return f"<Result {self.source['name']!r}: {f'modes at {found} Hz' if found else 'no modes'}>"


def _plain(values: Any) -> Any:
    """Numbers or nested lists of them, with None for what is absent or not finite."""
    if values is None:
        return None
    array = np.asarray(values, float)
    finite = np.isfinite(array)
    return array.tolist() if finite.all() else np.where(finite, array.astype(object), np.array(None)).tolist()


def _mode_to_dict(mode: Mode) -> dict[str, Any]:
    turned = aligned(mode.complex_shape)
    stored = {name: _plain(getattr(mode, name)) for name in (*_FIGURES, "phase_collinearity")} | {
        "sensor_shape": _plain(turned.real),
        "sensor_shape_imaginary": _plain(turned.imag),
        "sensor_shape_std": _plain(mode.sensor_shape_std),
    }
    return stored if mode.shape is None else stored | {"shape": _plain(mode.shape)}


def _mode_from_dict(stored: Mapping[str, Any]) -> Mode:
    arrays = {key: np.array(stored[key], float) for key in ("sensor_shape_std", "shape") if stored.get(key) is not None}
    real, imaginary = (np.array(stored[key], float) for key in ("sensor_shape", "sensor_shape_imaginary"))
    figures = {name: stored[name] for name in _FIGURES}
    return Mode(complex_shape=real + 1j * imaginary, **figures, **arrays)
