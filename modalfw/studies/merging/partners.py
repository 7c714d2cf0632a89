"""Which setups are compared with each other, so that the work grows with their number and not with its square."""

from collections import defaultdict
from collections.abc import Sequence
from itertools import combinations

import numpy as np

_FEW_SETUPS = 12  # chosen: up to this many, all pairs are compared


def partners(sensors: Sequence[np.ndarray], worths: Sequence[np.ndarray], hubs: int) -> set[tuple[int, int]]:
    """Rising pairs of setups, which have these `sensors`, each of some worth.

    At every sensor, each setup that has it is paired with the `hubs` in which that sensor is worth most.
    """
    if len(sensors) <= _FEW_SETUPS:
        return set(combinations(range(len(sensors)), 2))
    holders = defaultdict(list)
    for setup, (own, worth) in enumerate(zip(sensors, worths, strict=True)):
        for sensor, value in zip(own.tolist(), worth.tolist(), strict=True):
            holders[sensor].append((-value, setup))
    return {
        (min(hub, setup), max(hub, setup))
        for ranked in map(sorted, holders.values())
        for _, hub in ranked[:hubs]
        for _, setup in ranked
        if setup != hub
    }
