"""Loggers that are seconds apart, as one on GPS time is from one on UTC.

The lag is the peak of the cross-correlation under the phase transform, which gives every frequency the same weight
(Knapp and Carter, 1976). It is good to a few cycles, and `clocks` finds the rest.
"""

import numpy as np
from scipy import fft

from modalfw.dsp import energy
from modalfw_plugins.cleaners.standard.clocks import MOST_OFFSET_CYCLES, Clocks
from modalfw_plugins.cleaners.standard.peaks import Survey, link

_CHANCE = 30.0  # derived: squared correlation over its mean, which a million lags of noise reach once in 10^7
_CLEARLY = 4.0  # chosen: and over the highest near a lag of zero
_DIRECTIONS = 3  # groups of channels that may share no motion


def find_lags(survey: Survey) -> Clocks | None:
    """None if no channel is further off than `clocks` can tell. Most channels' time counts as right."""
    peaks, bins = survey.peaks, survey.spectrum.shape[1]
    if not len(peaks.centres):
        return None
    coherences = energy(fft.fft(peaks.against_loudest[1]))  # [M, S, lag]
    if link(peaks.dependence(coherences.max(2)) - peaks.dependence(coherences[..., 0])).max() <= 0:
        return None
    phases, size = np.exp(1j * np.angle(survey.spectrum)), fft.next_fast_len(bins)
    lags, offsets = fft.fftfreq(size), np.zeros(len(phases))
    near, pending = np.abs(lags) * peaks.centres.max() < MOST_OFFSET_CYCLES / 2, np.argsort(-peaks.likeness.sum(1))
    for _ in range(_DIRECTIONS):
        if len(pending) > 1:
            heights = energy(fft.ifft(phases[pending] * phases[pending[0]].conj(), size))
            tied = heights.max(1) > _CHANCE * heights.mean(1)
            own = (lags[heights.argmax(1)] * (heights.max(1) > _CLEARLY * heights[:, near].max(1)))[tied]
            own -= np.sort(own)[(len(own) - 1) // 2]
            offsets[pending[tied]] = own * (np.abs(own) > lags[near].max())
            pending = pending[~tied]
    return Clocks(offsets, 0 * offsets) if offsets.any() else None
