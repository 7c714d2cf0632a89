"""Finding and correcting the offsets and drifts of the channels' clocks.

A channel that is late by d(t) = offset + drift t turns a resonance at the frequency f by -2 pi f d(t). The modes of a
lightly damped structure are nearly real, so between synchronous channels the cross-spectrum at a resonance has the
phase 0 or pi. Its estimate from n values at the coherence g has the variance (1 - g) / (2 n g) (Bendat and Piersol,
Random Data). Twice the phase that is left after a trial delay is scored by a wrapped Cauchy density over the uniform
one, so a mode that is truly complex costs a bounded amount.

Each channel in turn is set against those placed before it: first the drift, from how the phases turn in time, then the
offset. A correction needs evidence: the log odds that one delay makes many modes real, against their being complex.
"""

from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from modalfw import mac
from modalfw.dsp import unit_turns
from modalfw_plugins.cleaners.standard.peaks import STEPS, Peaks, link

_COMPLEXITY = 0.03  # tuned: radians by which the modes of a synchronous record differ from real ones
_LIGHT_DAMPING = 0.025  # tuned: beyond it modes are more complex, as waves carry energy to where it is lost
_MOST_DRIFT = 2e-3  # chosen: far beyond any quartz clock
_REWEIGHTINGS = 3  # chosen
MOST_OFFSET_CYCLES = 64  # chosen: of the highest peak
_TRIALS_A_CYCLE = 32  # chosen
_PADDING = 4  # chosen: trial drifts for each cycle that the highest peak gains over the record
_LEAST_TURN = 0.15  # chosen: radians at the highest peak; less changes no shape by 1 %
_CHANCE = 3.0  # chosen: n g under which a coherence is taken for chance
_EXPLAINED = 0.8  # tuned: share of the log odds of perfectly real modes that an offset must reach
_CHANNEL_CHANCE = 3.0  # tuned, also on real records: nats that complex modes can give a channel's offset
_CLOCK_CHANCE = 5.5  # tuned likewise: and further to each distinct offset, so that those of one logger count for more
_EVIDENCE = 4.0  # tuned likewise: nats, over all channels
_CONTRADICTION = 1.0  # tuned: nats by which the envelopes may speak against offsets
_QUICK_SHORTFALL = 4.0  # tuned: nats by which a channel's phases fall short of real ones before clocks are sought
_QUICK_WIDENING = 2.0  # derived: of a phase's deviation, in a difference between two halves
_QUICK_SHARE = 0.7  # tuned: of their log odds, from which that is counted
_QUICK_TURN = 3.5  # tuned: deviations
_ONE_SHAPE = 0.98  # chosen: MAC
_MOST_ODDS = 3.0  # chosen: nats that one peak can give for a drift, since two close modes beat as if they drifted
_WIDENINGS = np.c_[[1, 2, 4, 8, np.inf]]  # chosen: how much more complex than `_COMPLEXITY` synchronous modes may be
_NO_OFFSET = np.zeros(1)
_TRIAL_CYCLES = (  # a coarse search, and a fine one around its best
    np.arange(-MOST_OFFSET_CYCLES, MOST_OFFSET_CYCLES, 1 / _TRIALS_A_CYCLE),
    np.linspace(-1, 1, _TRIALS_A_CYCLE + 1) / _TRIALS_A_CYCLE,
)
_TIMES = (np.arange(STEPS) / STEPS - 0.5).astype(np.float32)  # in records, from the middle


class Clocks(NamedTuple):
    """How late each channel is, in units of the record's length."""

    offsets: np.ndarray  # [S] in the middle of the record
    drifts: np.ndarray  # [S] the growth from its start to its end


def find_clocks(peaks: Peaks, known_apart: bool) -> Clocks | None:
    """None if the channels are synchronous, as far as the peaks can tell. Most channels' time counts as right."""
    if min(peaks.series.shape[:2]) < 2 or _look_synchronous(peaks):
        return None
    clocks = _fitted(peaks)
    clocks *= (np.abs(clocks) * peaks.rates.max() > _LEAST_TURN).any(0)
    for_offsets, for_drifts, by_envelopes = _evidence(peaks, clocks)
    drifts_proven = for_drifts > _EVIDENCE
    if (
        known_apart
        or drifts_proven
        or (for_offsets > _EVIDENCE and by_envelopes > -_CONTRADICTION and not _is_one_wave(peaks))
    ):
        return Clocks(clocks[0], clocks[1] * drifts_proven)
    return None


def _look_synchronous(peaks: Peaks) -> bool:
    """A quick look at each channel against each peak's loudest."""
    in_time, in_frequency = peaks.against_loudest

    def halves(products: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        cross = products.reshape(*peaks.sizes.shape, 2, -1).sum(3)
        return cross.T, _QUICK_WIDENING * np.sqrt(_variances(np.abs(cross).sum(2), peaks)).T  # [2, S, M], [S, M]

    # Are the modes real, both early and late in the record?
    cross, deviations = halves(in_time)
    phases = _Phases(np.exp(2j * np.angle(cross)), deviations, peaks.rates)
    complex_modes = (_QUICK_SHARE * phases.best_log_odds() - phases.log_odds()).max() > _QUICK_SHORTFALL
    # A large offset may leave a few of them real by chance, but it turns the phase across each band.
    (low, high), deviations = halves(in_frequency)
    turns = (np.angle(high * low.conj()) / deviations).clip(-_QUICK_TURN, _QUICK_TURN)
    far_apart = np.abs(turns.sum(1)).max() > _QUICK_TURN * np.sqrt(len(peaks.series))
    # A large drift leaves no coherence, but between bins that it has moved apart.
    possible = np.abs(fft.fftfreq(STEPS, 1 / STEPS)) <= _MOST_DRIFT * peaks.centres[:, None, None]
    coherences = np.abs(fft.fft(in_time)) ** 2 * possible
    drifting = link(peaks.dependence(coherences.max(2)) - peaks.dependence(coherences[..., 0])).max() > 0
    return not (complex_modes or far_apart or drifting)


def _is_one_wave(peaks: Peaks) -> bool:
    """Whether all peaks have one shape, as when a wave passes the sensors in turn. Its delays are physical."""
    return bool(mac(peaks.sizes, peaks.sizes).min() > _ONE_SHAPE)


def _turns(peaks: Peaks, offsets: Any, drifts: Any) -> np.ndarray:
    """[M, K, STEPS] the factors that undo K clocks."""
    delays = np.reshape(offsets, (-1, 1)) + np.reshape(drifts, (-1, 1)) * _TIMES
    return unit_turns(peaks.rates[:, None, None] * delays)


def _advanced(peaks: Peaks, series: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Series [M, K, STEPS] with their envelopes moved. `_turns` moves only the waves under them."""
    return fft.ifft(fft.fft(series) * unit_turns(2 * np.pi * peaks.distances[:, None] * offsets[:, None]))


def _fitted(peaks: Peaks) -> np.ndarray:
    """[2, S] offsets and drifts. Channels that share no motion, as in two directions, form groups with a time each."""
    clocks, series, placed = np.zeros((2, len(peaks.likeness))), peaks.series.copy(), peaks.series.copy()

    def place(channel: int, group: list[int]) -> bool:
        partners = peaks.partners(channel, np.array([other for other in group if other != channel]))
        products = series[:, [channel]] * placed[:, partners].conj()  # [M, J, STEPS]
        drift, links = _coarse_drift(products, peaks)
        if links.max() <= 0:
            return False
        drift += _mean_drift(*_drifts(products * _turns(peaks, 0, drift), peaks))
        clocks[:, channel] = _offset(_Phases.of((products * _turns(peaks, 0, drift)).sum(2), peaks)), drift
        placed[:, [channel]] = series[:, [channel]] * _turns(peaks, *clocks[:, channel])
        return True

    def centre(group: list[int]) -> None:
        clocks[:, group] -= np.sort(clocks[:, group])[:, (len(group) - 1) // 2, None]
        series[:, group] = _advanced(peaks, peaks.series[:, group], clocks[0, group])
        placed[:, group] = series[:, group] * _turns(peaks, *clocks[:, group])

    pending = np.argsort(-peaks.likeness.sum(1)).tolist()
    while pending:
        group, size = [pending.pop(0)], 0
        while len(group) > size:  # one that fails may yet join through another
            size = len(group)
            for channel in peaks.partners(
                group[0], np.array(pending, int), len(pending) if size > 1 else None
            ).tolist():
                if place(channel, group):
                    group.append(channel)
                    pending.remove(channel)
        if size > 1:
            centre(group)
            for channel in group:  # again, now against partners on all sides
                place(channel, group)
            centre(group)
    return clocks


def _evidence(peaks: Peaks, clocks: np.ndarray) -> np.ndarray:
    """The log odds of the offsets and of the drifts against true clocks, summed over the channels that have them.

    Then those of the offsets by the envelopes alone: a late clock delays them too, and a complex mode does not.
    """
    advanced = _advanced(peaks, peaks.series, clocks[0])
    versions = advanced, peaks.series * _turns(peaks, 0, clocks[1]), advanced * _turns(peaks, *clocks)
    own, count = np.zeros((3, clocks.shape[1])), clocks.shape[1]
    for channel in np.flatnonzero(clocks.any(0)).tolist():
        offset, drift = clocks[:, channel]
        partners = peaks.partners(channel, np.delete(np.arange(count), channel))
        drifting, late, right = (series[:, [channel]] * series[:, partners].conj() for series in versions)

        before, after = _Phases.of(late.sum(2), peaks), _Phases.of(right.sum(2), peaks)
        own[2, channel] = gain = _coherence_gains(late, right, peaks).sum()
        if (real_modes := after.log_odds().item()) > _EXPLAINED * after.best_log_odds().item():
            odds = real_modes - before.log_odds(widenings=_WIDENINGS).max() + gain
            own[0, channel] = max(odds - after.log_trials(offset) - _CHANNEL_CHANCE, 0)

        left, precisions = _drifts(right, peaks)
        odds = np.log1p(precisions * drift**2) - np.log1p(precisions * left**2)
        odds = np.minimum(odds.clip(-_MOST_ODDS), _coherence_gains(drifting, right, peaks)).sum()
        own[1, channel] = max(odds - np.log1p(abs(drift) * np.sqrt(precisions.sum())), 0)
    order = np.argsort(clocks[0])
    loggers = np.cumsum(np.diff(clocks[0, order], prepend=0) * peaks.rates.max() > _LEAST_TURN / 2)
    return np.array([np.maximum(np.bincount(loggers, own[0, order]) - _CLOCK_CHANCE, 0).sum(), *own[1:].sum(1)])


def _coherence_gains(before: np.ndarray, after: np.ndarray, peaks: Peaks) -> np.ndarray:
    """[M] the log odds that a change has raised the coherence."""
    first, second = (peaks.dependence(np.abs(products.sum(2)) ** 2).mean(1) for products in (before, after))
    return (second - first).clip(-_MOST_ODDS, _MOST_ODDS)


def _variances(cross: np.ndarray, peaks: Peaks, complexity: Any = _COMPLEXITY) -> np.ndarray:
    """[M, J] of the phases of cross-spectra."""
    coherences = np.abs(cross) ** 2
    beyond_chance = np.maximum(peaks.counts[:, None] * coherences - _CHANCE, 1e-6)
    return np.maximum(1 - coherences, complexity**2) / (2 * beyond_chance) + complexity**2


def _coarse_drift(products: np.ndarray, peaks: Peaks) -> tuple[float, np.ndarray]:
    """The drift that makes the channel most coherent, and [J] how far each partner is then coherent beyond chance."""
    size, top = _PADDING * STEPS, peaks.centres.max()
    reach = min(int(_MOST_DRIFT * top * _PADDING), size // 2 - 1)
    trials = np.arange(-reach, reach + 1)
    lags = np.rint(np.outer(peaks.centres / top, trials)).astype(int) % size
    coherences, each = np.abs(fft.ifft(products, size, norm="forward")) ** 2, np.arange(len(lags))  # [M, J, size]
    best = peaks.dependence(coherences.max(1)[each[:, None], lags]).sum(0).argmax()
    return trials[best] / _PADDING / top, link(peaks.dependence(coherences[each, :, lags[:, best]]))


def _drifts(products: np.ndarray, peaks: Peaks) -> tuple[np.ndarray, np.ndarray]:
    """[M] the small drift that each peak shows, by least squares on its phase in time, and [M] its precision."""
    cross, sizes = products.sum(2), np.abs(products)
    weights = sizes / (sizes.sum(2, keepdims=True) + 1e-30)
    middles = weights @ _TIMES
    spreads = np.maximum(weights @ _TIMES**2 - middles**2, 0) + 1e-7
    slopes = (products @ _TIMES.astype(products.dtype) / (cross + 1e-30)).imag / spreads
    precisions = spreads / _variances(cross, peaks)
    return -(precisions * slopes).sum(1) / precisions.sum(1) / peaks.rates, precisions.max(1) * peaks.rates**2


def _mean_drift(drifts: np.ndarray, precisions: np.ndarray) -> float:
    """Their most likely centre under Cauchy errors."""
    mean = precisions @ drifts / precisions.sum()
    for _ in range(_REWEIGHTINGS):
        weights = precisions / (1 + precisions * (drifts - mean) ** 2)
        mean = weights @ drifts / weights.sum()
    return float(mean)


class _Phases(NamedTuple):
    """Of one channel against its partners, at each peak."""

    doubled: np.ndarray  # [M] the mean of exp(2 i phase), which is short where the partners disagree
    deviations: np.ndarray  # [M] of the phase
    rates: np.ndarray  # [M]

    @classmethod
    def of(cls, cross: np.ndarray, peaks: Peaks) -> "_Phases":
        complexity = _COMPLEXITY * np.maximum(peaks.damping / _LIGHT_DAMPING, 1) ** 2
        precisions = 1 / _variances(cross, peaks, complexity[:, None])
        doubled = (precisions * np.exp(2j * np.angle(cross))).sum(1) / precisions.sum(1)
        return cls(doubled, precisions.max(1) ** -0.5, peaks.rates)

    def log_odds(self, offsets: np.ndarray = _NO_OFFSET, widenings: Any = 1.0) -> np.ndarray:
        """[..., K] that the modes are real once each of K offsets is undone, against any phase being as likely."""
        rho = (np.abs(self.doubled) * np.exp(-2 * widenings * self.deviations)).astype(np.float32)[..., None]
        left = np.angle(self.doubled).astype(np.float32)[..., None] / 2
        sines = np.sin(left + self.rates.astype(np.float32)[:, None] * offsets.astype(np.float32))
        return -np.log(((1 - rho) / (1 + rho) + 4 * rho / (1 - rho * rho) * (sines * sines)).prod(-2))

    def best_log_odds(self) -> np.ndarray:
        """[..., 1] those of modes that are exactly real."""
        return -np.log(np.tanh(self.deviations)).sum(-1, keepdims=True)

    def log_trials(self, offsets: Any) -> Any:
        """What an offset costs, if it is as likely to lie in one decade as in another."""
        return np.log1p(np.abs(offsets) * np.linalg.norm(self.rates / self.deviations))


def _offset(phases: _Phases) -> float:
    best = 0.0
    for cycles in _TRIAL_CYCLES:
        trials = best + 2 * np.pi * cycles / phases.rates.max()
        best = trials[np.argmax(phases.log_odds(trials) - phases.log_trials(trials))]
    return best
