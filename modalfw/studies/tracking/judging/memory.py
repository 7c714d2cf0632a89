"""The latest records that a watch learns from, and which of them it may trust."""

from dataclasses import dataclass

import numpy as np

# Tuned with the constants of `limits`.
REFERENCE = 500  # records
_QUARANTINE = 24  # records that must follow one, before it is learnt from
_LOOKING_BACK = 72  # records that the rules are given
_LASTING = 4  # records in alert, from which they are no passing outliers
_ENOUGH = 100  # records to learn from, unless the baseline had fewer
HOLDING = 0.75  # the factor on the limits of an alert that is open


@dataclass
class Memory:
    """Arrays with a row for each record. The first holds the values [records, M, ...] of M modes."""

    arrays: list[np.ndarray]
    flagged: np.ndarray  # [records, M]
    withheld: np.ndarray  # [records, M]
    enough: np.ndarray  # [M]
    waiting: int = 0  # the last records, which are in quarantine

    @classmethod
    def of(cls, baseline: list[np.ndarray]) -> "Memory":
        arrays = [array[-REFERENCE:] for array in baseline]
        flagged = np.zeros(arrays[0].shape[:2], bool)
        return cls(arrays, flagged, flagged.copy(), np.minimum(_seen(arrays[0]).sum(0), _ENOUGH))

    def add(self, block: list[np.ndarray]) -> tuple[int, list[np.ndarray]]:
        """Returns the block after some earlier records, and their number."""
        earlier = min(len(self.arrays[0]), _LOOKING_BACK)
        self.arrays = [np.concatenate(pair) for pair in zip(self.arrays, block, strict=True)]
        return earlier, [array[-earlier - len(block[0]) :] for array in self.arrays]

    def advance(self, flagged: np.ndarray, in_alert: np.ndarray) -> tuple[int, np.ndarray]:
        """With the verdicts on the added block. Returns how many records left quarantine, and who may learn."""
        self.flagged = np.vstack([self.flagged, flagged])
        self.waiting += len(flagged)
        self.withheld = np.vstack([self.withheld, np.zeros_like(flagged)])
        lasting = self.flagged[-self.waiting :].sum(0) >= _LASTING
        if lasting.any():
            rows = np.arange(self.waiting)[:, None]
            first = self.flagged[-self.waiting :].argmax(0) - _QUARANTINE
            last = self.waiting - self.flagged[: -self.waiting - 1 : -1].argmax(0)
            self.withheld[-self.waiting :] |= lasting & (rows >= first) & (rows < last)
        cleared = max(self.waiting - _QUARANTINE, 0)
        self.waiting -= cleared
        kept = slice(-REFERENCE - self.waiting, None)
        self.arrays = [array[kept] for array in self.arrays]
        self.flagged, self.withheld = self.flagged[kept], self.withheld[kept]
        return cleared, ~in_alert & (_seen(self.healthy()[0]).sum(0) >= np.maximum(self.enough, 1))

    def healthy(self) -> list[np.ndarray]:
        """The records that have left quarantine, with NaN for the values that are withheld."""
        values, *others = (array[: len(self.withheld) - self.waiting] for array in self.arrays)
        values = values.copy()
        values[self.withheld[: len(values)]] = np.nan
        return [values, *others]


def _seen(values: np.ndarray) -> np.ndarray:
    return np.isfinite(values).any(tuple(range(2, values.ndim)))
