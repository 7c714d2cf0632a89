"""Where to put sensors, and how long to record."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.io.drawings import GeometrySource
from modalfw.io.drawings.drawing import Sensor
from modalfw.mechanics.graph import supports
from modalfw.pipeline.engine import Engine
from modalfw.studies.measurements import chosen_engine
from modalfw.studies.placement.candidates import Site
from modalfw.studies.placement.choices import allowed_directions, kept_sensors, new_names
from modalfw.studies.placement.duration import USUAL_DAMPING, cycles_needed
from modalfw.studies.placement.outcome import Placement as Placement
from modalfw.studies.placement.outcome import PlannedMode
from modalfw.studies.placement.rehearsal import Rehearsal
from modalfw.studies.placement.sources import Expected, expected_of, source_of
from modalfw.studies.placement.structures import main_axes, measurable, moving_axes, structures_of

MOST_SENSORS, MOST_MODES = 300, 40
# All chosen.
_USUAL_MODES, _MOST_USUAL_MODES = 4, 20
_SOUND_MAC = 0.8

Names = str | Iterable[str | int]


def place(
    geometry: GeometrySource | Record | Result,
    sensors: int,
    *,
    modes: int | None = None,
    directions: str | Iterable[Any] | None = None,
    nodes: Names | None = None,
    avoid: Names | None = None,
    keep: Names | bool = False,
    expected: str | os.PathLike[str] | Result | Sequence[Mode] | None = None,
    frequency_hz: float | None = None,
    damping: float | None = None,
    precision: float = 0.15,
    engine: Engine | None = None,
    **settings: Any,
) -> Placement:
    """Choose nodes and directions for `sensors` channels in all, so that the lowest `modes` are best inferred.

    `geometry` is a drawing, a record, a result, a file of modes with their nodes, or the path of any of them.
    `directions` are axes or vectors. `nodes` allows only those, and `avoid` forbids those; text gives names, patterns
    and ranges, and a number a position from 0. `keep` leaves those of the drawing's sensors in place, or all if True.
    `expected` holds a model's modes: a file in UFF 55, 2414 or CSV, a result, or modes with shapes on the nodes.
    `frequency_hz` is the lowest mode's, `damping` a ratio, and `precision` the relative standard deviation that is
    wanted of it. `settings` are those of `Engine`; with a population's `model`, the plan is for its modes.
    """
    _check_numbers(sensors, modes, frequency_hz, damping, precision)
    name, drawing, own_modes = source_of(geometry)
    notes, kept = list(drawing.notes), kept_sensors(keep, drawing)
    if len(kept) > sensors:
        raise InputError(f"{len(kept)} sensors are kept, and {sensors} are asked for; count the kept ones too.")
    site = Site.of(drawing, kept, nodes, avoid, sensors)
    engine, vectors = chosen_engine(engine, settings), allowed_directions(directions, drawing)
    if expected is None and engine.setup.model and not (expected := engine.expected_modes(drawing.structure) or None):
        notes.append("The model knows no design like this drawing, so it was not used.")

    known, count = None, modes or min(max(_USUAL_MODES, sensors // 2), sensors + 1, _MOST_USUAL_MODES)
    if (given := own_modes if expected is None else expected) is not None:
        known = expected_of(given, drawing, 2 if vectors is None else int(np.abs(vectors[0]).argmax()), notes)
        known = _wanted(known, vectors, modes or min(sensors, _MOST_USUAL_MODES), site.nodes)
        count = len(known.frequency_hz)
    shapes = known.shapes if known else None
    if vectors is None:
        vectors = np.eye(3)[moving_axes(site.geometry, count) if shapes is None else main_axes(shapes)]
    candidates = site.candidates(vectors, sensors)
    structures = structures_of(candidates, len(kept), sensors, count, known)
    rehearsal = Rehearsal(candidates, structures, engine)
    layout = rehearsal.layout(len(kept), sensors)

    new = np.array(layout[len(kept) :], int)
    chosen = candidates.pick(np.r_[: len(kept), new[_along_the_structure(candidates.pick(new))]])
    places = site.nodes[chosen.sensor_nodes[len(kept) :]].tolist(), chosen.sensor_directions[len(kept) :].tolist()
    placed = [*kept, *map(Sensor, new_names(kept, sensors), *places)]
    ground = [sensor.name for sensor in kept if sensor.name in drawing.ground]
    planned = _planned(rehearsal.least_macs(layout), known, frequency_hz, damping, precision)
    return Placement(
        name=name,
        drawing=replace(drawing, sensors=placed, ground=ground, setups=(), in_channel_order={}),
        kept=len(kept),
        modes=planned,
        precision=precision,
        allowed_directions=vectors,
        from_modes=shapes is not None,
        warnings=(*notes, *_cautions(planned, modes, shapes is None and not supports(drawing.structure.fixed).any())),
        shown=chosen,
        shown_shapes=structures.shapes[0],
        inputs=tuple(Path(one).resolve() for one in (geometry, expected) if isinstance(one, str | os.PathLike)),
    )


def _wanted(known: Expected, vectors: np.ndarray | None, count: int, nodes: np.ndarray) -> Expected:
    """The lowest of those that the allowed directions can measure, on these nodes."""
    if known.shapes is None:
        return known.pick(np.arange(len(known.frequency_hz))[:count])
    shapes = known.shapes[:, nodes]
    rows = np.flatnonzero(measurable(shapes, np.ones(3, bool) if vectors is None else (vectors != 0).any(0)))
    if not len(rows):
        raise InputError("None of the expected modes moves along the allowed directions; see --directions.")
    return known._replace(shapes=shapes).pick(rows[:count])


def _along_the_structure(geometry: Geometry) -> np.ndarray:
    """The sensors in the order in which one passes them."""
    places = geometry.nodes[geometry.sensor_nodes][:, np.ptp(geometry.nodes, axis=0).argsort()]
    return np.lexsort(places.T)


def _planned(
    least_macs: list[float | None],
    known: Expected | None,
    first_hz: float | None,
    damping: float | None,
    precision: float,
) -> tuple[PlannedMode, ...]:
    hz, ratios = np.full((2, len(least_macs)), np.nan) if known is None else known[:2]
    if first_hz:
        hz = np.r_[first_hz, hz[1:] * first_hz / hz[0]]
    ratios = np.full(len(hz), damping) if damping else np.where(ratios > 0, ratios, USUAL_DAMPING)
    figures = (
        [float(one) if one > 0 else None for one in hz],
        ratios.tolist(),
        cycles_needed(ratios, precision).tolist(),
    )
    return tuple(map(PlannedMode, *figures, least_macs))


def _cautions(planned: tuple[PlannedMode, ...], asked: int | None, unsupported: bool) -> Iterable[str]:
    if unsupported:
        yield "The drawing has no supports, so the plan has to guess how it is held; add them for a better one."
    if asked and len(planned) < asked:
        yield f"Only {len(planned)} of the {asked} modes that were asked for can be planned for."
    if poor := (np.flatnonzero(np.array([mode.least_mac for mode in planned], float) < _SOUND_MAC) + 1).tolist():
        which = f"mode{'s' * (len(poor) > 1)} {', '.join(map(str, poor))}"
        yield f"The sensors may be too few for {which}: expect a least MAC under {_SOUND_MAC}."


def _check_numbers(sensors: Any, modes: Any, frequency_hz: Any, damping: Any, precision: Any) -> None:
    for noun, value, most in (("sensors", sensors, MOST_SENSORS), ("modes", 1 if modes is None else modes, MOST_MODES)):
        if isinstance(value, bool) or not (isinstance(value, Integral) and 1 <= int(value) <= most):
            raise InputError(f"The number of {noun} must be a whole number from 1 to {most}, not {value!r}.")
    for subject, value, low, high in (
        ("The frequency must be in Hz, from 0.001 to 100000", frequency_hz, 1e-3, 1e5),
        ("The damping must be a ratio from 0.0001 to 0.2, such as 0.02 for 2 %", damping, 1e-4, 0.2),
        ("The precision must be a ratio from 0.01 to 0.5, such as 0.1 for 10 %", precision or 0, 0.01, 0.5),
    ):
        if value is not None and not (isinstance(value, Real) and low <= float(value) <= high):
            raise InputError(f"{subject}, not {value!r}.")
