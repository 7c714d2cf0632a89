"""A record's smoothed cross-spectra, and the spectra that its modes imply."""

from collections.abc import Sequence
from functools import cached_property

import numpy as np
from scipy.ndimage import convolve1d

from modalfw.data.mode import Mode

SHOWN_VALUES = 3  # singular values
_STEPS = (0.002, 0.006)  # the finest and coarsest relative spacing of the lines
_KERNEL = np.array([1.0, 2, 3, 2, 1])  # over neighbouring lines
_SPARE_DIRECTIONS = 12  # beyond the shapes, in a record of many channels
_REACH, _LEAST_REACH = 7.0, 12  # half-widths, and lines, on each side of a mode in which its model is fitted
_PLAIN_LINES = 1000  # if there are no modes
_LONG = 4096  # samples, from which a line holds at least two FFT bins


class Spectra:
    """One-sided densities in dB of the record's unit squared per Hz, on lines whose spacing grows with frequency.

    The model takes each mode's frequency, damping and shape as reported, and fits only its height and its background.
    """

    def __init__(self, spectrum: np.ndarray, fs: float, samples: int, scale: float, modes: Sequence[Mode]) -> None:
        self._offset_db = 20 * np.log10(scale) + 10 * np.log10(2 / fs)
        bin_hz = fs / samples
        self._natural = np.array([mode.frequency_hz for mode in modes]) / bin_hz
        damping = np.array([mode.damping_ratio for mode in modes])
        self._damping = np.clip(damping, 0.3 / self._natural, 1.0)
        step = float(np.clip(np.median(damping) / 4, *_STEPS)) if modes else 0.0
        # Lines get no finer below the lowest mode: with few bins in them, noise would look like a rise.
        finest = step * self._natural.min() if modes else spectrum.shape[1] / _PLAIN_LINES
        self._edges = _edges(spectrum.shape[1], step, max(round(finest), 1 + (samples >= _LONG)))
        self.frequency_hz = self._smoothed((self._edges[:-1] + self._edges[1:] - 1) / 2) * bin_hz

        shapes = np.array([mode.sensor_shape for mode in modes]).reshape(len(modes), len(spectrum))
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
        if len(spectrum) > len(modes) + _SPARE_DIRECTIONS:
            basis = _leading_directions(spectrum, shapes)
            spectrum, shapes = basis.astype(np.float32) @ spectrum, shapes @ basis.T
        self._shapes = shapes
        groups = (group.astype(complex) for group in np.split(spectrum, self._edges, axis=1)[1:-1])
        self._cross = self._smoothed(np.array([group @ group.conj().T / group.shape[1] for group in groups]))

    @cached_property
    def singular_values_db(self) -> np.ndarray:
        """[up to 3, lines], the largest first."""
        return self._db(np.linalg.eigvalsh(self._cross)[:, ::-1][:, :SHOWN_VALUES].T)

    @cached_property
    def near(self) -> np.ndarray:
        """[M, lines] True where a mode's model is fitted."""
        lines = np.arange(len(self.frequency_hz))
        ratio = self._edges[:-1] / self._natural[:, None]
        by_lines = np.abs(lines - np.abs(ratio - 1).argmin(1)[:, None]) <= _LEAST_REACH
        return by_lines | (np.abs(np.log(ratio)) <= np.minimum(_REACH * self._damping, 0.5)[:, None])

    def of_modes_db(self) -> tuple[np.ndarray, np.ndarray]:
        """[M, lines] twice: the spectrum of a mix of channels that passes one mode and little else, and its model."""
        heights, floors = self._heights_and_floors
        levels = (self.near @ self._curves.T) * heights / self.near.sum(1, keepdims=True)  # [near which, of which]
        noise = (floors + 1e-4 * levels.sum(1))[:, None, None] * np.eye(self._shapes.shape[1])
        mixes = np.linalg.solve(self._implied(levels) + noise, self._shapes[..., None])[..., 0]
        mixes /= (mixes * self._shapes).sum(1, keepdims=True)
        heights, floors = self._fitted(mixes)
        model = (mixes @ self._shapes.T) ** 2 * heights @ self._curves + floors[:, None]
        return self._db(self._powers(mixes)), self._db(model)

    def model_db(self) -> np.ndarray:
        """[lines] the model's first singular value, with NaN far from any mode."""
        heights, floors = self._heights_and_floors
        fitted, model = self.near.any(0), np.full(len(self.frequency_hz), np.nan)
        cross = self._implied(self._curves[:, fitted].T * heights)
        weights = (self._curves * self.near)[:, fitted] + 1e-30
        model[fitted] = np.linalg.eigvalsh(cross)[:, -1] + np.exp(np.log(floors) @ weights / weights.sum(0))
        return self._db(model)

    def _implied(self, levels: np.ndarray) -> np.ndarray:
        """[K, S, S] the cross-spectra of the modes at `levels` [K, M]."""
        return (levels[:, None] * self._shapes.T) @ self._shapes

    def _powers(self, mixes: np.ndarray) -> np.ndarray:
        return np.maximum(((self._cross.real @ mixes.T) * mixes.T).sum(1).T, 1e-30)

    @cached_property
    def _heights_and_floors(self) -> tuple[np.ndarray, np.ndarray]:
        return self._fitted(self._shapes)

    @cached_property
    def _curves(self) -> np.ndarray:
        """[M, lines] resonances, smoothed as the data are. Far tails fall away, since the load there is unknown."""
        inside = self._edges[:-1, None] - 0.5 + np.diff(self._edges)[:, None] * (np.arange(16) + 0.5) / 16
        ratio, damping = (inside / self._natural[:, None, None]) ** 2, self._damping[:, None, None]
        curves = 4 * damping**2 * ratio * np.minimum(ratio, 2) / ((1 - ratio) ** 2 + 4 * damping**2 * ratio)
        return self._smoothed(curves.mean(2).T).T

    def _fitted(self, mixes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """[M] heights and [M] backgrounds, by multiplicative steps up the Whittle likelihood of each mode's mix."""
        powers, overlaps, own = self._powers(mixes), (mixes @ self._shapes.T) ** 2, self._curves * self.near
        heights = (powers * own).sum(1) / (self._curves * own).sum(1)
        floors = 0.5 * np.where(self.near, powers, np.inf).min(1)
        for _ in range(40):
            inverse = self.near / (overlaps * heights @ self._curves + floors[:, None])
            excess = powers * inverse**2
            heights = heights * (excess * own).sum(1) / (inverse * own).sum(1)
            floors = np.maximum(floors * excess.sum(1) / inverse.sum(1), 1e-30)
        return heights, floors

    def _smoothed(self, values: np.ndarray) -> np.ndarray:
        return convolve1d(values, _KERNEL / _KERNEL.sum(), axis=0, mode="nearest")

    def _db(self, power: np.ndarray) -> np.ndarray:
        return 10 * np.log10(np.maximum(power, 1e-30)) + self._offset_db


def _edges(bins: int, step: float, least: int) -> np.ndarray:
    edges = [1]
    while (edge := edges[-1] + max(least, round(step * edges[-1]))) <= bins:
        edges.append(edge)
    return np.array(edges)


def _leading_directions(spectrum: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """[K, S] orthonormal rows that span the shapes and the strongest of the rest."""
    strongest = np.linalg.eigh((spectrum @ spectrum.conj().T).real)[1][:, -_SPARE_DIRECTIONS:]
    return np.linalg.qr(np.hstack([shapes.T, strongest]))[0].T
