"""Whether poles explain a mode's signal. It knows no kinds of load, only that their spectrum is smooth.

The periodogram I is averaged in groups of m independent values, and fitted by Whittle's likelihood with

    S(k) = (a + a' k) R(k) + sum over neighbours of b_j R_j(k) + c + c' k,    R = k^4 / ((f^2 - k^2)^2 + 4 w^2 k^2)

whose poles are given, and whose levels are free but not negative. With g = I / S, the deviance m (g - 1 - log g) of a
group is half a chi-squared variable if the poles are right. Frequencies are in FFT bins.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import optimize, special

from modalfw.dsp import ResonanceFit, energy
from modalfw_plugins.estimators.likelihood.band import Band
from modalfw_plugins.estimators.likelihood.spectra import LEAKAGE, Pole

# Sizes, all chosen.
_REACH_SHARE, _REACH_WIDTHS = 0.3, 32  # to each side: at most this share of the frequency, and these half-widths
_LEAST_BINS, _LEAST_WIDTHS = 48, 3  # and at least these
_FINEST = 1 / 800  # of the frequency: the size of a group, unless the peak needs smaller ones
_OUTSIDE, _REWEIGHTINGS = 3, 3  # neighbours beyond the window; rounds of least squares
_LINE_SPANS = (3, 9)  # groups over which an excess is sought
_NEAR = 12  # half-widths within which a pole answers for the spectrum
_DOUBLING, _MOST_EXCESS = 0.02, 5.0  # the misfit that doubles a variance, and a bound in such steps; tuned
_LINE_DEVIANCE = 8.0  # derived: chance passes it once in 30,000


@dataclass(frozen=True, eq=False)
class Periodogram:
    neighbours: list[Pole]  # nearest first
    spectrum: np.ndarray  # [G size] of the mode's signal
    size: int  # of a group
    centres: np.ndarray  # [G]
    power: np.ndarray  # [G]
    freedom: float  # m; under a load that comes and goes, neighbouring bins are not independent

    @classmethod
    def of(cls, band: Band, around: ResonanceFit) -> "Periodogram":
        centre, width, burstiness = min(around.centre, band.spectra.length / 2), around.width, max(around.burstiness, 1)
        reach = max(min(_REACH_SHARE * centre, _REACH_WIDTHS * width), _LEAST_BINS, _LEAST_WIDTHS * width)
        low = int(max(centre - reach, _REACH_SHARE * centre, 2))
        spectrum = band.spectrum(low, int(centre + reach) + 1)
        size = int(max(min(max(min(width / 4, _FINEST * centre), 2 * burstiness), len(spectrum) / 8), 1))
        spectrum = spectrum[: len(spectrum) // size * size]
        power = energy(spectrum).reshape(-1, size).mean(1, dtype=float) + 1e-30
        centres, neighbours = low + size * np.arange(0.5, len(power)) - 0.5, band.spectra.poles(band.index, band.joined)
        count = _OUTSIDE + sum(abs(natural - centre) < reach for natural, _ in neighbours)
        return cls(neighbours[:count], spectrum, size, centres, power, max(size / burstiness, 1))


@dataclass(frozen=True, eq=False)
class Check:
    seen: Periodogram
    fit: ResonanceFit
    model: np.ndarray  # [G] S
    own: np.ndarray  # [G] its first term
    used: np.ndarray  # [G] False under lines of the load

    @cached_property
    def ratios(self) -> np.ndarray:
        return self.seen.power / self.model

    @cached_property
    def away(self) -> np.ndarray:
        """[G] from the pole, in half-widths as far as the groups resolve those."""
        return (self.seen.centres - self.fit.centre) / max(self.fit.width, _LEAST_WIDTHS, self.seen.size)

    @cached_property
    def lines(self) -> np.ndarray:
        """[G] True where there is surely more power than the poles give."""
        excess = [span * _divergence(np.maximum(_smoothed(self.ratios, span), 1)) for span in _LINE_SPANS]
        return np.maximum(*excess) * self.seen.freedom > _LINE_DEVIANCE

    def without_lines(self) -> "Check":
        return check(self.seen, self.fit, ~self.lines) if self.lines.any() else self

    @property
    def deviance(self) -> float:
        """Nats beyond chance. A line costs what finding it took, and half a nat for each group that it hides."""
        span, hidden = _LINE_SPANS[0], ~self.used
        ratios, freedom = _smoothed(np.where(hidden, 1, self.ratios), span), self.seen.freedom
        lines = _LINE_DEVIANCE * np.count_nonzero(np.diff(hidden)) + np.count_nonzero(hidden)
        return float(freedom * (_divergence(ratios) - _by_chance(span * freedom)).sum() + lines / 2)

    def misfit(self, reach: float = _NEAR, step: float = 1) -> float:
        """Nats a bin beyond chance, within `reach` half-widths and on a scale of `step` half-widths."""
        near = self.used & (np.abs(self.away) < reach)
        blocks = ((self.away[near] + reach) / step).astype(int)
        counts, sums = np.bincount(blocks), np.bincount(blocks, self.ratios[near])
        counts, sums = counts[counts > 0], sums[counts > 0]
        excess = _divergence(sums / counts) - _by_chance(counts * self.seen.freedom)
        return float(counts @ excess / counts.sum()) if len(counts) else 1.0

    @cached_property
    def peak_misfit(self) -> float:
        """Of the peak alone."""
        return self.misfit(reach=4)

    @cached_property
    def wide_misfit(self) -> float:
        """Of the peak and its skirts, on a coarse scale."""
        return self.misfit(reach=32, step=4)

    def widened(self, fit: ResonanceFit) -> ResonanceFit:
        """With deviations that allow for what the pole leaves unexplained, and for the choice of the lines."""
        bins = np.count_nonzero(np.abs(self.away) < _NEAR) * self.seen.freedom + 1
        excess = min(max(self.misfit() - _LINE_DEVIANCE / bins, 0) / _DOUBLING, _MOST_EXCESS)
        factor = math.sqrt(1 + excess + (not self.used.all()))
        # A width's variance grows with the width, so it is taken one deviation up, as in a score interval.
        further = math.sqrt(1 + fit.width_std / max(fit.width, fit.width_std, 1e-30))
        return fit._replace(centre_std=factor * fit.centre_std, width_std=factor * further * fit.width_std)


def check(seen: Periodogram, fit: ResonanceFit, used: np.ndarray | None = None) -> Check:
    centres, used = seen.centres, np.ones(len(seen.power), bool) if used is None else used
    natural, widths = np.transpose([(fit.centre, max(fit.width, 0)), *seen.neighbours])[..., None]
    damped, widths = np.sqrt(np.maximum(natural**2 - widths**2, 0)), widths + LEAKAGE
    # R is a Lorentzian, which is integrated over each group, times a smooth factor.
    peaks = np.arctan2(seen.size * widths, (centres - damped) ** 2 + (widths**2 - seen.size**2 / 4))
    peaks *= centres**4 / ((centres + damped) ** 2 + widths**2)
    ramps = np.array([centres - centres[0], centres[-1] - centres]) + 1
    terms, model = np.vstack([peaks[0] * ramps, ramps, peaks[1:]]), np.exp(_smoothed(np.log(seen.power), 5))
    for _ in range(_REWEIGHTINGS):
        rows = terms * (used / model)
        sizes = rows.max(1) + 1e-300
        levels = optimize.nnls(rows.T / sizes, seen.power * used / model, maxiter=100 * len(rows))[0] / sizes
        model = levels @ terms + 1e-30
    return Check(seen, fit, model, levels[:2] @ terms[:2], used)


def _smoothed(values: np.ndarray, span: int) -> np.ndarray:
    return np.convolve(
        np.concatenate([[values[0]] * (span // 2), values, [values[-1]] * (span // 2)]), [1 / span] * span, "valid"
    )


def _divergence(ratios: np.ndarray) -> np.ndarray:
    return ratios - 1 - np.log(ratios)


def _by_chance(freedom: Any) -> Any:
    """The mean divergence of a Gamma variable."""
    return np.log(freedom) - special.digamma(freedom)
