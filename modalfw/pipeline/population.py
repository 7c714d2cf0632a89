"""The engine's dealings with a population stage."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import compress

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.membership import Membership
from modalfw.data.mode import Mode
from modalfw.data.record import Record
from modalfw.pipeline.guards import checked_decomposition, checked_fields
from modalfw.stages import Cleaned, Decomposition, Member, Population

DEFAULT = "shared-modes"


def member_of(record: Record, cleaned: Cleaned, found: Decomposition) -> Member:
    return Member(record.name, tuple(compress(record.channel_names, cleaned.kept)), cleaned.signals, found)


def revised(
    population: Population, member: Member, band: tuple[float, float] | None
) -> tuple[Decomposition, Membership | None]:
    """A mode outside the band is not called unseen."""
    found, membership = population.revise(member)
    found = checked_decomposition(found, member.signals)
    if membership is None:
        return found, None
    if not (isinstance(membership, Membership) and np.isfinite([membership.score, *(membership.place or ())]).all()):
        raise ValueError(f"{membership!r} is no Membership with a finite score and place")
    low, high = band or (0, np.inf)
    not_seen = tuple(one for one in membership.not_seen if low <= one[1] <= high)
    return found, Membership.from_dict(replace(membership, not_seen=not_seen).to_dict())  # in Python's own types


def known_shapes(
    population: Population, geometry: Geometry, modes: tuple[Mode, ...]
) -> Mapping[int, tuple[np.ndarray, float | None]]:
    shapes = population.expand(geometry, modes) if hasattr(population, "expand") else {}
    for shape, _ in shapes.values():
        checked_fields(np.asarray(shape)[None], 1, geometry)
    return shapes
