"""The whole spectrum, an octave at a time. Each band is fitted with a margin, and answers only for its core."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from modalfw import Signals
from modalfw_plugins.estimators.likelihood.ground.search import search
from modalfw_plugins.estimators.likelihood.ground.transfer import Fit, Spectra, energy, orthonormal
from modalfw_plugins.estimators.likelihood.ground.uncertainty import Pole, described

LOWEST_BIN = 2  # chosen: the bins below hold what detrending left
_MARGIN = 1.25  # of frequency, on both sides of a core; tuned
_BACKGROUND_TERMS = 4  # of the polynomial; chosen
_BINS_PER_TERM = 8  # the least that a band has for each term of its background; tuned
# Chosen: bounds on the work. What further gaps leave counts as noise.
_MOST_CUT_GAPS, _MOST_RINGING_GAPS, _MOST_IMPULSES = 2, 4, 100
_OVERSAMPLING = 1.6  # of the impulses in a gap, over what the band resolves; tuned
_LEAST_IMPULSE = 1e-6  # chosen: the share of energy under which a mix of impulses is outside the band
_MOST_DIRECTIONS = 12  # chosen: a bound on the work; shapes still have every channel
_COHERENT, _CHANCE = 0.1, 15.0  # the least coherence of phases, and its excess in variances of chance; chosen
_PICKED_UP = 10.0  # chosen: a structure that moves so much more over a whole band is shaking the ground sensor
_LEAST_DRIVE = 20.0  # in noise variances; tuned


class Transfer(NamedTuple):
    poles: list[Pole]  # those that the ground drives
    follows_ground: bool  # in some band, the ground explains more than chance would
    base: np.ndarray  # [F, G] the ground's spectrum
    outputs: np.ndarray  # [F, S] the structure's spectrum
    unexplained: np.ndarray  # [F, S] what the ground leaves of it


def sweep(signals: Signals, ground: np.ndarray) -> Transfer:
    length = len(ground)
    cut, bridged = np.split(_gaps(signals.missing, ground), [_MOST_CUT_GAPS])
    present, cuts = np.ones(length, bool), np.union1d([0], cut % length)
    for start, stop in cut:
        present[start:stop] = False
    base, outputs = (fft.rfft(part * present[:, None], axis=0, norm="ortho") for part in (ground, signals.values))
    poles: list[Pole] = []
    unexplained, follows = outputs.copy(), False
    least, top = _BINS_PER_TERM * _BACKGROUND_TERMS * (ground.shape[1] + len(cuts)), (length + 1) // 2
    low = LOWEST_BIN
    while low < top and top - LOWEST_BIN >= least // 4:
        high = max(2 * low, low + least // 2)
        start = max(min(int(low / _MARGIN), low - least // 4, top - least), LOWEST_BIN)
        stop = min(max(int(high * _MARGIN), start + least), top)
        high = max(high, min(int(stop / _MARGIN), stop - least // 4))
        bins = np.arange(start, stop)
        below = np.array([pole.value for pole in poles if start / _MARGIN < pole.value.real < start])
        measured = outputs[start:stop].astype(complex)
        fit = search(_spectra(bins, base[start:stop], measured, below, cuts / length, bridged / length))
        high = top if stop == top else _clear_of(fit.poles, high)
        inside = np.flatnonzero((fit.poles.real >= low) & (fit.poles.real < high) & (fit.poles.imag > 0))
        found = described(fit, measured, inside) if len(inside) else []
        poles += [pole for pole in found if pole.drive > _LEAST_DRIVE and not pole.mirrored]
        idle = [int(index) for index, pole in zip(inside, found, strict=True) if pole.drive <= _LEAST_DRIVE]
        unexplained[low:high] = _left(fit, measured, idle)[low - start : high - start]
        follows = follows or _follows(measured, base[start:stop])
        low = high
    return Transfer(poles, follows, base, outputs, unexplained)


def _gaps(missing: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """[n, 2] the start and stop of each gap, those in the strongest shaking first."""
    gaps = np.flatnonzero(np.diff(missing, prepend=False, append=False)).reshape(-1, 2)
    power = np.r_[0, np.cumsum(np.square(ground).sum(1), dtype=float)]
    around = np.clip(gaps + np.diff(gaps) * [-1, 1], 0, len(missing))
    return gaps[np.argsort(-np.diff(power[around])[:, 0])]


def _spectra(
    bins: np.ndarray, base: np.ndarray, outputs: np.ndarray, below: np.ndarray, cuts: np.ndarray, bridged: np.ndarray
) -> Spectra:
    """`below` are the known poles just under the band. The `cuts` and `bridged` gaps are in shares of the record."""

    def impulses(times: np.ndarray) -> np.ndarray:
        return orthonormal(np.exp(-2j * np.pi * np.outer(bins, times)), _LEAST_IMPULSE)

    ground = orthonormal(base.astype(complex))
    inputs = np.hstack([ground, impulses(cuts)])
    powers = np.polynomial.legendre.legvander(np.linspace(-1, 1, len(bins)), _BACKGROUND_TERMS - 1)
    tails = 1 / (bins[:, None] - below)
    background = (inputs[:, :, None] * np.hstack([powers, tails / np.abs(tails[0])])[:, None]).reshape(len(bins), -1)
    # A filled sample may have any value, which a row of impulses across its gap can undo.
    counts = (_OVERSAMPLING * (np.diff(bridged)[:, 0] * len(bins) + 2)).astype(int)
    fitting = np.cumsum(counts) <= min(len(bins) // 2, _MOST_IMPULSES)
    if times := [np.linspace(bridged[gap, 0], bridged[gap, 1], counts[gap]) for gap in np.flatnonzero(fitting)]:
        background = np.hstack([background, impulses(np.concatenate(times))])
        # The ground motion that a gap lost leaves the modes ringing after it.
        inputs = np.hstack([ground, impulses(np.r_[cuts, bridged[fitting][:_MOST_RINGING_GAPS, 1]])])
    return Spectra(bins.astype(float), inputs, ground.shape[1], background, _leading_directions(outputs))


def _leading_directions(outputs: np.ndarray) -> np.ndarray:
    """The channels, evened out, and mixed into fewer if they are many."""
    outputs = outputs / np.sqrt(energy(outputs).mean(0) + 1e-100)
    if outputs.shape[1] <= _MOST_DIRECTIONS:
        return outputs
    return outputs @ np.linalg.eigh((outputs.conj().T @ outputs).real)[1][:, -_MOST_DIRECTIONS:]


def _clear_of(poles: np.ndarray, border: int) -> int:
    """A bin just under `border` that is far from every pole, so that two bands agree on whose each pole is."""
    choices = np.linspace(border, 0.85 * border, 32).astype(int)
    return int(choices[np.abs(choices[:, None] - poles.real).min(1, initial=np.inf).argmax()])


def _follows(outputs: np.ndarray, ground: np.ndarray) -> bool:
    """Whether some channel moves with the ground across the band, as it does between and below the modes."""
    sizes, phases = np.abs(ground).sum(0)[:, None], outputs / (np.abs(outputs) + 1e-30)
    bound = _COHERENT * sizes**2 + _CHANCE * energy(ground).sum(0)[:, None]
    picked_up = energy(outputs).mean() > _PICKED_UP**2 * energy(ground).mean()
    return bool((energy(ground.conj().T @ phases) > bound).any() and not picked_up)


def _left(fit: Fit, outputs: np.ndarray, idle: list[int]) -> np.ndarray:
    """[K, S] the residual without the poles `idle`, which only imitate the response to another load."""
    rest = fit.without(idle)
    weights = fit.band.weights[:, None]
    return rest.unexplained(outputs * weights) / weights
