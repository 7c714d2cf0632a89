"""The simulated structures that the shipped gates and doubts are trained on. Only their records are used.

A likelihood cannot tell a peak of the load from a mode. So each structure also has a twin record under plain white
noise, which says what its other records should show. No true mode is looked at. The sizes and shares are chosen.
"""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np

from modalfw import Engine, InputError, Mode, Record, Signals, mac, match_modes
from modalfw.simulation import LOADS, STRUCTURES, log_uniform, one_of, simulate

_STREAM = 5_113  # keeps these seeds apart from the plain numbers that tests and benchmarks use
_RECORDS = 3  # of a structure
_STRUCTURES = (*STRUCTURES, "cable", "mast")  # more of those with whole ratios and close pairs
_TRANSIENT, _NONLINEAR_SHARE = ("pull-release", "impacts", "shake-decay", "vehicles", "bursts"), 0.55
_LOADS = (*LOADS, *_TRANSIENT, "pull-release", "walkers", "walkers", "rotor", "rotor", "rattle", "lock-in")
_LOADS_AT_ONCE = (1, 1, 1, 1, 2, 2, 3)
# Beyond what the simulator draws: dampers or soft ground, and as little as a cable has.
_HEAVY, _LIGHT, _ODD_SHARE, _ODD_CABLES = (0.04, 0.2), (0.0002, 0.003), 0.25, 0.7
_CROWDED_RATES, _CROWDED_MODES, _CROWDED_SHARE = (12, 100), 60, 0.25  # every mode under the Nyquist frequency rings
_TWIN_RATE = 100.0  # at most. The first mode is at 1 Hz, and none over 45 Hz is driven.


class Specimen:
    """One structure with its sensors."""

    def __init__(self, engine: Engine, seed: int, index: int) -> None:
        self.engine, self.seed = engine, (_STREAM, seed, index)
        self.rng = rng = np.random.default_rng(self.seed)
        structure = _STRUCTURES[index % len(_STRUCTURES)]
        self.settings: dict[str, Any] = {"structure": structure, "first_hz": 1.0}
        cable = structure == "cable"
        if rng.random() < (_ODD_CABLES if cable else _ODD_SHARE):
            light = log_uniform(rng, *_LIGHT) * rng.lognormal(0, 0.3, _CROWDED_MODES)
            heavy = [log_uniform(rng, *_HEAVY) if rng.random() < 0.4 else 10 * ratio for ratio in light]
            alike = log_uniform(rng, 0.04, 0.11)
            self.settings["damping"] = light if cable else one_of(rng, (light, heavy, heavy, alike))
        if rng.random() < (_ODD_CABLES if cable else _CROWDED_SHARE):
            self.settings |= {"fs": log_uniform(rng, *_CROWDED_RATES), "modes": _CROWDED_MODES}
        if cable and rng.random() < _ODD_CABLES:
            self.settings["sensors"] = int(rng.integers(1, 3))

        self._records: list[tuple[Record, bool]] = []
        for take in range(_RECORDS):
            loads = [one_of(rng, _LOADS) for _ in range(one_of(rng, _LOADS_AT_ONCE))]
            trouble = one_of(rng, ("none",) * 9 + ("drift", "overtones", "clocks", "units"))
            if loads[0] in _TRANSIENT and rng.random() < _NONLINEAR_SHARE:
                trouble = one_of(rng, ("overtones", "drift"))
            record = self._recorded(load="+".join(loads), take=take, trouble=trouble)
            self._records.append((record, trouble not in ("overtones", "drift")))

    def records(self) -> Iterator[tuple[Signals, bool]]:
        """The cleaned signals, and whether the structure is linear and stays the same in them."""
        for record, linear in self._records:
            with suppress(InputError):
                if (cleaned := self.engine.clean(record)).kept.all():
                    yield cleaned.signals, linear

    def twin(self, samples: int, **settings: Any) -> Signals | None:
        """None if a sensor stands still."""
        fs = min(self._records[0][0].fs, _TWIN_RATE)
        settings |= {"load": "white", "noise": 0.003, "noise_kind": "white", "faults": False}
        cleaned = self.engine.clean(self._recorded(fs=fs, duration_s=samples / fs, **settings))
        return cleaned.signals if cleaned.kept.all() else None

    def _recorded(self, **settings: Any) -> Record:
        return simulate(self.seed, **self.settings | settings).record


def paired(
    first: list[Mode], second: list[Mode], tolerance: np.ndarray | float, least_mac: float, costs: Any = 0.0
) -> list[tuple[int, int]]:
    """One-to-one pairs of indices, within a relative `tolerance` in frequency (one, or one for each of `first`)."""
    if not first or not second:
        return []
    frequencies = np.array([mode.frequency_hz for mode in first])
    shapes, others = (np.array([mode.sensor_shape for mode in modes]) for modes in (first, second))
    likeness = mac(shapes, others)
    # Modes within a half-width of each other can mix in any proportion, so a shape need only lie in their span.
    widths = frequencies * [mode.damping_ratio for mode in first]
    in_span = likeness.copy()
    for row, cluster in enumerate(np.abs(frequencies[:, None] - frequencies) < np.maximum.outer(widths, widths)):
        if cluster.sum() > 1:
            in_span[row] = mac(np.linalg.qr(shapes[cluster].T)[0].T, others).sum(0)
    # Among modes of one shape, as a cable's are, a pair must be far closer than chance would bring it.
    gaps = np.abs(frequencies - frequencies[:, None])
    gaps = np.where((mac(shapes, shapes) > least_mac) & (gaps > 2 * widths[:, None]), gaps, np.inf).min(1)
    tolerance = np.minimum(np.ravel(tolerance), (gaps / 6 + widths / 2) / frequencies)
    penalty, macs = (in_span - likeness) / (1 - least_mac) + costs, in_span * np.isfinite(costs)
    return match_modes(first, second, tolerance=tolerance, least_mac=least_mac, macs=macs, penalty=penalty)
