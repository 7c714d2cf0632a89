"""Two sets of modes side by side: two campaigns, or a campaign and a model."""

import os
from collections.abc import Callable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.io.drawings import Drawing, GeometrySource, read_geometry
from modalfw.io.modes import ModeSet, read_modes
from modalfw.io.read import read
from modalfw.studies.comparison.changes import Pair as Pair
from modalfw.studies.comparison.outcome import Comparison as Comparison
from modalfw.studies.comparison.pairing import pair_modes
from modalfw.studies.comparison.points import shared_points
from modalfw.studies.measurements import Measurement, chosen_engine, is_stored

if TYPE_CHECKING:
    from modalfw.pipeline.engine import Engine

MOST_MODES = 1000  # a side; the work grows with the product of the two
_FAR_APART = 1.5  # chosen: a ratio of frequencies that suggests a slip in a model's units


def compare(
    first: Measurement,
    second: Measurement,
    *,
    geometry: GeometrySource | None = None,
    match: Literal["position", "number"] | None = None,
    tolerance: float | None = None,
    engine: "Engine | None" = None,
    **settings: Any,
) -> Comparison:
    """Pair two sets of modes. Each is a result, a record, the path of either, or a file of modes: UFF 55, 2414 or CSV.

    `geometry` places the channels of records, and of results that have none. Nodes are matched by position if both
    sides have positions, and else by number; `match` insists on one. `tolerance` is how many metres a sensor may be
    from the other side's nodes, by default 2 % of the structure's size. `settings` are those of `Engine`, for records.
    """
    started = cache(lambda: chosen_engine(engine, settings))
    if settings:
        started()  # a misspelt argument is reported even if no record needs them
    drawing = None if geometry is None else read_geometry(geometry)

    def identify(source: Record | Path) -> Result:
        record = source if isinstance(source, Record) else read(source, registry=started().registry)
        return started().identify(drawing.put_on(record) if drawing else record)

    check_matching(match, tolerance)
    return compare_sets(modes_of(first, identify, drawing), modes_of(second, identify, drawing), match, tolerance)


def check_matching(match: str | None, tolerance: float | None) -> None:
    if match not in (None, "position", "number"):
        raise InputError(f"Nodes are matched by position or by number, not by {match!r}.")
    if tolerance is not None and not 0 <= tolerance < np.inf:
        raise InputError(f"The tolerance is a distance in metres, not {tolerance!r}.")


def modes_of(source: Measurement, identify: Callable[[Any], Result], drawing: Drawing | None) -> ModeSet:
    """`identify` takes a record, or its file."""
    found: ModeSet | Result
    path = None
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        found = Result.load(path) if is_stored(path) else read_modes(path) or identify(path)
    elif isinstance(source, Record | Result):
        found = source if isinstance(source, Result) else identify(source)
    else:
        raise InputError(f"compare takes results, records or paths, not a {type(source).__name__}.")
    places = found.source.get("places") if isinstance(found, Result) else None
    modes = ModeSet.of(found) if isinstance(found, Result) else found
    if len(modes.numbers) > MOST_MODES:
        raise InputError(f"{modes.name} has {len(modes.numbers):,} modes, and the limit is {MOST_MODES:,}.")
    if drawing and modes.sensors and (modes.nodes is None or modes.nodes.positions is None):
        notes = [*modes.notes, *drawing.notes]
        modes = replace(
            modes.on(drawing.geometry_of(modes.sensors.names, places, notes), drawing.node_names), notes=notes
        )
    return replace(modes, file=path)


def compare_sets(
    first: ModeSet, second: ModeSet, match: str | None = None, tolerance: float | None = None
) -> Comparison:
    if first.name == second.name:
        first, second = replace(first, name=f"{first.name} (first)"), replace(second, name=f"{second.name} (second)")
    notes = [f"{one.name}: {note}" for one in (first, second) for note in one.notes]
    notes += [f"{one.name} has no modes." for one in (first, second) if not len(one.numbers)]
    shared = shared_points(first, second, match, tolerance, notes)
    pairing = pair_modes((first.frequency_hz, second.frequency_hz), shared.first, shared.second)
    ratios = [second.frequency_hz[one.second] / first.frequency_hz[one.first] for one in pairing.matches]
    if ratios and not 1 / _FAR_APART < (ratio := np.median(ratios)) < _FAR_APART:
        notes.append(f"The frequencies of {second.name} are {ratio:.3g} times those of {first.name}; check the units.")
    return Comparison(first, second, shared, pairing, tuple(notes))
