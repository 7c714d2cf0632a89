"""Roving setups: the modes of several records, joined through the sensors that they share."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.geometry import AXES, Geometry
from modalfw.data.mode import Mode, Rejected
from modalfw.data.names import distinct_names, natural_key
from modalfw.data.pairing import ModeTable
from modalfw.data.result import Result
from modalfw.io.drawings import Drawing, GeometrySource, read_geometry
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.shapes import guessed_shapes, with_shape
from modalfw.studies.measurements import Measurement, chosen_engine, each, identified
from modalfw.studies.merging.gluing import Part, glue
from modalfw.studies.merging.grouping import Member, group_modes
from modalfw.studies.merging.pooling import pooled_figures
from modalfw.studies.merging.sensors import Joined, Layout, check_named, join_sensors

_POOR_MAC = 0.8


def merge(
    setups: Iterable[Measurement],
    *,
    geometry: GeometrySource | None = None,
    engine: Engine | None = None,
    **settings: Any,
) -> Result:
    """Join setups into one result. Each is a record, a result, or the path of either.

    Sensors on the same node and direction are the references, or without a geometry those of the same name.
    `geometry` places the channels of all setups, in place of their own. `settings` are those of `Engine`.
    """
    engine = chosen_engine(engine, settings)
    drawing = None if geometry is None else read_geometry(geometry)
    results = [replace(identified(setup, engine, drawing), record=None) for setup in each(setups, "merge")]
    if len(results) < 2:
        raise InputError(f"Merging needs two setups or more, not {len(results)}.")
    results.sort(key=lambda result: (natural_key(result.source["name"]), [m.frequency_hz for m in result.modes]))
    layouts = _layouts(results, drawing)
    joined = join_sensors(layouts)
    survey = _Survey([layout.name for layout in layouts], results, joined)
    numbers = [np.array([mode.population_mode or 0 for mode in result.modes], int) for result in results]
    groups = group_modes(survey.tables, joined.placements, numbers)
    modes = sorted(map(survey.joined_mode, groups), key=lambda mode: mode.frequency_hz)
    rejected = list(survey.rejected())
    if engine.band:
        low, high = engine.band
        outside = [mode for mode in modes if not low <= mode.frequency_hz <= high]
        rejected += [Rejected.of(mode, f"outside the band of {low:g} to {high:g} Hz") for mode in outside]
        modes = [mode for mode in modes if mode not in outside]
    whole = joined.geometry
    modes = _on_all_nodes(modes, whole, engine) if whole else modes
    return Result(
        modes=tuple(modes),
        rejected=tuple(sorted(rejected, key=lambda candidate: candidate.frequency_hz)),
        harmonics_hz=_distinct([frequency for result in results for frequency in result.harmonics_hz]),
        warnings=(*survey.warnings(modes), *guessed_shapes(modes)),
        unobserved_directions=tuple(AXES[axis] for axis in np.flatnonzero(~whole.observed_axes)) if whole else None,
        source=survey.source(),
        produced_by=engine.produced_by,
        geometry=whole,
        extra={"sensors": survey.sensors(), "setups": survey.setups()},
    )


class _Survey:
    """The setups' results, with their sensors joined."""

    def __init__(self, names: list[str], results: list[Result], joined: Joined) -> None:
        self.names, self.results, self.joined = names, results, joined
        self.tables = [ModeTable.of(result.modes, len(result.source["channel_names"])) for result in results]

    def joined_mode(self, group: Sequence[Member]) -> Mode:
        members = [self.results[setup].modes[mode] for setup, mode in group]
        parts = [
            Part.of(self.results[setup].modes, self.tables[setup], mode, self.joined.placements[setup])
            for setup, mode in group
        ]
        glued = glue(parts, len(self.joined.names))
        seen = [
            {
                "name": self.names[setup],
                "frequency_hz": float(mode.frequency_hz),
                "damping_ratio": float(mode.damping_ratio),
                "mac": glued.macs.get(index),
            }
            for index, ((setup, _), mode) in enumerate(zip(group, members, strict=True))
        ]
        figures: dict[str, Any] = pooled_figures(members)
        return Mode(
            complex_shape=glued.complex_shape,
            sensor_shape_std=glued.std,
            accepted=any(mode.accepted for mode in members),
            doubts=min((mode.doubts for mode in members), key=len),  # one setup that shows it well is enough
            population_mode=_commonest_number(members),
            extra={"setups": seen},
            **figures,
        )

    def rejected(self) -> Iterable[Rejected]:
        for name, result in zip(self.names, self.results, strict=True):
            for one in result.rejected:
                yield Rejected(one.frequency_hz, f"in {name}: {one.reason}", one.damping_ratio)

    def warnings(self, modes: Sequence[Mode]) -> Iterable[str]:
        for name, result in zip(self.names, self.results, strict=True):
            mended = guessed_shapes(result.modes)  # by the other setups
            yield from (f"{name}: {warning}" for warning in result.warnings if warning not in mended)
        if self.joined.setups_at.all(1).any():
            yield "One setup has every sensor, so the others were averaged with it; no sensor was taken as moved."
        for mode in modes:
            macs = {seen["name"]: seen["mac"] for seen in mode.extra["setups"]}
            subject = f"The mode at {mode.frequency_hz:.4g} Hz"
            if absent := [name for name in self.names if name not in macs]:
                yield f"{subject} was not found in {', '.join(absent)}."
            if unscaled := [name for name, agreement in macs.items() if agreement is None]:
                yield f"{subject} has no moving reference that ties {', '.join(unscaled)} to the rest of its shape."
            if poor := [name for name, agreement in macs.items() if agreement and agreement < _POOR_MAC]:
                yield f"{subject} differs at the references in {', '.join(poor)}; check their places and directions."

    def source(self) -> dict[str, Any]:
        rate = min(result.source["fs"] for result in self.results)
        return {
            "name": "merged",
            "fs": rate,
            "samples": round(rate * sum(result.source["samples"] / result.source["fs"] for result in self.results)),
            "channel_names": self.joined.names,
            "units": None,
            "start_time": None,
            "temperature": None,
        }

    def sensors(self) -> list[dict[str, Any]]:
        listed: list[dict[str, Any]] = [{"name": name} for name in self.joined.names]
        if whole := self.joined.geometry:
            for sensor, node, direction in zip(listed, whole.sensor_nodes, whole.sensor_directions, strict=True):
                sensor |= {"node": int(node), "direction": direction.tolist()}
        for sensor, present in zip(listed, self.joined.setups_at.T, strict=True):
            setups = [self.names[setup] for setup in np.flatnonzero(present)]
            sensor |= {"setups": setups, "reference": len(setups) > 1}
        return listed

    def setups(self) -> list[dict[str, Any]]:
        return [
            {**result.source, "name": name, "sensors": placement.sensors.tolist(), "produced_by": result.produced_by}
            for name, result, placement in zip(self.names, self.results, self.joined.placements, strict=True)
        ]


def _commonest_number(members: Sequence[Mode]) -> int | None:
    numbers = [mode.population_mode for mode in members if mode.population_mode]
    return max(numbers, key=numbers.count, default=None)


def _layouts(results: Sequence[Result], drawing: Drawing | None) -> list[Layout]:
    names = distinct_names([result.source["name"] for result in results])
    layouts = [
        Layout(name, result.source["channel_names"], result.source.get("places"), result.geometry)
        for name, result in zip(names, results, strict=True)
    ]
    if not drawing:
        return layouts
    check_named(layouts)
    return [layout._replace(geometry=drawing.geometry_of(layout.channels, layout.places)) for layout in layouts]


def _on_all_nodes(modes: Sequence[Mode], geometry: Geometry, engine: Engine) -> list[Mode]:
    """Each mode is expanded from the sensors that it has a value for."""
    alike = defaultdict(list)
    for mode in modes:
        alike[tuple(np.flatnonzero(np.isfinite(mode.sensor_shape)))].append(mode)
    shapes: dict[Mode, Mode] = {}
    for sensors, members in alike.items():
        known = np.array(sensors)
        reduced = []
        for mode in members:
            assert mode.sensor_shape_std is not None
            reduced.append(
                replace(mode, complex_shape=mode.complex_shape[known], sensor_shape_std=mode.sensor_shape_std[known])
            )
        shapes.update(zip(members, engine.expand(geometry.pick(known), tuple(reduced)), strict=True))
    return [with_shape(mode, shapes[mode].shape, shapes[mode].least_mac) for mode in modes]


def _distinct(frequencies: list[float]) -> tuple[float, ...]:
    """Harmonics that the setups share, once."""
    ordered = np.sort(frequencies)
    runs = np.split(ordered, 1 + np.flatnonzero(np.diff(ordered) > 2e-3 * ordered[1:]))
    return tuple(float(run.mean()) for run in runs if len(run))
