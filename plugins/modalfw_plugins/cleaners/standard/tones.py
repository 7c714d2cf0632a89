"""Finding the lines of machines.

A machine's line is a cos(2 pi f t + phase(t)) for as long as the machine runs: its phase may wander, but its amplitude
holds. A mode's amplitude does not. Over n cycles, its logarithm falls by 2 pi zeta n in a free decay, and under a
random load it has a variance of about zeta n, up to a Rayleigh variable's pi^2 / 24. So a line is a machine's if it is
steadier than a mode with the least damping of a built structure, and what change it has is no decay.

The amplitude is read from the line's envelope. A line too weak to have one is judged by the skirt that it leaves.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy import fft
from scipy.ndimage import uniform_filter1d

from modalfw.dsp import energy, loudness, runs
from modalfw_plugins.cleaners.standard.peaks import Survey, group_edges
from modalfw_plugins.cleaners.standard.rhythm import find_comb
from modalfw_plugins.cleaners.standard.stretches import covered, lengths
from modalfw_plugins.limits import RESONANT_FALL, skirt_fall

_LEAST_DAMPING = 1e-3  # chosen: of a built structure
_LEAST_DECAY = 5e-5  # chosen: damping ratio of a specimen that rings freely
_DECAY_FIT = 0.9  # tuned: share of the log amplitude's variance that a decay explains
_STEADIER = 0.1  # tuned: a line's variance over that of a mode with the least damping
_MOST_VARIANCE = 0.04  # tuned: of the log amplitude, a tenth of a Rayleigh variable's
_MOST_NOISE = 0.08  # tuned: the same, if nearly all of it is noise
_MOST_ROUGH = _MOST_NOISE + _MOST_VARIANCE
_GLANCED, _GLANCE_MARGIN = 64, 1.25  # chosen: a wider reach is first judged without oversampling, and with a margin
_INFERRED = 0.15  # tuned: share of the limit for a variance with the noise taken off, or of chosen stretches
_RUNNING = 0.25  # tuned: power over the line's usual one, from which the machine counts as running
_WHILE_RUNNING = 0.85  # tuned: share of the energy above that power that lies in long runs
_LEAST_RUN = 16  # chosen: independent values of the envelope
_OVERSAMPLING = 4  # chosen: of the envelope
_SMOOTHING = 3  # tuned: independent values over which the amplitude is averaged

_REACH = 16  # chosen: bins on either side of a line
_WIDER = 2  # chosen: factor from one reach to the next, for a line that wanders
_MOST_WANDER = 0.04  # chosen: reach over frequency
_CONTAINED = 0.97  # tuned: share of the next wider band's energy from which that band can show nothing new
_OWN_BINS = 3  # chosen: on either side of a line that does not wander
_LINE_HEIGHT = 12.0  # tuned: a bin's power over the geometric mean around it
_BAND_HEIGHT = 2.0  # tuned: a group's power over that of the next but one on each side
_CANDIDATES = 48  # chosen
_CLEAR = 20.0  # tuned: a weak line's height over what it leaves
_WIDE = 8  # chosen: reaches over which its background is judged, and the most by which that raises the bar
_SKIRT = 1 / 9  # tuned: share of its height that a resonance leaves in its own bins, for each bin of half-width
_NO_SKIRT = 4.0  # tuned: what is left in the own bins over what is left in the band's outer half
_EXACT = 1e-6  # chosen: share of the height that the search for the frequency may leave
_SPANS, _TRIALS = (0.75, 0.05, 0.003), np.linspace(-1, 1, 17)  # chosen: bins of each round of that search, and steps
_BINS = np.arange(-_REACH, _REACH + 1)
_OVER_SKIRT: np.ndarray = (np.abs(_BINS) <= 1) - _CLEAR / 2 * (np.abs(_BINS) > _OWN_BINS) / (2 * (_REACH - _OWN_BINS))


@dataclass(frozen=True)
class Tone:
    cycles: float  # in the whole record
    course: np.ndarray | None = None  # [2, K] through the record: radians beyond the steady phase, and 1 while it runs
    ringing: float = 0.0  # the share that stays, as the structure's answer to even blows
    reach: int = _OWN_BINS  # of the bins that it accounts for


def find_tones(survey: Survey) -> list[Tone]:
    power = survey.power
    peaks = _lines(power)
    tones: list[Tone] = []
    if comb := find_comb(np.sort(peaks), power):
        peaks = peaks[~np.isin(peaks, comb.teeth)]
        tones = [Tone(cycles, ringing=kept) for cycles, kept in comb.sparse_teeth(len(power))]
    candidates = [(peak, _REACH) for peak in peaks[:_CANDIDATES].tolist()] + ([] if comb else _narrow_bands(power))
    failed: list[int] = []
    for peak, reach in candidates:
        if any(abs(peak - tone.cycles) <= tone.reach for tone in tones):
            continue
        if reach == _REACH and any(abs(peak - other) <= _REACH for other in failed):  # a higher line fills its band
            continue
        tone = _tone_at(survey, peak, reach)
        if tone and not (comb and np.abs(comb.teeth - tone.cycles).min() < 1):
            tones.append(tone)
        else:
            failed.append(peak)
    return tones


def _lines(power: np.ndarray) -> np.ndarray:
    """The bins that stand high over their neighbourhood, highest first."""
    logs = np.log(power + np.float32(1e-12) * power.max())
    excess = logs - uniform_filter1d(logs, 4 * _REACH + 1, mode="mirror")
    peaks = (excess[1:-1] > math.log(_LINE_HEIGHT)).nonzero()[0] + 1
    peaks = peaks[(power[peaks] >= power[peaks - 1]) & (power[peaks] > power[peaks + 1])]
    return peaks[np.argsort(-excess[peaks])]


def _narrow_bands(power: np.ndarray) -> list[tuple[int, int]]:
    """The middle and the reach of each group of bins that stands high, as where a line wanders over many bins."""
    edges = np.append(group_edges(len(power)), len(power))
    widths = edges[1:] - edges[:-1]
    levels = np.add.reduceat(power, edges[:-1]) / widths
    around = np.concatenate([[0, 0], levels, [0, 0]])
    beside, beyond = np.maximum(around[1:-3], around[3:-1]), np.maximum(around[:-4], around[4:])
    found = []
    for group in ((levels > beside) & (levels > _BAND_HEIGHT * beyond) & (widths > _REACH)).nonzero()[0].tolist():
        start, stop = edges.item(group - 1), edges.item(min(group + 2, len(levels)))
        middle = round(np.arange(start, stop) @ power[start:stop] / power[start:stop].sum())
        found.append((middle, fft.prev_fast_len(min((stop - start) // 2, len(power) - middle - 1))))
    return found


def _tone_at(survey: Survey, peak: int, reach: int) -> Tone | None:
    """From the band that shows the steadiest line: a narrow one cuts it, and a wide one is noisy."""
    best, least = None, np.inf
    while reach < min(peak, len(survey.power) - peak) and reach <= max(_REACH, _MOST_WANDER * peak):
        band = slice(peak - reach, peak + reach + 1)
        near = survey.spectrum[:, band] * survey.scales
        line = (near @ (near[:, survey.power[band].argmax()] @ near.conj())).conj() @ near  # along the line's shape
        if reach == _REACH and (pure := _pure(line.astype(complex), peak, survey.power)):
            return None if _decays(_envelope(line), peak) else pure
        hopeless = (
            reach > _GLANCED
            and loudness(_envelope(line, 1), _SMOOTHING, _RUNNING).variance > _GLANCE_MARGIN * _MOST_ROUGH
        )
        if not hopeless and (found := _steady(envelope := _envelope(line), peak)) and found[1] < least:
            if _decays(envelope, peak):
                return None
            best, least = found
        elif best or _is_contained(survey.power, peak, reach):
            break
        reach *= _WIDER if best else _WIDER**2
    return None if best and _tops_resonance(survey, best) else best


def _tops_resonance(survey: Survey, tone: Tone) -> bool:
    """Whether a resonance's skirts rise to the line from both sides. Subtracting it would take that mode's peak."""
    bins = round(tone.cycles) + np.arange(-8 * tone.reach - 1, 8 * tone.reach + 2)
    near = survey.spectrum.take(bins, 1, mode="clip") * survey.scales
    return skirt_fall(near[:, len(bins) // 2].conj() @ near) > RESONANT_FALL


def _is_contained(power: np.ndarray, peak: int, reach: int) -> bool:
    inner, outer = (power[max(peak - own, 0) : peak + own + 1].sum() for own in (reach, _WIDER * reach))
    return bool(inner > _CONTAINED * outer)


def _envelope(line: np.ndarray, oversampling: int = _OVERSAMPLING) -> np.ndarray:
    """The complex amplitude at even steps from the record's start to its end, but for the outermost.

    The jump from the end to the start would ring. So it is read from the band's outer half, as a sawtooth with the
    Fourier coefficients i / (2 pi k), and goes round the transform.
    """
    bins, sawtooth, reader, ramp = _sawtooth(len(line) // 2, oversampling)
    jump, padded = reader @ line, np.zeros(len(ramp), complex)
    padded[bins] = line - jump * sawtooth
    return (fft.ifft(padded, norm="forward", overwrite_x=True) + jump * ramp)[
        oversampling : len(ramp) + 1 - oversampling
    ]


@lru_cache(maxsize=32)
def _sawtooth(reach: int, oversampling: int) -> tuple[np.ndarray, ...]:
    """The bins, a unit sawtooth's coefficients there, the weights that read its size, and its values in time."""
    bins, steps = np.arange(-reach, reach + 1), 2 * oversampling * reach
    coefficients = 1j / (2 * np.pi * np.where(bins, bins, np.inf))
    outer = coefficients * (np.abs(bins) > reach / 2)
    return bins, coefficients, outer.conj() / np.vdot(outer, outer), np.arange(steps) / steps - 0.5


def _decays(envelope: np.ndarray, peak: int) -> bool:
    logs = uniform_filter1d(np.log(np.abs(envelope) + 1e-300), _SMOOTHING * _OVERSAMPLING)
    time = np.linspace(-0.5, 0.5, len(envelope))
    fall = -(logs @ time) / (time @ time)
    return bool(fall > 2 * np.pi * _LEAST_DECAY * peak and fall**2 * time.var() > _DECAY_FIT * logs.var())


def _steady(envelope: np.ndarray, peak: int) -> tuple[Tone, float] | None:
    """A line of steady amplitude, and the variance of its logarithm."""
    span = _SMOOTHING * _OVERSAMPLING
    power, smooth, least, rough = loudness(envelope, span, _RUNNING)
    if not rough <= _MOST_ROUGH:  # most modes end here
        return None
    loud = smooth > least
    stretches, throughout = runs(loud), loud.all()
    if not throughout:  # a mode that swells for a while must not pass, so each run holds many cycles
        stretches = stretches[
            lengths(stretches) > max(_LEAST_RUN * _OVERSAMPLING, len(power) / (_LEAST_DAMPING * peak))
        ]
        if not len(stretches):
            return None
    running = covered(stretches, len(power))
    core = running if throughout else covered(stretches + np.array([span, -span]), len(power))
    variance, slow = (np.log(own[core]).var() / 4 for own in (power, smooth))
    slow -= (variance - slow) / (_SMOOTHING - 1)  # what smoothing has left of the noise
    limit = min(_MOST_VARIANCE, _STEADIER * _LEAST_DAMPING * peak)
    steady = (throughout and variance < limit) or (variance < _MOST_NOISE and slow < _INFERRED * limit)
    if not steady or power[running].sum() < _WHILE_RUNNING * power[loud].sum():
        return None

    steps = np.angle(envelope[1:] * envelope[:-1].conj())
    rate = steps[core[1:]].mean()
    wander = np.pad(np.append(0, np.cumsum(steps - rate)), _OVERSAMPLING, mode="reflect", reflect_type="odd")
    share = np.ones(len(power)) if throughout else np.where(core, 1, running * np.sqrt(power / power[core].mean()))
    course = np.array([wander, np.pad(share, _OVERSAMPLING, mode="edge")])
    count = len(wander) - 1
    return Tone(float(peak + rate * count / (2 * np.pi)), course, reach=count // (2 * _OVERSAMPLING)), variance


def _pure(line: np.ndarray, peak: int, power: np.ndarray) -> Tone | None:
    """A sinusoid that leaves no skirt behind, as a resonance would."""
    if energy(line) @ _OVER_SKIRT < 0:  # most modes end here
        return None
    bins, offset = _BINS, 0.0
    centred = np.where(bins % 2, -line, line)  # timed from the record's middle, a line is a real sinc
    for span in _SPANS:
        offsets = offset + span * _TRIALS
        distance = offsets[:, None] - bins
        kernels = np.sinc(distance)
        energies = (kernels**2).sum(1)
        amplitudes = kernels @ centred / energies
        best = np.argmax(np.abs(amplitudes) ** 2 * energies)
        offset, height = offsets[best], np.abs(amplitudes[best]) ** 2
        rest = np.abs(centred - amplitudes[best] * kernels[best]) ** 2
        near, far = rest[np.abs(bins) <= _OWN_BINS].sum() / (2 * _OWN_BINS), rest[np.abs(bins) > _OWN_BINS].mean()
        if height < _CLEAR * max(near, far):
            return None
    outer = rest[np.abs(bins) > _REACH / 2].mean()
    # On a sharp resonance one bin stands high by chance now and then, so a line must stand higher there.
    close, wide = (np.median(power[max(peak - reach, 0) : peak + reach]) for reach in (_REACH, _WIDE * _REACH))
    clear = height > _CLEAR * max(near, far) * min(close / wide, _WIDE)
    if clear and near < _SKIRT * _LEAST_DAMPING * peak * height and near < max(_NO_SKIRT * outer, _EXACT * height):
        return Tone(peak + float(offset))
    return None
