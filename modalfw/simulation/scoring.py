"""Found modes against true ones."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from modalfw.data.mode import Mode, mac
from modalfw.data.pairing import match_modes
from modalfw.simulation.truth import Truth


@dataclass(frozen=True)
class Score:
    """Errors are medians over the excited modes, a missed one counting as infinite. NaN where nothing applies."""

    records: int
    found_pct: float
    spurious_per_record: float
    frequency_error_pct: float
    damping_error_pct: float
    shape_error: float  # 1 - MAC on all nodes, along the observed axes
    frequency_coverage_pct: float  # how often the 95 % interval holds the truth
    damping_coverage_pct: float


def match(truth: Truth, modes: Sequence[Mode]) -> dict[int, Mode]:
    """The found modes by the index of their true one: one to one, near in frequency and alike at the sensors."""
    true = list(map(Mode, truth.frequency_hz, truth.damping_ratio, truth.sensor_shapes))
    # Between two true modes that fit equally well, the excited one is the likelier source.
    pairs = match_modes(true, modes, penalty=0.5 * ~truth.excited[:, None])
    return {index: modes[found] for index, found in pairs}


def score(trials: Iterable[tuple[Truth, Sequence[Mode]]]) -> Score:
    """Score pairs of a truth and the modes found. A mode that matches a faint true one is not spurious."""
    spurious, rows = [], []
    for truth, modes in trials:
        matched = match(truth, modes)
        spurious.append(len(modes) - len(matched))
        rows += [_errors(truth, int(index), matched.get(int(index))) for index in np.flatnonzero(truth.excited)]
    frequency, damping, shape, frequency_covered, damping_covered = np.array(rows, float).reshape(-1, 5).T
    return Score(
        records=len(spurious),
        found_pct=100 * _mean(np.isfinite(frequency)),
        spurious_per_record=_mean(np.array(spurious)),
        frequency_error_pct=100 * _median(frequency),
        damping_error_pct=100 * _median(damping),
        shape_error=_median(shape),
        frequency_coverage_pct=100 * _mean(frequency_covered),
        damping_coverage_pct=100 * _mean(damping_covered),
    )


def shape_error(truth: Truth, index: int, shape: np.ndarray) -> float:
    """1 - MAC between a shape [N,3] and a true one, along the observed axes."""
    axes = truth.observed_axes
    return float(1 - mac(truth.shapes[index][:, axes].ravel(), shape[:, axes].ravel()))


def _errors(truth: Truth, index: int, mode: Mode | None) -> list[float]:
    if mode is None:
        return [np.inf, np.inf, np.inf, np.nan, np.nan]
    true = np.array([truth.frequency_hz[index], truth.damping_ratio[index]])
    miss = np.abs([mode.frequency_hz, mode.damping_ratio] - true)
    deviations = np.array([mode.frequency_std_hz, mode.damping_std], float)
    covered = np.where(np.isnan(deviations), np.nan, miss <= 1.96 * deviations)
    return [*(miss / true), np.nan if mode.shape is None else shape_error(truth, index, mode.shape), *covered]


def _mean(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(known.mean()) if len(known) else np.nan


def _median(values: np.ndarray) -> float:
    known = values[~np.isnan(values)]
    return float(np.median(known)) if len(known) else np.nan
