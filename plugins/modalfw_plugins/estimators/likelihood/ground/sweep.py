"""The whole spectrum, an octave at a time. Each band is fitted with a margin, and answers only for its core."""

from typing import NamedTuple

import numpy as np
from scipy import fft

from modalfw import Signals
from modalfw.dsp import TransferModel, energy, fit_transfer, leading_directions, runs
from modalfw_plugins.estimators.likelihood.ground.uncertainty import Pole, described

LOWEST_BIN = 2  # chosen: the bins below hold what detrending left
_MARGIN = 1.25  # of frequency, on both sides of a core; tuned
_BACKGROUND_TERMS = 4  # of the polynomial; chosen
_BINS_PER_TERM = 8  # the least that a band has for each term of its background; tuned
# Chosen: bounds on the work. What further gaps leave counts as noise.
_MOST_CUT_GAPS, _MOST_RINGING_GAPS, _MOST_IMPULSES = 2, 4, 100
_OVERSAMPLING = 1.6  # of the impulses in a gap, over what the band resolves; tuned
_ROUNDING = 1e-10  # chosen: the share of energy under which a mix of ground channels holds nothing
_LEAST_IMPULSE = 1e-6  # chosen: the share of energy under which a mix of impulses is outside the band
_MOST_DIRECTIONS = 12  # chosen: a bound on the work; shapes still have every channel
_COHERENT, _CHANCE = 0.1, 15.0  # the least coherence of phases, and its excess in variances of chance; chosen
_BORDERS = np.linspace(1, 0.85, 32)  # chosen: the shares of a border to which it may move
_LEAST_DRIVE = 20.0  # in noise variances; tuned


class Transfer(NamedTuple):
    poles: list[Pole]  # those that the ground drives
    follows_ground: bool  # in some band, the ground explains more than chance would
    base: np.ndarray  # [G, F] the ground's spectrum
    outputs: np.ndarray  # [S, F] the structure's spectrum
    unexplained: np.ndarray  # [S, F] what the ground leaves of it


def sweep(signals: Signals, ground: np.ndarray) -> Transfer:
    length = len(ground)
    cut, bridged = np.split(_gaps(signals.missing, ground), [_MOST_CUT_GAPS])
    present, cuts = np.ones(length, bool), np.union1d([0], cut % length)
    for start, stop in cut:
        present[start:stop] = False
    base, outputs = (fft.rfft(part.T * present, norm="ortho").astype(complex, "C") for part in (ground, signals.values))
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
        measured, shaking = outputs[:, start:stop], _orthonormal(base[:, start:stop], _ROUNDING)
        model = _model(bins, shaking, below, cuts / length, bridged / length)
        fit = fit_transfer(model, _evened(measured), measured, (low, top if stop == top else high))
        high = top if stop == top else _clear_of(fit.poles, high)
        found = {
            at: pole for at, pole in zip(fit.described, described(fit, shaking), strict=True) if pole.value.real < high
        }
        poles += [pole for pole in found.values() if pole.drive > _LEAST_DRIVE and not pole.mirrored]
        # The idle poles only imitate the response to another load.
        idle = np.array([at for at, pole in found.items() if pole.drive <= _LEAST_DRIVE])
        unexplained[:, low:high] = fit.residual_without(idle)[:, low - start : high - start]
        follows = follows or _follows(measured, base[:, start:stop])
        low = high
    return Transfer(poles, follows, base, outputs, unexplained)


def _gaps(missing: np.ndarray, ground: np.ndarray) -> np.ndarray:
    """[n, 2] the start and stop of each gap, those in the strongest shaking first."""
    gaps = runs(missing)
    if not len(gaps):
        return gaps
    power = np.r_[0, np.cumsum(np.square(ground).sum(1), dtype=float)]
    around = np.clip(gaps + np.diff(gaps) * [-1, 1], 0, len(missing))
    return gaps[np.argsort(-np.diff(power[around])[:, 0])]


def _orthonormal(rows: np.ndarray, least: float) -> np.ndarray:
    """A basis [R, K] for the span of `rows` [N, K], without axes under the share `least` of the most energy."""
    energies, axes = np.linalg.eigh(rows @ rows.conj().T)
    kept = energies > least * energies[-1]
    return (axes[:, kept] / np.sqrt(energies[kept])).conj().T @ rows


def _model(
    bins: np.ndarray, ground: np.ndarray, below: np.ndarray, cuts: np.ndarray, bridged: np.ndarray
) -> TransferModel:
    """`below` are the known poles just under the band. The `cuts` and `bridged` gaps are in shares of the record."""

    def impulses(times: np.ndarray) -> np.ndarray:
        if not times.any():  # only the record's start
            return np.full((1, len(bins)), len(bins) ** -0.5)
        return _orthonormal(np.exp(-2j * np.pi * np.outer(times, bins)), _LEAST_IMPULSE)

    at_cuts = impulses(cuts)
    gap_ends = filled = at_cuts[:0]
    # A filled sample may have any value, which a row of impulses across its gap can undo.
    counts = (_OVERSAMPLING * ((bridged[:, 1] - bridged[:, 0]) * len(bins) + 2)).astype(int)
    fitting = counts.cumsum() <= min(len(bins) // 2, _MOST_IMPULSES)
    if times := [np.linspace(bridged[gap, 0], bridged[gap, 1], counts[gap]) for gap in fitting.nonzero()[0]]:
        filled = impulses(np.concatenate(times))
        # The ground motion that a gap lost leaves the modes ringing after it.
        gap_ends = impulses(bridged[fitting][:_MOST_RINGING_GAPS, 1])
        gap_ends = _orthonormal(
            np.vstack([gap_ends - gap_ends @ at_cuts.conj().T @ at_cuts, 2 * at_cuts]), _LEAST_IMPULSE
        )
        gap_ends = gap_ends[: -len(at_cuts)]  # the strongest axes are the cuts' own
    return TransferModel(bins[0], ground, at_cuts, gap_ends, _BACKGROUND_TERMS, below, filled)


def _evened(outputs: np.ndarray) -> np.ndarray:
    """The channels at one size, and mixed into fewer if they are many."""
    weights = (energy(outputs).mean(1) + 1e-100) ** -0.5
    if len(outputs) <= _MOST_DIRECTIONS:
        return outputs * weights[:, None]
    return leading_directions(outputs.view(float), weights, _MOST_DIRECTIONS) * weights @ outputs


def _clear_of(poles: np.ndarray, border: int) -> int:
    """A bin just under `border` that is far from every pole, so that two bands agree on whose each pole is."""
    choices = (border * _BORDERS).astype(int)
    return int(choices[np.abs(choices[:, None] - poles.real).min(1, initial=np.inf).argmax()])


def _follows(outputs: np.ndarray, ground: np.ndarray) -> bool:
    """Whether some channel moves with the ground across the band, as it does between and below the modes."""
    sizes, phases = np.abs(ground).sum(1)[:, None], outputs / (np.abs(outputs) + 1e-30)
    bound = _COHERENT * sizes**2 + _CHANCE * energy(ground).sum(1)[:, None]
    return bool((energy(ground.conj() @ phases.T) > bound).any())
