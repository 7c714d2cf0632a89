"""How a structure stands among its population."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple


class Unseen(NamedTuple):
    """A mode that the population has, and that the record does not show."""

    population_mode: int
    expected_hz: float  # where the population would have it in this member; no measurement


@dataclass(frozen=True)
class Membership:
    unusual: bool
    score: float  # how far it lies from the other members, in standard deviations
    place: tuple[float, float, float] | None = None  # metres, where an unusual member most likely differs
    design: int = 1  # which of the population's designs it has, from 1
    not_seen: tuple[Unseen, ...] = ()

    def to_dict(self) -> dict[str, Any]:
        return {
            "unusual": bool(self.unusual),
            "score": float(self.score),
            "place": None if self.place is None else list(map(float, self.place)),
            "design": int(self.design),
            "not_seen": [{"population_mode": int(mode), "expected_hz": float(hz)} for mode, hz in self.not_seen],
        }

    @classmethod
    def from_dict(cls, stored: Mapping[str, Any]) -> "Membership":
        place = None
        if stored["place"] is not None:
            x, y, z = map(float, stored["place"])
            place = x, y, z
        not_seen = tuple(Unseen(int(one["population_mode"]), float(one["expected_hz"])) for one in stored["not_seen"])
        return cls(bool(stored["unusual"]), float(stored["score"]), place, int(stored["design"]), not_seen)
