"""Finding and removing the steady tones of machines.

A mode's amplitude wanders or decays at a rate set by its damping. A spectral line whose amplitude holds so steady
that its damping would be below that of any structure is a tone, even if its frequency drifts.
"""

from dataclasses import dataclass

import numpy as np
from scipy import fft

from modalfw_plugins.cleaners.standard.rhythm import find_comb

_REACH = 16  # bins on either side of a line
_WANDER_REACHES = (16, 64, 256)
_CANDIDATES = 48
_LEAST_DAMPING = 1e-3
_CHUNK = 1 << 16
_BLOCK = 128  # samples over which loudness is judged


@dataclass(frozen=True)
class Tone:
    cycles: float  # in the whole record
    wander: np.ndarray | None = None  # phase in radians beyond the steady one, at even steps through the record
    ringing: float = 0.0  # the share that stays, as the structure's answer to even blows


def find_tones(spectrum: np.ndarray) -> list[Tone]:
    """The tones in a one-sided FFT [S, F]."""
    power, scales = np.zeros(spectrum.shape[1], np.float32), np.empty((len(spectrum), 1), np.float32)
    for scale, row in zip(scales, spectrum, strict=True):
        own = row.real**2 + row.imag**2
        scale[:] = own.mean() ** -0.5
        power += own * scale**2
    peaks = _lines(power)
    tones: list[Tone] = []
    if comb := find_comb(np.sort(peaks), power):
        peaks = peaks[~np.isin(peaks, comb.teeth)]
        tones = [Tone(cycles, ringing=kept) for cycles, kept in comb.sparse_teeth(len(power))]
    taken = [(round(tone.cycles), 3) for tone in tones]
    for peak in peaks[:_CANDIDATES]:
        if any(abs(peak - other) <= reach for other, reach in taken):
            continue
        for reach in _WANDER_REACHES:
            if reach > _REACH and reach > 0.04 * peak:
                break
            if not reach < peak < len(power) - reach:
                break
            near = spectrum[:, peak - reach : peak + reach + 1] * scales
            line = near[:, reach].conj() @ near.astype(complex)
            tone = (_pure(line, peak) if reach == _REACH else None) or _wandering(line, peak)
            if tone:
                tones.append(tone)
                taken.append((peak, 3 if tone.wander is None else reach))
                break
    return tones


def remove_tones(rows: np.ndarray, tones: list[Tone], missing: np.ndarray) -> None:
    """Subtract from `rows` [S, T] the least-squares fit of the tones, each free to drift a little."""
    length = rows.shape[1]
    parts = [slice(start, min(start + _CHUNK, length)) for start in range(0, length, _CHUNK)]

    def waves(part: slice) -> np.ndarray:
        time = np.arange(part.start, part.stop) / length
        turns = np.outer([tone.cycles for tone in tones], time)
        phases = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
        for phase, tone in zip(phases, tones, strict=True):
            if tone.wander is not None:
                phase += np.interp(time, np.linspace(0, 1, len(tone.wander)), tone.wander)
        steady = np.concatenate([np.cos(phases), np.sin(phases)]) * ~missing[part]
        return np.concatenate([steady, steady * (time - 0.5).astype(np.float32)])

    # Between bursts a tone stands clearest, and an error in it would show most.
    loudness = np.add.reduceat(np.einsum("st,st->t", rows, rows), np.arange(0, length, _BLOCK))
    weights = np.repeat(1 / np.maximum(loudness / np.quantile(loudness, 0.3).clip(1e-20), 1), _BLOCK)[:length]
    if any(tone.ringing for tone in tones):  # a tooth is no clearer between the blows that make it
        weights[:] = 1
    gram, products = np.zeros((4 * len(tones),) * 2), np.zeros((4 * len(tones), len(rows)))
    for part in parts:
        basis = waves(part)
        weighted = basis * weights[part]
        gram += weighted @ basis.T
        products += weighted @ rows[:, part].T
    amplitudes = np.linalg.lstsq(gram, products, rcond=None)[0].T.astype(np.float32)
    amplitudes *= np.tile([1 - tone.ringing for tone in tones], 4)
    for part in parts:
        rows[:, part] -= amplitudes @ (waves(part) if len(parts) > 1 else basis)


def _lines(power: np.ndarray) -> np.ndarray:
    """The bins that stand high over their neighbourhood, highest first."""
    logs = np.log(power + np.float32(1e-12) * power.max(), dtype=float)
    total = np.concatenate([[0], np.cumsum(np.pad(logs, 2 * _REACH, mode="reflect"))])
    width = 4 * _REACH + 1
    excess = logs - (total[width:] - total[:-width]) / width
    peaks = np.flatnonzero(excess[1:-1] > np.log(12)) + 1
    peaks = peaks[(power[peaks] >= power[peaks - 1]) & (power[peaks] > power[peaks + 1])]
    return peaks[np.argsort(-excess[peaks])]


def _pure(line: np.ndarray, peak: int) -> Tone | None:
    """A sinusoid that leaves no skirt behind, as a resonance would."""
    bins = np.arange(-_REACH, _REACH + 1)
    offset, centred = 0.0, np.where(bins % 2, -line, line)  # timed from the record's middle, a line is a real sinc
    for span in (0.75, 0.05, 0.003):
        offsets = offset + span * np.linspace(-1, 1, 17)
        distance = offsets[:, None] - bins
        kernels = np.sinc(distance)
        energies = (kernels**2).sum(1)
        amplitudes = kernels @ centred / energies
        best = np.argmax(np.abs(amplitudes) ** 2 * energies)
        offset, height = offsets[best], np.abs(amplitudes[best]) ** 2
        rest = np.abs(centred - amplitudes[best] * kernels[best]) ** 2
        near, far = rest[np.abs(bins) <= 3].sum() / 6, rest[np.abs(bins) > 3].mean()
        if height < 20 * max(near, far):
            return None
    # A resonance of half-width w bins leaves about w / 9 of its height in the nearest bins.
    if 9 * near / height < _LEAST_DAMPING * peak and (near < 4 * far or near < 1e-6 * height):
        return Tone(peak + float(offset))
    return None


def _wandering(line: np.ndarray, peak: int) -> Tone | None:
    """A line of steady amplitude."""
    reach = len(line) // 2
    steps, edge = 8 * reach, 4
    padded = np.zeros(steps, complex)
    padded[: reach + 1], padded[-reach:] = line[reach:], line[:reach]
    envelope = fft.ifft(padded)[edge : 1 - edge]  # the ends ring
    # Over a record, the log amplitude of a resonance of half-width w bins has a variance of about w, up to 0.4.
    if np.log(np.abs(envelope) + 1e-300).var() > min(0.04, 0.2 * _LEAST_DAMPING * peak):
        return None
    phase = np.pad(np.unwrap(np.angle(envelope)), edge, mode="reflect", reflect_type="odd")
    drift = phase[-1] - phase[0]
    return Tone(peak + float(drift) / (2 * np.pi), phase - np.linspace(0, drift, len(phase)))
