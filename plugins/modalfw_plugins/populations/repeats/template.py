"""The modes of one structure, at sensors that stay where they are."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modalfw import Geometry, Mode, Signals
from modalfw_plugins.populations.weak.expectation import Expectation
from modalfw_plugins.populations.weak.revision import Revision, revise

# All chosen.
_LEAST_EVIDENCE = 10.0  # nats in all, for a record to be of this structure
_FURTHEST, _FURTHEST_SPREADS = 0.12, 5  # a structure whose frequencies all lie further off than both is another
_EVEN_ODDS = 3.2  # standard deviations at which a change is as likely as none
_SHIFT_ALLOWANCE = 1.0  # standard deviations by which a common shift counts for less: seasons have long tails


@dataclass(frozen=True, eq=False)
class Template:
    channels: tuple[str, ...]
    places: tuple[str, ...]  # of the sensors; none without a geometry
    expected: Expectation
    shift_spread: float
    limit: float = np.inf  # the score from which a record is unusual

    def columns(self, channels: Sequence[str], geometry: Geometry | None) -> list[int] | None:
        """Where a record's sensors are among these: by place, or else by name. Half of these may be missing."""
        own, known = (places_of(geometry), self.places) if geometry and self.places else (channels, self.channels)
        column = {key: index for index, key in enumerate(known)}
        return [column[key] for key in own] if column.keys() >= set(own) and 2 * len(own) >= len(known) else None

    def revise(self, signals: Signals, modes: Sequence[Mode], columns: list[int]) -> Revision:
        return revise(signals, modes, self.expected.at(self.expected.shapes[:, columns]), self.shift_spread)

    def evidence(self, revision: Revision) -> float:
        """In nats, for the record's being of this structure; 0 if it is not."""
        evidence = revision.shifts.presence[list(revision.expected)].clip(0, 2 * _LEAST_EVIDENCE).sum()
        near = abs(revision.shift) < max(_FURTHEST, _FURTHEST_SPREADS * self.shift_spread)
        return evidence * (near and evidence > _LEAST_EVIDENCE and len(revision.others) <= len(revision.expected) / 2)

    def score(self, revision: Revision) -> float:
        moved = np.sqrt(2 * max(revision.shifts.changed + _EVEN_ODDS**2 / 2, 0))
        return max(moved, abs(revision.shift) / self.shift_spread - _SHIFT_ALLOWANCE)


def places_of(geometry: Geometry) -> tuple[str, ...]:
    """A key for each sensor: the drawing's size, the place in it to a millimetre, and the direction."""
    corner = geometry.nodes.min(0)
    sizes = np.broadcast_to(geometry.nodes.max(0) - corner, geometry.sensor_directions.shape)
    rows = np.hstack([sizes, geometry.nodes[geometry.sensor_nodes] - corner, geometry.sensor_directions])
    twins = Counter[str]()
    keys = []
    for key in map(str, np.rint(1000 * rows).astype(int).tolist()):
        keys.append(f"{key} {twins[key]}")
        twins[key] += 1
    return tuple(keys)
