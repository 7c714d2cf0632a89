"""Products of a series' overlapping windows, without ever storing the windows."""

import numpy as np
from numpy.lib.stride_tricks import as_strided


class Windows:
    """Row t holds samples t to t + lags - 1 of a series [N, R], side by side."""

    def __init__(self, series: np.ndarray, lags: int) -> None:
        self.lags, self.width, self.count = lags, series.shape[1], len(series) - lags + 1
        self._turns = -(-self.count // lags)
        self.series = np.zeros((self._turns * lags + lags, self.width), series.dtype)
        self.series[: len(series)] = series
        row, item = self.series.strides
        self._rows = as_strided(self.series, (self.count + 1, lags * self.width), (row, item))
        # Every lags-th row is adjacent in memory, so BLAS takes these as they lie.
        self._phases = as_strided(self.series, (lags, self._turns, lags * self.width), (row, lags * row, item))

    def times(self, matrix: np.ndarray) -> np.ndarray:
        """[count, K] the rows' first len(matrix) entries, times `matrix`."""
        product = np.empty((self._turns, self.lags, matrix.shape[1]), self.series.dtype)
        np.matmul(self._phases[..., : len(matrix)], matrix, out=product.swapaxes(0, 1))
        return product.reshape(-1, matrix.shape[1])[: self.count]

    def gram(self, weights: np.ndarray) -> np.ndarray:
        """The weighted sum of each row's outer product with itself; fast if the weights [count] seldom change."""
        width = self.width
        last = np.zeros((self._turns * self.lags, width), self.series.dtype)
        np.multiply(self.series[self.lags - 1 :][: self.count], weights[:, None], out=last[: self.count])
        by_phase = np.conjugate(last, out=last).reshape(self._turns, self.lags, width).transpose(1, 2, 0)
        gram = np.empty((self.lags * width,) * 2, self.series.dtype)
        gram[-width:] = (by_phase @ self._phases).sum(0)
        gram[:, -width:] = gram[-width:].conj().T

        # A block differs from the next one down its diagonal only through the rows where the weight steps.
        steps = np.diff(weights, prepend=0, append=0)
        at = np.flatnonzero(steps)
        edges = self._rows[at, :-width]
        change = (edges.conj().T * steps[at]) @ edges
        for start in range(len(change) - width, -1, -width):
            block = slice(start, start + width)
            gram[block, :-width] = gram[start + width : start + 2 * width, width:] + change[block]
        return gram
