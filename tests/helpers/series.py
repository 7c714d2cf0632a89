"""Series of results with chosen changes, for tests of monitoring."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np

from helpers import chain
from helpers.stand_ins import stand_in


def series(count, change=lambda index, state: None, *, dated=False, geometry=None, sensors=5):
    """`change(index, state)` may alter the state's `hz`, `damping`, `shapes`, `labels` and `source` in place."""
    rng = np.random.default_rng(0)
    for index in range(count):
        time = (datetime(2025, 1, 1) + timedelta(hours=index)).isoformat() if dated else None
        state = {
            "hz": chain.FREQUENCIES * (1 + 0.001 * rng.standard_normal(5)),
            "damping": 0.02 * np.exp(0.1 * rng.standard_normal(5)),
            "shapes": chain.SHAPES + 0.01 * rng.standard_normal((5, 5)),
            "labels": [None] * 5,
            "source": {"start_time": time},
        }
        change(index, state)
        shapes = [shape[:sensors] for shape in state["shapes"]]
        result = stand_in(f"r{index}", state["hz"], shapes, "abcde"[:sensors], geometry=geometry, **state["source"])
        modes = (
            replace(mode, damping_ratio=state["damping"][row], population_mode=state["labels"][row])
            for mode, row in zip(result.modes, np.argsort(state["hz"]), strict=True)
        )
        yield replace(result, modes=tuple(modes))


def scaled(name, factor, start, stop=np.inf):
    """A change that multiplies a part of the state, from one record to before another."""

    def change(index, state):
        if start <= index < stop:
            state[name] = state[name] * np.asarray(factor)

    return change
