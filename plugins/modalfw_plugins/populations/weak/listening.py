"""Whittle's likelihood of each expected mode, on a grid of its frequency and damping.

A spatial filter passes the mode's expected shape and turns down its neighbours'. In cells of log frequency x, that one
signal has the power P in n FFT bins, and the spectrum

    b exp(slope x) m(x)        m = 1 + r L(x - shift)

with a peak of height r over a background of unknown level b. With b at its likeliest, for N bins in all,

    ln p = -sum of n (ln m + slope x) - N ln(sum of P exp(-slope x) / m)

Both sums are correlations with m, so one product gives every shift. A record of c cycles blurs a resonance with damping
z by Fejer's kernel. In closed form, as in the debiased likelihood of Sykulski and others (2019),

    L(x) = exp(2 x) Re(1 / s - (1 - exp(-s)) / s^2)        s = 2 pi c (z + i sinh x)
"""

from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from modalfw import Signals
from modalfw.dsp import channel_scales
from modalfw_plugins.populations.weak.expectation import Expectation

# All chosen.
CELL, REACH, _BAND = 0.002, 55, 120  # in log frequency; then in cells to each side, of the shifts and of the data
DAMPINGS = np.linspace(-1.5, 1.5, 11)  # logarithms, over the expected damping
_HEIGHTS, _HEIGHT_SPREAD = np.linspace(0, 9, 9), 1.5  # ln r: a peak is at least as high as its background
_FINER_HEIGHTS = np.linspace(-1.6, 1.6, 9)
_SLOPES, _SLOPE_COST = np.array([-5.0, -2, 0, 2, 5]), np.array([1.5, 0.7, 0, 0.7, 1.5])  # the cost is in nats
_NULL_AT = 0.75  # of the gap: a neighbour is turned down as much as it weighs there
_LEAK = 0.3  # of the background: cells where a neighbour gives more are left out
_STRETCHES, _STEADY = 32, 0.75  # a record whose power is less even than this over them has fewer independent bins

_CELLS = CELL * np.arange(-_BAND, _BAND + 1)
_OFFSETS = CELL * np.arange(-_BAND - REACH, _BAND + REACH + 1)
_TILTS = np.exp(-np.outer(_SLOPES, _CELLS))


class Heard(NamedTuple):
    """What the record alone says of modes at known frequencies."""

    dampings: np.ndarray  # [K, DAMPINGS] log likelihoods
    log_height: np.ndarray  # [K]
    shapes: np.ndarray  # [K, S] on the scale of the expected ones
    shape_variances: np.ndarray  # [K, S]


class Listening:
    """To the modes `wanted` [K] of an expectation. `evidence` [K, shifts] is the log Bayes factor of a peak there."""

    def __init__(self, signals: Signals, expected: Expectation, wanted: np.ndarray) -> None:
        self._expected, spectrum = expected.pick(wanted), signals.spectrum
        self._cycles = np.exp(self._expected.log_frequency) * signals.duration_s
        self._share = independent_share(signals)
        self._power, self._counts = np.zeros((2, len(wanted), len(_CELLS)))
        self._bands = []
        filters, clear, excess = _filters(expected, wanted, channel_scales(spectrum))
        for row, cycles in enumerate(self._cycles):
            low, high = np.ceil(cycles * np.exp(_CELLS[[0, -1]])).astype(int).clip(1, spectrum.shape[1] - 1)
            cells = np.rint(np.log(np.arange(low, high) / cycles) / CELL).astype(int) + _BAND
            signal = filters[row].astype(np.float32) @ spectrum[:, low:high]
            self._power[row] = np.bincount(cells, signal.real**2 + signal.imag**2, len(_CELLS))
            self._counts[row] = np.bincount(cells, minlength=len(_CELLS))
            self._bands.append((cells, signal, spectrum[:, low:high]))
        self._clear = clear
        self._counts *= clear
        self._power *= clear / (1 + excess) / (self._power.mean(1, keepdims=True) + 1e-100)

        peaks = self._peaks(_OFFSETS, self._expected.log_damping[:, None])
        spectra = 1 + (peaks.swapaxes(1, 2) * np.exp(_HEIGHTS)).astype(np.float32)  # [K, offsets, heights]
        tilted, bins = self._power[:, None] * _TILTS, self._counts.sum(1)[:, None]
        costs = np.outer(self._counts @ _CELLS, _SLOPES) + _SLOPE_COST
        sums = _windows(tilted) @ (1 / spectra)[:, None]  # [K, slopes, shifts, heights]
        fits = -bins[..., None, None] * np.log(sums + 1e-30) - costs[..., None, None]
        self._slopes = fits.max(3).argmax(1)
        flat = (-bins * np.log(tilted.sum(2) + 1e-30) - costs).max(1)
        self._gains = self._share * (fits.max(1) - _windows(self._counts) @ np.log(spectra) - flat[:, None, None])
        prior = -0.5 * ((_HEIGHTS - self._expected.log_height[:, None]) / _HEIGHT_SPREAD) ** 2
        self.evidence = _log_sum(self._gains + prior[:, None]) - _log_sum(prior)[:, None]

    def at(self, shifts: np.ndarray) -> Heard:
        """For the modes at these shifts [K] of their log frequencies."""
        rows, expected = np.arange(len(shifts)), self._expected
        nearest = np.rint(shifts / CELL).astype(int).clip(-REACH, REACH) + REACH
        heights = _HEIGHTS[self._gains[rows, nearest].argmax(1), None] + _FINER_HEIGHTS
        peaks = self._peaks((_CELLS - shifts[:, None])[:, None], expected.log_damping[:, None] + DAMPINGS)
        spectra = 1 + peaks[:, :, None].astype(np.float32) * np.exp(heights, dtype=np.float32)[:, None, :, None]
        tilted, counts = (
            one[:, None, :, None].astype(np.float32)
            for one in (self._power * _TILTS[self._slopes[rows, nearest]], self._counts)
        )
        fits = -(np.log(spectra) @ counts + counts.sum(2, keepdims=True) * np.log(1 / spectra @ tilted + 1e-30))[..., 0]
        usual = len(DAMPINGS) // 2
        best = fits[:, usual].argmax(1)
        gains = self._clear * (1 - 1 / spectra[rows, usual, best])  # Wiener's
        shapes, variances = np.zeros((2, *expected.shapes.shape))
        for row, (cells, signal, band) in enumerate(self._bands):
            # The regression of each channel on the filtered signal.
            weights, power = gains[row, cells], np.abs(signal) ** 2
            total = weights @ power + 1e-100
            shapes[row] = (band @ (weights * signal.conj())).real / total
            rest = np.abs(band - np.outer(shapes[row], signal)) ** 2 @ weights / (weights.sum() + 1e-100)
            variances[row] = rest / (2 * self._share) * (weights**2 @ power) / total / total
        return Heard(_log_sum(self._share * fits), heights[rows, best], shapes, variances)

    def _peaks(self, offsets: np.ndarray, log_dampings: np.ndarray) -> np.ndarray:
        """[K, dampings, offsets] L, with the area that gives the expected damping a height of 1."""

        def blurred(at: np.ndarray | float, logs: np.ndarray) -> np.ndarray:
            damping = np.hypot(np.exp(logs), CELL / 3)[..., None]  # a cell blurs it too
            s = (2 * np.pi * self._cycles[:, None, None] * (damping + 1j * np.sinh(at))).astype(np.complex64)
            return ((1 - (1 - np.exp(-s)) / s) / s).real

        return np.exp(2 * offsets) * blurred(offsets, log_dampings) / blurred(0, self._expected.log_damping[:, None])


def _filters(expected: Expectation, wanted: np.ndarray, floors: np.ndarray) -> tuple[np.ndarray, ...]:
    """[K,S] the filters of least variance (Capon) that pass each wanted shape.

    With them come the cells [K, cells] that no neighbour claims, and the share of power that neighbours add to each.
    """
    shapes = expected.shapes / floors
    sizes = np.linalg.norm(shapes, axis=1, keepdims=True) + 1e-100
    shapes /= sizes
    gram, gaps = shapes @ shapes.T, expected.log_frequency - expected.log_frequency[wanted, None]
    own, widths = np.eye(len(shapes))[wanted], np.exp(expected.log_damping)
    heights = np.exp(expected.log_height) * (1 - own)
    near = heights / (1 + (_NULL_AT * gaps / widths) ** 2)
    mixes = np.linalg.solve(np.eye(len(shapes)) + near[..., None] * gram, own[..., None])[..., 0]
    passed = mixes @ gram
    leaks = heights * passed**2 / ((mixes * passed).sum(1, keepdims=True) + 1e-100)
    apart = np.abs(_CELLS - gaps[..., None])
    leaks = leaks[..., None] / (1 + (apart / widths[:, None]) ** 2)
    clear = ~((leaks > _LEAK) & (apart < np.abs(_CELLS))).any(1)
    usual = 1 + np.exp(expected.log_height[wanted, None]) / (1 + (_CELLS / widths[wanted, None]) ** 2)
    filters = mixes @ shapes / floors / ((passed * own).sum(1, keepdims=True) * sizes[wanted] + 1e-100)
    return filters, clear, leaks.sum(1) / usual


def independent_share(signals: Signals) -> float:
    """The share of the time in which the structure moves, as E(e)^2 / E(e^2) of the energy e of a stretch."""
    stretches = signals.values[: len(signals.values) // _STRETCHES * _STRETCHES].reshape(_STRETCHES, -1)
    energies = np.einsum("ij,ij->i", stretches, stretches).astype(float)
    return min(energies.mean() ** 2 / (energies**2).mean() / _STEADY, 1.0)


def _windows(values: np.ndarray) -> np.ndarray:
    """[..., shifts, offsets] the cells [..., cells] as each shift sees them."""
    padded = np.zeros((*values.shape[:-1], len(_CELLS) + 4 * REACH), np.float32)
    padded[..., 2 * REACH : -2 * REACH] = values
    return np.ascontiguousarray(sliding_window_view(padded, len(_OFFSETS), -1))


def _log_sum(values: np.ndarray) -> np.ndarray:
    most = values.max(-1)
    return most + np.log(np.exp(values - most[..., None]).sum(-1))
