"""The sensors of all setups, each once. Those that several setups share are the references."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.sparse import bmat, csr_array
from scipy.sparse.csgraph import connected_components

from modalfw.base.arrays import read_only
from modalfw.base.errors import InputError
from modalfw.data.geometry import Geometry, are_node_numbers
from modalfw.data.names import are_unnamed, natural_key, place_name

_PARALLEL = np.cos(np.radians(2))
_NEGATIVE = re.compile(r"-(?=[XYZ]$)")
_SAME_POINT = 1e-4  # of the structure's size


class Layout(NamedTuple):
    """One setup's sensors."""

    name: str
    channels: Sequence[str]
    places: Sequence[str] | None  # as in `Record`
    geometry: Geometry | None


class Placement(NamedTuple):
    """Where a setup's channels are among the joined sensors."""

    sensors: np.ndarray  # [S]
    signs: np.ndarray  # [S] -1 for a channel that points the other way


class Joined(NamedTuple):
    names: list[str]
    geometry: Geometry | None
    placements: list[Placement]

    @property
    def setups_at(self) -> np.ndarray:
        """[setups, sensors] True where the setup has the sensor."""
        present = np.zeros((len(self.placements), len(self.names)), bool)
        for row, placement in zip(present, self.placements, strict=True):
            row[placement.sensors] = True
        return present


def join_sensors(layouts: Sequence[Layout]) -> Joined:
    """By node and direction, or by name if no setup has a geometry. The order of the setups does not matter."""
    drawings = [layout.geometry for layout in layouts if layout.geometry]
    if 0 < len(drawings) < len(layouts):
        bare = next(layout.name for layout in layouts if not layout.geometry)
        raise InputError(f"{bare!r} has no geometry, and other setups have one; give one for all with --geometry.")
    joined = _by_place(layouts, drawings) if drawings else _by_name(layouts)
    at = csr_array(joined.setups_at)
    count, family = connected_components(bmat([[None, at], [at.T, None]]))
    family = family[: len(layouts)]
    if count > 1:
        apart = family == np.bincount(family).argmin()
        names = ", ".join(repr(layout.name) for layout, alone in zip(layouts, apart, strict=True) if alone)
        shared = "node and direction" if drawings else "channel name"
        raise InputError(f"No {shared} of {names} is in the other setups, so there is no reference to scale them by.")
    return joined


def check_named(layouts: Sequence[Layout]) -> None:
    """Refuse setups whose channels are told apart by their column alone."""
    numbered = [layout.name for layout in layouts if are_unnamed(layout.channels) and not layout.places]
    if len(numbered) > 1:
        raise InputError(
            f"The channels of {numbered[0]!r} are only numbered, so its references are unknown; "
            "name each channel after its place, or store a geometry in each record."
        )


def _by_name(layouts: Sequence[Layout]) -> Joined:
    """Or by the node and direction that each file states, unless those merely number the columns."""
    stated = [[_NEGATIVE.sub("+", place) for place in layout.places or ()] for layout in layouts]
    distinct = all(len({*own} - {""}) == len(layout.channels) for own, layout in zip(stated, layouts, strict=True))
    if distinct and len({place for own in stated for place in own}) > max(map(len, stated)):
        labels: list[Sequence[str]] = list(stated)
        signs = [
            np.where(np.array(own) == layout.places, 1.0, -1.0) for own, layout in zip(stated, layouts, strict=True)
        ]
    else:
        check_named([layout._replace(places=None) for layout in layouts])
        labels, signs = [layout.channels for layout in layouts], [np.ones(len(layout.channels)) for layout in layouts]
    names = sorted({name for own in labels for name in own}, key=lambda name: (natural_key(name), name))
    numbers = {name: number for number, name in enumerate(names)}
    return Joined(
        names, None, list(map(Placement, [np.array([numbers[name] for name in own]) for own in labels], signs))
    )


def _by_place(layouts: Sequence[Layout], drawings: Sequence[Geometry]) -> Joined:
    whole, sensor_nodes = _one_drawing(drawings)
    nodes, directions = np.concatenate(sensor_nodes), np.vstack([drawing.sensor_directions for drawing in drawings])
    channels = [name for layout in layouts for name in layout.channels]
    telling = [not are_unnamed(layout.channels) for layout in layouts for _ in layout.channels]

    # A sensor points as its channels do; if they disagree, along the positive axis.
    axes = np.abs(directions).round(6).argmax(1)
    backwards = directions[np.arange(len(axes)), axes] < 0
    firsts: list[int] = []
    on_node: dict[int, list[int]] = defaultdict(list)
    numbers = np.empty(len(nodes), int)
    for channel in np.lexsort((*directions.T, backwards, axes, nodes)).tolist():
        here = on_node[nodes[channel]]
        same = [number for number in here if abs(directions[firsts[number]] @ directions[channel]) > _PARALLEL]
        numbers[channel] = same[0] if same else len(firsts)
        if not same:
            here.append(len(firsts))
            firsts.append(channel)
    signs = np.sign((directions * directions[firsts][numbers]).sum(1))

    names = [place_name(nodes[first], directions[first]) for first in firsts]
    called = set(zip(channels, numbers.tolist(), strict=True))
    uses = Counter(name for name, _ in called)
    forwards: dict[int, list[str]] = defaultdict(list)
    for name, number, sign in zip(channels, numbers.tolist(), signs, strict=True):
        forwards[number] += [name] * bool(sign > 0)
    for number, first in enumerate(firsts):
        if telling[first] and uses[channels[first]] == 1:
            names[number] = min(forwards[number])
    if len(set(names)) < len(names):
        names = [place_name(nodes[first], directions[first]) for first in firsts]

    ends = np.cumsum([len(layout.channels) for layout in layouts])[:-1]
    return Joined(
        names,
        replace(whole, sensor_nodes=read_only(nodes[firsts]), sensor_directions=read_only(directions[firsts])),
        list(map(Placement, np.split(numbers, ends), np.split(signs, ends))),
    )


def _one_drawing(drawings: Sequence[Geometry]) -> tuple[Geometry, list[np.ndarray]]:
    """The whole structure, and each setup's sensor nodes in it. Drawings that differ join where nodes coincide."""
    from scipy.spatial import KDTree

    whole = max(drawings, key=lambda drawing: (len(drawing.nodes), len(drawing.edges)))
    reach = _SAME_POINT * np.ptp(np.vstack([drawing.nodes for drawing in drawings]), axis=0).max() + 1e-12
    sensor_nodes, drawn = [], set(map(frozenset, whole.edges.tolist()))
    for drawing in drawings:
        numbers = np.arange(len(drawing.nodes))
        if np.abs(drawing.nodes - whole.nodes[: len(numbers)]).max() > reach:
            distances, numbers = KDTree(whole.nodes).query(drawing.nodes)
            new = distances > reach
            numbers[new] = len(whole.nodes) + np.arange(new.sum())
            whole = replace(
                whole,
                nodes=read_only(np.vstack([whole.nodes, drawing.nodes[new]])),
                fixed=read_only(np.vstack([whole.fixed, drawing.fixed[new]])),
                node_numbers=read_only(_joined_node_numbers(whole, drawing, new)),
            )
        edges = [] if np.array_equal(numbers[drawing.edges], whole.edges) else numbers[drawing.edges].tolist()
        if further := [edge for edge in edges if frozenset(edge) not in drawn]:
            drawn.update(map(frozenset, further))
            whole = replace(whole, edges=read_only(np.vstack([whole.edges, further])))
        sensor_nodes.append(numbers[drawing.sensor_nodes])
    return whole, sensor_nodes


def _joined_node_numbers(whole: Geometry, drawing: Geometry, new: np.ndarray) -> np.ndarray:
    """None are left if a node has no number, or the drawings give one number to two nodes."""
    joined = np.r_[whole.node_numbers, drawing.node_numbers[new[: len(drawing.node_numbers)]]]
    return joined if len(joined) == len(whole.nodes) + new.sum() and are_node_numbers(joined.tolist()) else joined[:0]
