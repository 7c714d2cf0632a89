"""The points at which two sets of modes are both known, and their shapes there.

One set leads: the measured one, or else the one with fewer nodes. Its sensors are the points, and the other set is read
at them. A shape that was inferred between sensors is never compared.
"""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.mode import aligned
from modalfw.data.names import are_unnamed, place_name
from modalfw.io.modes.mode_set import ModeSet, Nodes, Sensors, node_name
from modalfw.studies.comparison.nodes import NodeMatch, box_text, match_nodes
from modalfw.tables.choice import listed
from modalfw.tables.labels import loosely

_PARALLEL = np.sin(np.radians(2))  # chosen: the most of a direction that may lie outside the other side's
_NAMED = 5  # points in a message
_FAINTEST = 0.01  # chosen: the least visibility that may stand for a well seen mode


class Shapes(NamedTuple):
    """One side at the shared points."""

    values: np.ndarray  # [M,P] real; NaN where a mode has none
    stds: np.ndarray  # [M,P] NaN if unknown
    visibility: np.ndarray  # [M] the motion at the points over that at all of the side's own, as root mean squares


class Shared(NamedTuple):
    by: str  # position, number, name, order, or nothing if a side has no shapes
    first: Shapes
    second: Shapes
    lead: int  # 0 or 1: the side whose sensors are the points
    nodes: Nodes | None = None  # that side's
    sensors: Sensors | None = None  # its sensors, of which those in `used` are the points
    used: np.ndarray = np.zeros(0, int)
    match: NodeMatch | None = None  # where that side's nodes are among the other's

    def point(self, index: int) -> dict[str, object]:
        """As it is stored."""
        assert self.sensors
        sensor, nodes, directions = self.used[index], self.sensors.nodes, self.sensors.directions
        if self.nodes is None or nodes is None or directions is None:
            return {"name": self.sensors.names[sensor], "node": None, "position": None, "direction": None}
        node, direction = int(nodes[sensor]), directions[sensor]
        label = node if self.nodes.names is None else self.nodes.names[node]
        unnamed = place_name(label, direction) if len(direction) == 3 else f"node {label}"
        return {
            "name": self.sensors.names[sensor] if self.sensors.names else unnamed,
            "node": node,
            "position": None if self.nodes.positions is None else self.nodes.positions[node].tolist(),
            "direction": direction.tolist() if len(direction) == 3 else None,
        }


class _Reading(NamedTuple):
    """The other side at each of the leading side's sensors."""

    by: str
    values: np.ndarray  # [M,S] NaN where it has none
    stds: np.ndarray | None = None
    match: NodeMatch | None = None


def shared_points(first: ModeSet, second: ModeSet, by: str | None, tolerance: float | None, notes: list[str]) -> Shared:
    sets = [first, second]
    if bare := [one.name for one in sets if not one.sensors and one.fields is None]:
        notes.append(f"{bare[0]} has no shapes, so modes were paired by frequency alone.")
    if bare or not all(len(one.numbers) for one in sets):
        counts = (len(one.numbers) for one in sets)
        ours, theirs = (Shapes(np.zeros((n, 0)), np.zeros((n, 0)), np.ones(n)) for n in counts)
        return Shared("", ours, theirs, 0)
    lead = int(_rank(second) < _rank(first))
    leader, other = sets[lead], sets[1 - lead]
    sensors = leader.sensors or _as_sensors(leader)
    reading = _read(leader, sensors, other, by, tolerance, notes)
    known, found = np.isfinite(sensors.values).any(0), np.isfinite(reading.values).any(0)
    used = np.flatnonzero(known & found)
    shapes = [_shapes(leader, sensors.values, sensors.stds, used), _shapes(other, reading.values, reading.stds, used)]
    shared = Shared(reading.by, shapes[lead], shapes[1 - lead], lead, leader.nodes, sensors, used, reading.match)
    if len(missing := np.flatnonzero(known & ~found)):
        absent = _absent(shared._replace(used=missing), other)
        if not len(used):
            raise InputError(f"{leader.name} and {other.name} share no point: {absent}")
        notes.append(f"Left out some points of {leader.name}: {absent}")
    if len(used) == 1:
        notes.append("One shared point shows no shape, so modes were paired by frequency alone.")
    return shared


def field_at(fields: np.ndarray, match: NodeMatch, nodes: np.ndarray) -> np.ndarray:
    """The other side's fields [M,N,C] at these nodes of the leading side, in that side's axes."""
    near, share = match.near[nodes], match.share[nodes]
    values = fields[:, near]
    if (rows := np.flatnonzero(share)).size:
        values[:, rows] += share[rows, None] * (fields[:, match.far[nodes[rows]]] - values[:, rows])
    values[:, near < 0] = np.nan
    return values if fields.shape[2] == 1 or (match.turn == np.eye(3)).all() else values @ match.turn.T


def _rank(one: ModeSet) -> tuple[int, int]:
    """The lower leads."""
    if one.sensors:
        return 0, one.nodes is None or one.nodes.positions is None
    assert one.fields is not None
    return (1, one.fields.shape[2]) if one.measured is not None else (2, one.fields.shape[1])


def _moving(one: ModeSet) -> np.ndarray:
    """[N,C] False where no mode moves, which is how files write a direction that was not measured or modelled."""
    assert one.fields is not None
    moving = np.asarray(((one.fields != 0) & np.isfinite(one.fields)).any(0))
    return moving if one.measured is None else moving & one.measured.any(0).reshape(-1, 1)


def _as_sensors(one: ModeSet) -> Sensors:
    assert one.fields is not None
    nodes, axes = np.nonzero(_moving(one))
    if not len(nodes):
        raise InputError(f"The shapes of {one.name} are 0 everywhere.")
    values = one.fields[:, nodes, axes]
    if one.measured is not None:
        values[~one.measured[:, nodes]] = np.nan
    return Sensors((), values, None, nodes, np.eye(one.fields.shape[2])[axes])


def _read(
    leader: ModeSet, sensors: Sensors, other: ModeSet, by: str | None, tolerance: float | None, notes: list[str]
) -> _Reading:
    theirs = other.sensors or (None if other.measured is None else _as_sensors(other))
    if not theirs and not leader.nodes:  # its nodes may bear the sensors' names
        assert other.nodes and other.fields is not None
        names = () if other.nodes.names is None else other.nodes.names.tolist()
        single = (axes := _moving(other).any(0)).sum() == 1
        if single and {*names} & {node_name(name) for name in sensors.names}:
            return _by_name(sensors, Sensors(names, other.fields[..., axes.argmax()]), notes)
    if not leader.nodes or not other.nodes:
        if not theirs or not theirs.names:
            raise InputError(
                f"{leader.name} does not say where its sensors are, and {other.name} has only nodes; "
                "give a geometry with --geometry, or name each channel by node and direction, as in 12+Z."
            )
        return _by_name(sensors, theirs, notes)
    if theirs and theirs.names and sensors.names and other.nodes.positions is None and not by:
        named = _by_name(sensors, theirs, aside := list[str]())
        telling = named.by == "name" and (leader.nodes.names is None or not are_unnamed(theirs.names))
        if telling and np.isfinite(named.values).any():
            notes += aside
            return named
    assert sensors.nodes is not None
    finer = not theirs and other.fields is not None and other.fields.shape[1] > len(np.unique(sensors.nodes))
    match = match_nodes(leader.nodes, other.nodes, finer, by, tolerance, notes)
    return _by_place(sensors, theirs, match) if theirs else _in_field(sensors, other, match)


def _by_name(ours: Sensors, theirs: Sensors, notes: list[str]) -> _Reading:
    columns = {node_name(loosely(name)): column for column, name in enumerate(theirs.names)}
    columns |= {name: column for column, name in enumerate(theirs.names)}
    picks = np.array([columns.get(name, columns.get(node_name(loosely(name)), -1)) for name in ours.names])
    by = "name"
    if (picks < 0).all() and (order := _counted(ours, theirs)) is not None:
        picks, by = order, "order"
    elif (picks < 0).all() and (order := _counted(theirs, ours)) is not None:
        picks[order], by = np.arange(len(order)), "order"
    if by == "order":
        notes.append("One side's channels have no names, and were taken in turn for the other's.")
    values, stds = (None if one is None else np.where(picks < 0, np.nan, one[:, picks]) for one in theirs[1:3])
    assert values is not None
    return _Reading(by, values, stds)


def _counted(numbered: Sensors, full: Sensors) -> np.ndarray | None:
    """Which channels of `full` are meant by names that only count them: all, or all that have values."""
    if are_unnamed(numbered.names) and len(numbered.names) == len(full.names):
        return np.arange(len(full.names))
    live = np.flatnonzero(np.isfinite(full.values).any(0))
    return live if list(numbered.names) == [f"ch{column + 1}" for column in live] else None


def _by_place(ours: Sensors, theirs: Sensors, match: NodeMatch) -> _Reading:
    """From the sensor on that node and direction; or else from those there whose directions span it."""
    assert ours.nodes is not None and ours.directions is not None
    assert theirs.nodes is not None and theirs.directions is not None
    on_node = defaultdict(list)
    for column in np.flatnonzero(np.isfinite(theirs.values).any(0)).tolist():
        on_node[theirs.nodes[column]].append(column)
    values = np.full((len(theirs.values), len(ours.nodes)), np.nan, theirs.values.dtype)
    stds = np.full(values.shape, np.nan)
    for sensor, direction in enumerate(ours.directions @ match.turn):
        here: Sequence[int] = on_node[match.near[ours.nodes[sensor]]]
        parallel = [one for one in here if 1 - (theirs.directions[one] @ direction) ** 2 < _PARALLEL**2]
        namesakes = [one for one in parallel if ours.names and theirs.names and theirs.names[one] == ours.names[sensor]]
        if here := namesakes[:1] or parallel[:1] or here:
            weights = np.linalg.lstsq(theirs.directions[here].T, direction, _PARALLEL)[0]
            if np.linalg.norm(weights @ theirs.directions[here] - direction) < _PARALLEL:
                values[:, sensor] = theirs.values[:, here] @ weights
                stds[:, sensor] = np.nan if theirs.stds is None else np.sqrt(theirs.stds[:, here] ** 2 @ weights**2)
    return _Reading(match.by, values, stds, match)


def _in_field(sensors: Sensors, other: ModeSet, match: NodeMatch) -> _Reading:
    assert sensors.nodes is not None and sensors.directions is not None and other.fields is not None
    directions, fields = sensors.directions, other.fields
    if directions.shape[1] != fields.shape[2]:  # one side has one value a node, along the other's only axis
        vectors = np.abs(directions).sum(0) if fields.shape[2] == 1 else np.nansum(np.abs(fields), (0, 1))
        if vectors.sum() > (1 + _PARALLEL) * vectors.max():
            raise InputError("One side has one value a node, and the other several axes; name its column ux, uy or uz.")
        axis = vectors.argmax()
        directions = directions[:, [axis]] if fields.shape[2] == 1 else directions * np.eye(3)[axis]
    values = np.zeros((len(fields), len(directions)), fields.dtype)
    nodes, rows = np.unique(sensors.nodes, return_inverse=True)
    there = field_at(fields, match, nodes)
    for axis, parts in enumerate(directions.T):
        along = np.flatnonzero(np.abs(parts) > 1e-9)
        values[:, along] += there[:, rows[along], axis] * parts[along]
    values[:, ~((values != 0) & np.isfinite(values)).any(0)] = np.nan
    return _Reading(match.by, values, None, match)


def _shapes(one: ModeSet, values: np.ndarray, stds: np.ndarray | None, used: np.ndarray) -> Shapes:
    values = values if len(used) == values.shape[1] else values[:, used]
    whole = one.sensors.values if one.sensors else one.fields
    assert whole is not None
    per_point = 1 if one.sensors else int(_moving(one).any(1).sum()) / whole[0].size
    visibility = np.sqrt(_mean_square(values) * per_point / np.maximum(_mean_square(whole), np.finfo(float).tiny))
    visibility /= np.clip(visibility.max(), _FAINTEST, 1)  # the points may all lie where little moves
    if np.iscomplexobj(values) and len(used):
        values = aligned(values).real
    return Shapes(values, np.broadcast_to(np.nan, values.shape) if stds is None else stds[:, used], visibility)


def _mean_square(values: np.ndarray) -> np.ndarray:
    known = (row[np.isfinite(row)] for row in values)
    return np.array([np.vdot(row, row).real / max(len(row), 1) for row in known])


def _absent(missing: Shared, other: ModeSet) -> str:
    """The points that the other side lacks, and what may be the cause."""
    count = len(missing.used)
    names = ", ".join(str(missing.point(index)["name"]) for index in range(min(count, _NAMED)))
    text = f"{other.name} has no motion at {names}{f' and {count - _NAMED} more' * (count > _NAMED)}."
    if not missing.match:
        return f"{text} Its channels are {listed(other.sensors.names)}." if other.sensors else text
    assert missing.nodes and missing.sensors and missing.sensors.nodes is not None and other.nodes
    if (missing.match.near[missing.sensors.nodes[missing.used]] >= 0).all():
        return text
    if missing.by == "number":
        return f"{text} It lacks those nodes' numbers."
    return (
        f"{text} Its nodes lie from {box_text(other.nodes)}, and these from {box_text(missing.nodes)}; see --tolerance."
    )
