"""The pipeline: clean, decompose, estimate, impute, encode."""

import hashlib
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import replace
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from modalfw import __version__
from modalfw.cleaning import Cleaned, clean
from modalfw.contracts import checked_decomposition, checked_fields
from modalfw.errors import InputError, ModelError
from modalfw.geometry import AXES, Geometry
from modalfw.mode import Mode, Rejected, aligned
from modalfw.models import load_choices, merged_options
from modalfw.record import Record
from modalfw.registry import Registry, blamed, describe, installed_plugins
from modalfw.result import Result
from modalfw.signals import Signals
from modalfw.source import describe_record
from modalfw.stages import Decomposition, Setup

Watcher = Callable[[str], AbstractContextManager[Any]]
_DEFAULTS = {
    "imputer": "feature-propagation",
    "decomposer": "set-transformer",
    "estimator": "likelihood",
    "shape-encoder": "graphsage",
}


def _unwatched(stage: str) -> AbstractContextManager[Any]:
    return nullcontext()


class Engine:
    """A choice of plugins, ready to identify any number of records.

    `band` keeps only the modes between two frequencies in Hz. `model` is a folder written by `modalfw fit`.
    `options` holds settings for each plugin by its name, such as `{"ssi": {"block_rows": 40}}`.
    A plugin or option that is not given is the one that the model was trained with, or else the default:
    feature-propagation, set-transformer, likelihood and graphsage.
    """

    def __init__(
        self,
        *,
        imputer: str | None = None,
        decomposer: str | None = None,
        estimator: str | None = None,
        shape_encoder: str | None = None,
        band: tuple[float, float] | None = None,
        model: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        options: Mapping[str, Mapping[str, Any]] | None = None,
        registry: Registry | None = None,
    ) -> None:
        self.registry = registry or installed_plugins()
        trained, trained_options = load_choices(None if model is None else Path(model))
        given = dict(zip(_DEFAULTS, (imputer, decomposer, estimator, shape_encoder), strict=True))
        self.names = {
            kind: trained.get(kind, _DEFAULTS[kind]) if name is None else name for kind, name in given.items()
        }
        offers = {kind: self.registry.find(kind, name) for kind, name in self.names.items()}
        self.band = _checked_band(band)
        in_use = {name: own for name, own in trained_options.items() if name in self.names.values()}
        self.options = merged_options(in_use, options or {})
        for name in self.options.keys() - self.names.values():
            raise InputError(
                f"There are options for {name!r}, but the plugins in use are {', '.join(self.names.values())}."
            )
        self.setup = Setup(None if model is None else Path(model), checked_device(device))
        self.produced_by = {
            "versions": {"modalfw": __version__} | {name: version(name) for name in ("numpy", "scipy", "torch")},
            "plugins": {
                kind: {"name": offer.name, "provider": offer.provider, "version": offer.version}
                for kind, offer in offers.items()
            },
            "settings": {
                "band": self.band and list(self.band),
                "model": self.setup.model and _model_digests(self.setup.model),
                "device": device,
                "options": self.options,
            },
        }
        self.stages: dict[str, Any] = {}
        for kind, name in self.names.items():
            self.stages[kind] = self.registry.create(
                kind, name, replace(self.setup, options=self.options.get(name, {}))
            )
            self.setup = replace(self.setup, imputer=self.stages["imputer"])

    def identify(self, record: Record, *, watch: Watcher = _unwatched) -> Result:
        """Find the modes of a record. Each stage runs inside `watch(stage)`, for those who time them."""
        if not isinstance(record, Record):
            raise InputError(f"identify takes a Record, not a {type(record).__name__}; see modalfw.read and Record.")
        if self.band and self.band[0] >= record.fs / 2:
            raise InputError(
                f"The band starts at {self.band[0]:g} Hz, above the {record.fs / 2:g} Hz that the record holds."
            )
        with watch("clean"):
            cleaned = clean(record)
        found = self._within_band(self.find_modes(cleaned.signals, watch=watch))
        geometry = cleaned.signals.geometry
        rejected = (replace(one, complex_shape=_spread(one.complex_shape, cleaned)) for one in found.rejected)
        return Result(
            modes=self.complete(cleaned, found.modes, watch=watch),
            rejected=tuple(sorted(rejected, key=lambda candidate: candidate.frequency_hz)),
            harmonics_hz=tuple(sorted(map(float, cleaned.harmonics_hz + found.harmonics_hz))),
            warnings=record.warnings + cleaned.warnings + found.warnings,
            unobserved_directions=tuple(compress(AXES, ~geometry.observed_axes)) if geometry else None,
            source=describe_record(record),
            produced_by=self.produced_by,
            record=record,
            geometry=record.geometry,
        )

    def find_modes(self, signals: Signals, *, watch: Watcher = _unwatched) -> Decomposition:
        """Run the decomposer, then the estimator."""
        with self._running("decomposer", watch) as decomposer:
            found = checked_decomposition(decomposer.decompose(signals), signals)
        return self.estimate(signals, found, watch=watch)

    def estimate(self, signals: Signals, found: Decomposition, *, watch: Watcher = _unwatched) -> Decomposition:
        with self._running("estimator", watch) as estimator:
            return checked_decomposition(estimator.estimate(signals, found), signals)

    def complete(self, cleaned: Cleaned, modes: tuple[Mode, ...], *, watch: Watcher = _unwatched) -> tuple[Mode, ...]:
        """The modes as a result holds them: in rising frequency, on all of the record's channels and nodes."""
        modes = tuple(sorted(modes, key=lambda mode: mode.frequency_hz))
        if cleaned.signals.geometry and modes:
            modes = self.expand(cleaned.signals.geometry, modes, watch)
        return tuple(_on_all_channels(mode, cleaned) for mode in modes)

    def expand(self, geometry: Geometry, modes: tuple[Mode, ...], watch: Watcher = _unwatched) -> tuple[Mode, ...]:
        """The modes with their shapes on all nodes. Each has a value for every sensor of the geometry."""
        sensor_shapes = np.array([mode.sensor_shape for mode in modes])
        with self._running("imputer", watch) as imputer:
            imputed = checked_fields(imputer.impute(geometry, sensor_shapes), len(modes), geometry)
        with self._running("shape-encoder", watch) as encoder:
            shapes = checked_fields(encoder.encode(geometry, modes, imputed), len(modes), geometry)
        peaks = [shape.flat[np.abs(shape).argmax()] or 1.0 for shape in shapes]
        return tuple(replace(mode, shape=shape / peak) for mode, shape, peak in zip(modes, shapes, peaks, strict=True))

    def _within_band(self, found: Decomposition) -> Decomposition:
        if self.band is None:
            return found
        low, high = self.band
        inside = tuple(mode for mode in found.modes if low <= mode.frequency_hz <= high)
        outside = tuple(
            Rejected.of(mode, f"outside the band of {low:g} to {high:g} Hz")
            for mode in found.modes
            if mode not in inside
        )
        return replace(found, modes=inside, rejected=found.rejected + outside)

    @contextmanager
    def _running(self, kind: str, watch: Watcher) -> Iterator[Any]:
        """Yield a stage, and put its name on anything unexpected that it raises."""
        with blamed(kind, self.names[kind]), watch(kind):
            yield self.stages[kind]

    def __repr__(self) -> str:
        return f"<Engine {', '.join(f'{kind}={name}' for kind, name in self.names.items())}>"


def identify(record: Record, **settings: Any) -> Result:
    """Identify one record; `settings` are those of `Engine`. For many records, keep one `Engine`."""
    return Engine(**settings).identify(record)


def _checked_band(band: Any) -> tuple[float, float] | None:
    if band is None:
        return None
    try:
        low, high = map(float, band)
        if 0 <= low < high < np.inf:
            return low, high
    except (TypeError, ValueError):
        pass
    raise InputError(f"The band must be two finite frequencies in Hz, the lower first, not {band}.")


def checked_device(device: str) -> str:
    if device != "cpu":
        import torch

        try:
            torch.zeros(1, device=device).cpu()
        except Exception as error:  # torch raises many types for a device that is not there
            raise InputError(f"The device {device!r} cannot be used: {describe(error)[:200]}") from error
    return device


def _model_digests(folder: Path) -> dict[str, str]:
    digests = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(folder.glob("*.safetensors"))
    }
    if not digests:
        raise ModelError(f"{folder} is not a folder with weights; `modalfw fit --out` writes one.")
    return digests


def _on_all_channels(mode: Mode, cleaned: Cleaned) -> Mode:
    return replace(
        mode,
        complex_shape=_spread(aligned(mode.complex_shape), cleaned),
        sensor_shape_std=_spread(mode.sensor_shape_std, cleaned),
    )


def _spread(values: Any, cleaned: Cleaned) -> Any:
    """Per-sensor values, with NaN for the channels that cleaning dropped."""
    if values is None or len(values) == len(cleaned.kept):
        return values
    full = np.full(len(cleaned.kept), complex(np.nan, np.nan) if np.iscomplexobj(values) else np.nan)
    full[cleaned.kept] = values
    return full
