"""The pipeline: clean, decompose, estimate, revise by a population, impute, encode."""

import json
import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from copy import deepcopy
from dataclasses import replace
from functools import cache, lru_cache
from importlib.metadata import version
from itertools import compress
from pathlib import Path
from typing import Any

import numpy as np

from modalfw import __version__
from modalfw.base.errors import InputError, describe
from modalfw.base.memory import reuse_freed_memory
from modalfw.base.options import Inquiry
from modalfw.data.geometry import AXES, Geometry
from modalfw.data.mode import Mode
from modalfw.data.provenance import describe_record
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.data.signals import Signals
from modalfw.mechanics.constraints import constrained
from modalfw.pipeline.findings import distinct, on_all_channels, screened, spread, why_no_modes
from modalfw.pipeline.ground import GROUND_UNUSED, with_ground_apart
from modalfw.pipeline.guards import checked_cleaned, checked_decomposition, checked_fields
from modalfw.pipeline.model_folder import load_choices, merged_options
from modalfw.pipeline.population import known_shapes, member_of, revised
from modalfw.pipeline.shapes import encoded, guessed_shapes, with_shape
from modalfw.pipeline.started_stages import StageSet
from modalfw.registry import Registry, blamed, installed_plugins
from modalfw.stages import Cleaned, Decomposition, Setup

Watcher = Callable[[str], AbstractContextManager[Any]]
DEFAULTS = {
    "cleaner": "standard",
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
    standard, feature-propagation, set-transformer, likelihood and graphsage. Only a model brings a `population` stage.
    With `lazy`, a built-in stage that has no options and no model starts only when a record needs it.

    Threads may share an engine, and it can be pickled for worker processes.
    """

    def __init__(
        self,
        *,
        cleaner: str | None = None,
        imputer: str | None = None,
        decomposer: str | None = None,
        estimator: str | None = None,
        shape_encoder: str | None = None,
        population: str | None = None,
        band: tuple[float, float] | None = None,
        model: str | os.PathLike[str] | None = None,
        device: str = "cpu",
        options: Mapping[str, Mapping[str, Any]] | None = None,
        registry: Registry | None = None,
        lazy: bool = False,
    ) -> None:
        reuse_freed_memory()
        self.registry = registry or installed_plugins()
        trained, trained_options = load_choices(None if model is None else Path(model))
        given = dict(zip(DEFAULTS, (cleaner, imputer, decomposer, estimator, shape_encoder), strict=True))
        self.names = {kind: trained.get(kind, DEFAULTS[kind]) if name is None else name for kind, name in given.items()}
        if population := population or trained.get("population"):
            self.names["population"] = population
        offers = {kind: self.registry.find(kind, name) for kind, name in self.names.items()}
        self.band = _checked_band(band)
        in_use = {name: own for name, own in trained_options.items() if name in self.names.values()}
        self.options = merged_options(in_use, _checked_options(options))
        for name in self.options.keys() - self.names.values():
            raise InputError(
                f"There are options for {name!r}, but the plugins in use are {', '.join(self.names.values())}."
            )
        setup = Setup(None if model is None else Path(model), checked_device(device))
        self.stages = StageSet(self.registry, self.names, self.options, setup)
        self.produced_by: dict[str, Any] = {
            "versions": dict(_versions()),
            "plugins": {
                kind: {"name": offer.name, "provider": offer.provider, "version": offer.version}
                for kind, offer in offers.items()
            },
            "settings": {
                "band": self.band and list(self.band),
                "model": self.stages.model_digests,
                "device": device,
                "options": json.loads(json.dumps(self.options, default=_storable), parse_constant=str),
            },
        }
        self.stages.check_options_are_used(options or {})
        if model is not None:
            self.stages.check_model_is_used()
        for kind, offer in offers.items():
            if not lazy or offer.provider != "modalfw":
                self.stages[kind]  # starts it, so that a wrong setting fails now

    @property
    def setup(self) -> Setup:
        return self.stages.setup

    def identify(self, record: Record, *, watch: Watcher = _unwatched) -> Result:
        """Find the modes of a record. Each stage runs inside `watch(stage)`, for those who time them."""
        if not isinstance(record, Record):
            raise InputError(f"identify takes a Record, not a {type(record).__name__}; see modalfw.read and Record.")
        if self.band and self.band[0] >= record.fs / 2:
            raise InputError(
                f"The band starts at {self.band[0]:g} Hz, above the {record.fs / 2:g} Hz that the record holds."
            )
        cleaned = self.clean(record, watch=watch)
        found, membership = self.find_modes(cleaned.signals, watch=watch), None
        if "population" in self.stages:
            with self._running("population", watch) as population:
                found, membership = revised(population, member_of(record, cleaned, found), self.band)
        found = screened(found, cleaned, self.band)
        geometry = cleaned.signals.geometry
        rejected = (replace(one, complex_shape=spread(one.complex_shape, cleaned)) for one in found.rejected)
        modes = self.complete(cleaned, found.modes, watch=watch)
        warnings = record.warnings + cleaned.warnings + found.warnings
        return Result(
            modes=modes,
            rejected=tuple(sorted(rejected, key=lambda candidate: candidate.frequency_hz)),
            harmonics_hz=distinct(cleaned.harmonics_hz + found.harmonics_hz, 2 / record.duration_s),
            warnings=warnings + why_no_modes(found, cleaned) + guessed_shapes(modes),
            unobserved_directions=tuple(compress(AXES, ~geometry.observed_axes)) if geometry else None,
            source=describe_record(record) | ({"converted_to": cleaned.unit} if cleaned.unit else {}),
            produced_by=deepcopy(self.produced_by),
            record=record,
            geometry=record.geometry,
            registry=None if self.registry is installed_plugins() else self.registry,
            population=membership,
        )

    def clean(self, record: Record, *, watch: Watcher = _unwatched) -> Cleaned:
        with self._running("cleaner", watch) as cleaner:
            return with_ground_apart(checked_cleaned(cleaner.clean(record), record), record)

    def find_modes(self, signals: Signals, *, watch: Watcher = _unwatched) -> Decomposition:
        """Run the decomposer, then the estimator."""
        return self.estimate(signals, self.decompose(signals, watch=watch), watch=watch)

    def decompose(self, signals: Signals, *, watch: Watcher = _unwatched) -> Decomposition:
        with self._running("decomposer", watch) as decomposer:
            return checked_decomposition(decomposer.decompose(signals), signals)

    def estimate(self, signals: Signals, found: Decomposition, *, watch: Watcher = _unwatched) -> Decomposition:
        with self._running("estimator", watch) as estimator:
            found = checked_decomposition(estimator.estimate(signals, found), signals)
        if signals.ground is None:
            return found
        if any(getattr(stage, "uses_ground", False) for stage in (estimator, self.stages["decomposer"])):
            return found
        return replace(found, warnings=(*found.warnings, GROUND_UNUSED.format(self.names["estimator"])))

    def complete(self, cleaned: Cleaned, modes: tuple[Mode, ...], *, watch: Watcher = _unwatched) -> tuple[Mode, ...]:
        """The modes as a result holds them: in rising frequency, on all of the record's channels and nodes."""
        modes = tuple(sorted(modes, key=lambda mode: mode.frequency_hz))
        if cleaned.signals.geometry and modes:
            modes = self.expand(cleaned.signals.geometry, modes, watch)
        return tuple(on_all_channels(mode, cleaned) for mode in modes)

    def expand(self, geometry: Geometry, modes: tuple[Mode, ...], watch: Watcher = _unwatched) -> tuple[Mode, ...]:
        """The modes with their shapes on all nodes. Each has a value for every sensor of the geometry."""
        sensor_shapes = np.array([mode.sensor_shape for mode in modes])
        known: dict[int, tuple[np.ndarray, float | None]] = {}
        if any(mode.population_mode for mode in modes) and "population" in self.stages:
            with self._running("population", watch) as population:
                known |= known_shapes(population, geometry, modes)
        if len(known) < len(modes):
            with self._running("imputer", watch) as imputer:
                imputed = checked_fields(imputer.impute(geometry, sensor_shapes), len(modes), geometry)
            with self._running("shape-encoder", watch) as encoder:
                known = dict(enumerate(zip(*encoded(encoder, geometry, modes, imputed), strict=True))) | known
        shapes, least_macs = zip(*(known[index] for index in range(len(modes))), strict=True)
        return tuple(map(with_shape, modes, constrained(geometry, np.array(shapes), sensor_shapes), least_macs))

    def expected_modes(self, geometry: Geometry) -> tuple[Mode, ...]:
        """Those of an unmeasured drawing, by the model's population; none if it is of no known design."""
        if "population" not in self.stages:
            return ()
        with self._running("population", _unwatched) as population:
            return tuple(population.expected_modes(geometry)) if hasattr(population, "expected_modes") else ()

    @contextmanager
    def _running(self, kind: str, watch: Watcher) -> Iterator[Any]:
        """Yield a stage, and put its name on anything unexpected that it raises."""
        with blamed(kind, self.names[kind]), watch(kind):
            yield self.stages[kind]

    def __repr__(self) -> str:
        return f"<Engine {', '.join(f'{kind}={name}' for kind, name in self.names.items())}>"


def identify(record: Record, **settings: Any) -> Result:
    """Identify one record; `settings` are those of `Engine`. The last few engines are kept, so a loop builds one."""
    model = settings.get("model")
    try:
        text = json.dumps(settings | {"model": model and os.fspath(model)}, sort_keys=True)
        files = sorted(Path(model).glob("*.*")) if model else ()
        stamps = tuple((path.resolve(), (stat := path.stat()).st_ino, stat.st_ctime_ns) for path in files)
    except (TypeError, ValueError, OSError):  # such as a registry among the settings: no telling if they changed
        return Engine(**settings).identify(record)
    registry = installed_plugins()
    kept = _engine_slot(text, stamps, registry, registry.revision)
    if not kept:
        kept.append(Engine(**deepcopy(settings)))
    return kept[0].identify(record)


def clean_again(result: Result, record: Record) -> Cleaned:
    """A result's record, or a part of it, through the cleaner that the result names."""
    made = result.produced_by
    name = made.get("plugins", {}).get("cleaner", {}).get("name", DEFAULTS["cleaner"])
    options = made.get("settings", {}).get("options", {}).get(name, {})
    cleaner = (result.registry or installed_plugins()).create("cleaner", name, Setup(options=options), Inquiry())
    with blamed("cleaner", name):
        return with_ground_apart(checked_cleaned(cleaner.clean(record), record), record)


@lru_cache(maxsize=4)
def _engine_slot(*key: object) -> list[Engine]:
    return []


@cache
def _versions() -> dict[str, str]:
    return {"modalfw": __version__} | {name: version(name) for name in ("numpy", "scipy", "torch")}


def _storable(option: Any) -> Any:
    return option.tolist() if isinstance(option, np.ndarray | np.generic) else str(option)


def _checked_options(options: Any) -> Mapping[str, Mapping[str, Any]]:
    if options is None:
        return {}
    if not isinstance(options, Mapping) or not all(isinstance(own, Mapping) for own in options.values()):
        raise InputError(f"Options go by plugin, such as {{'ssi': {{'block_rows': 40}}}}, not {options!r}.")
    return options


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
