"""A load that repeats, as blows at even intervals or a shaker's stored noise do.

If it comes n times in the record, all its power lies in every n-th bin. The dense teeth of that comb trace the
resonances, so they are no machine's lines.
"""

from typing import NamedTuple

import numpy as np

_LEAST_TEETH = 12  # chosen
_LEAST_POWER = 0.7  # tuned: the share in the teeth; the evenly spaced modes of a cable leave more between them
_FEW_BLOWS = 32  # tuned: in the record
_FEW_CYCLES, _MANY_CYCLES = 24, 48  # tuned: between two blows


class Comb(NamedTuple):
    teeth: np.ndarray  # bins
    blows: float  # in the record, and so the bins from one tooth to the next

    def sparse_teeth(self, bins: int) -> list[tuple[float, float]]:
        """The cycles in the record of each tooth that would pass for a mode without damping, and its share to keep.

        They fade out gradually, since a step in the spectrum would look like a mode too.
        """
        cycles = np.arange(1, 0 if self.blows <= _FEW_BLOWS else min(_MANY_CYCLES, int(bins / self.blows)))
        kept = np.sin(np.interp(cycles, [_FEW_CYCLES, _MANY_CYCLES], [0, np.pi / 2])) ** 2
        return list(zip((cycles * self.blows).tolist(), kept.tolist(), strict=True))


def find_comb(peaks: np.ndarray, power: np.ndarray) -> Comb | None:
    """The comb among the rising `peaks`, if it holds most of the power, mainly beyond a machine's first harmonics."""
    if len(peaks) <= _LEAST_TEETH:
        return None
    gaps = np.diff(peaks)
    regular = np.abs(gaps - np.median(gaps)) <= 1
    if regular.sum() < max(_LEAST_TEETH, len(gaps) / 2):
        return None
    teeth, blows = peaks[np.append(regular, False) | np.append(False, regular)], gaps[regular].mean()
    dense = blows <= _FEW_BLOWS  # too dense for a machine's harmonics or a cable's modes
    if not dense and power[teeth[:, None] + [-1, 0, 1]].sum() < _LEAST_POWER * power[peaks[0] : peaks[-1]].sum():
        return None
    for known in (teeth[: len(teeth) // 4], teeth):  # the low teeth are the easiest to count
        cycles = np.maximum(np.rint(known / blows), 1)
        blows = known @ cycles / (cycles @ cycles)
    if dense:  # a tooth may lack neighbours that stand high
        return Comb(peaks[np.abs(peaks - blows * np.rint(peaks / blows)) <= 1], float(blows))
    return Comb(teeth, float(blows)) if np.average(cycles, weights=power[teeth]) > _FEW_CYCLES else None
