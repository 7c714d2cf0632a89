"""Values that were read more often than the sensor renewed them.

They change at times c_k that lie near a lattice of period h. The local mean of exp(2 pi i c_k / h) has a length near 1
if so, and its angle follows the lattice's phase, even if h is a little off. Each cycle then keeps its middle row.
"""

import numpy as np

_HEAD_ROWS = 4096  # chosen: looked at first, so that other tables cost nothing
_LEAST_READS = 1.5  # chosen: of each value; with fewer, the changes are too blurred to show the lattice
_AVERAGED = 25  # chosen: changes; h may then be 2 % off
_EDGE = 0.3  # derived: cycles from the middle; two even reads a cycle come within 0.25
_LEAST_COHERENCE = 0.5  # derived: 25 random phases give 0.18, and even reads at twice the rate 0.64


def polled_rows(
    samples: np.ndarray, ticks: np.ndarray
) -> tuple[np.ndarray, np.ndarray, tuple[np.ndarray, np.ndarray]] | None:
    """The rows to keep; the number of each one's sample; and the number and the tick of each change."""
    head = samples[:_HEAD_ROWS]
    if _LEAST_READS * np.count_nonzero((head[1:] != head[:-1]).any(1)) > len(head):
        return None
    from scipy.ndimage import uniform_filter1d

    changed = np.flatnonzero((samples[1:] != samples[:-1]).any(1))
    changes = (ticks[changed] + ticks[changed + 1]) / 2
    if len(changes) < 4 * _AVERAGED or np.quantile(np.diff(changed), 0.6) < _LEAST_READS:
        return None
    periods = np.diff(changes)
    period = np.median((changes[_AVERAGED:] - changes[:-_AVERAGED]) / _AVERAGED)
    if not period > 0 or not (single := np.abs(periods / period - 1) < 0.5).any():
        return None
    # Values that were missed, or came twice by chance, lengthen the mean period.
    trials = np.geomspace(0.8 * min(period, periods[single].mean()), 1.02 * period, 64)
    blocks = changes[: min(len(changes) // _AVERAGED, 40) * _AVERAGED].reshape(-1, _AVERAGED)
    period = max(trials, key=lambda trial: np.abs(np.exp(2j * np.pi * blocks / trial).sum(1)).mean())
    phasors = uniform_filter1d(np.exp(2j * np.pi * changes / period), _AVERAGED, mode="constant")
    if np.abs(phasors).mean() < _LEAST_COHERENCE or ticks[-1] / period > len(ticks):
        return None
    cycles = ticks / period - np.interp(ticks, changes, np.unwrap(np.angle(phasors))) / (2 * np.pi)
    cycles -= np.floor(cycles.min())
    aside = np.abs(cycles % 1 - 0.5)
    by_nearness = np.argsort(aside, kind="stable")
    slots, firsts = np.unique(np.floor(cycles[by_nearness]), return_index=True)
    rows = by_nearness[firsts]
    # A cycle that was not read may have caught a neighbour's row at its edge.
    same = np.diff(np.searchsorted(changed, rows)) == 0
    kept = (aside[rows] < _EDGE) | ~(np.r_[same, False] | np.r_[False, same])
    first = slots[kept][0]
    return rows[kept], slots[kept] - first, (np.round((cycles[changed] + cycles[changed + 1]) / 2) - first, changes)
