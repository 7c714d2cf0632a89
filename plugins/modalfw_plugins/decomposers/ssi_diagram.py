"""The `ssi` plugin with its stabilisation diagram, which the report draws."""

import numpy as np

from modalfw import Signals
from modalfw.mode import mac
from modalfw_plugins.classic.levels import levels, noise_scales
from modalfw_plugins.classic.stabilisation import Poles
from modalfw_plugins.decomposers import ssi

_FREQUENCY_CHANGE, _DAMPING_CHANGE, _LEAST_MAC = 0.01, 0.1, 0.98  # from one order to the next


class SsiWithDiagram(ssi.Ssi):
    def stabilisation(self, signals: Signals) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Each pole's model order, its frequency in Hz, and whether it is stable."""
        parts = []
        for level in levels(signals, noise_scales(signals), ssi._MOST_CHANNELS):
            channels, length = level.values.shape
            rows = int(np.clip(ssi._HANKEL_SIZE // channels, *ssi._BLOCK_ROWS))
            rows = max(min(self.block_rows or rows, length // (2 * channels)), 4)
            top = self.max_order or int(np.clip(length // ssi._SAMPLES_AN_ORDER, *ssi._MAX_ORDER))
            top = min(top, (rows - 1) * channels)
            orders = range(min(ssi._LOWEST_ORDER, top), top + 1, 2)
            poles = ssi._poles(ssi._observability(level.values, rows)[:, :top], orders, level)
            parts.append((poles.order, poles.frequency_hz, _stable(poles)))
        order, frequency_hz, stable = map(np.concatenate, zip(*parts, strict=True))
        return order, frequency_hz, stable


def _stable(poles: Poles) -> np.ndarray:
    """[K] True where the order below has a pole of much the same frequency, damping and shape."""
    return (
        (np.subtract.outer(poles.order, poles.order) == 2)
        & (np.abs(poles.frequency_hz / poles.frequency_hz[:, None] - 1) < _FREQUENCY_CHANGE)
        & (np.abs(poles.damping_ratio / poles.damping_ratio[:, None] - 1) < _DAMPING_CHANGE)
        & (mac(poles.shapes, poles.shapes) > _LEAST_MAC)
    ).any(1)
