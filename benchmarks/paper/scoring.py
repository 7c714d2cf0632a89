"""The paper's score: modes matched within 15 % in frequency, their mean MAC, and mean absolute percentage errors."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from cases import VERTICAL, Case

from modalfw import Engine, Mode, match_modes
from modalfw.data.mode import mac

TOLERANCE = 0.15
_RESAMPLES = 1000


@dataclass(frozen=True)
class Scores:
    errors: np.ndarray  # [records, modes, 3] MAC, and errors of frequency and damping in %; NaN if not matched
    reported: np.ndarray  # [records] modes, true or not

    @property
    def means(self) -> np.ndarray:
        """[4] the share of matched modes in %, and the three errors over those."""
        return _means(self.errors)

    @property
    def standard_errors(self) -> np.ndarray:
        """[4] of the means, by resampling the records."""
        count = len(self.errors)
        draws = _means(self.errors[np.random.default_rng(0).integers(count, size=(_RESAMPLES, count))])
        return np.ma.masked_invalid(draws).std(0).filled(np.nan)


def matched(case: Case, modes: Sequence[Mode]) -> dict[int, Mode]:
    """Found modes by the index of their true one, one to one. Within the tolerance, frequency and shape both count."""
    if not modes:
        return {}
    likeness = mac(case.shapes, np.array([vertical(mode) for mode in modes]))
    true = list(map(Mode, case.frequency_hz, case.damping_ratio, case.shapes))
    pairs = match_modes(true, modes, tolerance=TOLERANCE, least_mac=0, macs=likeness)
    return {index: modes[found] for index, found in pairs}


def vertical(mode: Mode) -> np.ndarray:
    assert mode.shape is not None
    return mode.shape[:, VERTICAL]


def score(engine: Engine, cases: Sequence[Case]) -> Scores:
    errors, reported = np.full((len(cases), len(cases[0].frequency_hz), 3), np.nan), []
    for case, rows in zip(cases, errors, strict=True):
        modes = engine.identify(case.record).modes
        reported.append(len(modes))
        for index, mode in matched(case, modes).items():
            ratios = np.array(
                [mode.frequency_hz / case.frequency_hz[index], mode.damping_ratio / case.damping_ratio[index]]
            )
            rows[index] = mac(case.shapes[index], vertical(mode)), *(100 * np.abs(ratios - 1))
    return Scores(errors, np.array(reported))


def _means(errors: np.ndarray) -> np.ndarray:
    """[..., 4] from [..., records, modes, 3]."""
    found = np.isfinite(errors[..., :1])
    with np.errstate(invalid="ignore"):
        means = np.nansum(errors, (-3, -2)) / found.sum((-3, -2))
    return np.concatenate([100 * found.mean((-3, -2)), means], -1)
