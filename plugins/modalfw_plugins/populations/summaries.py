"""What learning keeps in memory of each member, and robust figures over them."""

from typing import NamedTuple, TypeVar

import numpy as np

from modalfw import Geometry, Mode

Item = TypeVar("Item")
FEWEST = 5  # members that make a population; chosen
MOST = 200  # that are learnt from, since more add little; chosen
_FENCE = 1.5  # Tukey's, in interquartile ranges


class Summary(NamedTuple):
    number: int  # among the members
    channels: tuple[str, ...]
    geometry: Geometry | None
    modes: tuple[Mode, ...]  # in rising frequency


def sample(members: list[Item], count: int = MOST) -> list[Item]:
    """Evenly through the list, which may be a year's records in order."""
    return [members[index] for index in np.linspace(0, len(members) - 1, min(count, len(members))).round().astype(int)]


def unusual_limit(scores: list[float], least: float) -> float:
    """The score from which a member is unusual. It is higher where the members scatter more than their model says."""
    low, high = np.quantile(scores, [0.2, 0.7])  # below the upper quartile, since some members are damaged
    return float(max(least, high + _FENCE * (high - low)))


def robust_spread(values: np.ndarray) -> float:
    """The standard deviation, from the median absolute deviation."""
    return float(1.4826 * np.median(np.abs(values - np.median(values))))
