"""Removing the lines of machines.

Where a line is steady, its wave is fitted to each channel by weighted least squares. If the machine ran up to that
speed or down from it, those ramps then end abruptly, and each end rings like a mode. So the line is followed outwards
as a ridge of the spectrogram, and its cells are cleared for as long as they stand high.
"""

from collections.abc import Iterator

import numpy as np

from modalfw.dsp import runs
from modalfw_plugins.cleaners.standard.tones import Tone

_CHUNK = 1 << 16  # chosen: samples fitted at a time
_BLOCK = 128  # chosen: samples over which loudness is judged
_QUIET_SHARE = 0.3  # chosen: of the blocks, which count in full in the fit

_CYCLES = 40  # tuned: of the steady line in a frame
_FEWEST_FRAMES = 8  # chosen: side by side in the record
_HOPS = 4  # chosen: to a frame
_HEIGHT = 6.0  # tuned: a ridge's power over the median of its frequency
_LOBE = 2  # derived: bins on either side of a line under a Hann window
_PATIENCE = 2 * _HOPS  # chosen: frames without a ridge before it is given up


def remove_tones(rows: np.ndarray, tones: list[Tone], missing: np.ndarray) -> None:
    """Subtract from `rows` [S, T] the least-squares fit of the tones, each free to drift a little."""
    length = rows.shape[1]
    parts = [slice(start, min(start + _CHUNK, length)) for start in range(0, length, _CHUNK)]

    def waves(part: slice) -> np.ndarray:
        time = np.arange(part.start, part.stop) / length
        turns = np.outer([tone.cycles for tone in tones], time)
        phases = (2 * np.pi * (turns - np.rint(turns))).astype(np.float32)
        present = np.tile(~missing[part], (len(tones), 1)).astype(np.float32)
        for phase, share, tone in zip(phases, present, tones, strict=True):
            if tone.course is not None:
                wander, running = (np.interp(time, np.linspace(0, 1, len(own)), own) for own in tone.course)
                phase += wander
                share *= running
        steady = np.concatenate([np.cos(phases) * present, np.sin(phases) * present])
        return np.concatenate([steady, steady * (time - 0.5).astype(np.float32)])

    # Between bursts a tone stands clearest, and an error in it would show most.
    loudness = np.add.reduceat(np.einsum("st,st->t", rows, rows), np.arange(0, length, _BLOCK))
    weights = np.repeat(1 / np.maximum(loudness / np.quantile(loudness, _QUIET_SHARE).clip(1e-20), 1), _BLOCK)[:length]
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
    for tone in tones:
        _remove_ramps(rows, tone)


def _remove_ramps(rows: np.ndarray, tone: Tone) -> None:
    """From `rows` [S, T], which no longer hold the tone's steady part."""
    length = rows.shape[1]
    hop = round(_CYCLES * length / tone.cycles / _HOPS)
    if tone.course is None or tone.course[1].all() or _FEWEST_FRAMES * _HOPS * hop > length:
        return
    from scipy import signal  # slow to import, and seldom needed

    frames = {"nperseg": _HOPS * hop, "noverlap": (_HOPS - 1) * hop}
    power = sum(own / own.mean() for own in (np.abs(signal.stft(row, **frames)[2]) ** 2 for row in rows))
    heights = power / np.median(power, axis=1, keepdims=True)  # [frequency, frame]
    ridge = np.zeros(heights.shape, bool)
    for ends in runs(tone.course[1] == 1) * length / tone.course.shape[1] / hop:
        for end, direction in zip(ends, (-1, 1), strict=True):
            for at, frame in _followed(heights, tone.cycles * _HOPS * hop / length, round(end), direction):
                ridge[max(at - _LOBE, 0) : at + _LOBE + 1, frame] = True
    for row in rows:
        row -= signal.istft(signal.stft(row, **frames)[2] * ridge, **frames)[1][:length]


def _followed(heights: np.ndarray, start_bin: float, start_frame: int, direction: int) -> Iterator[tuple[int, int]]:
    """The bin and frame of each cell of a ridge."""
    at, missed = round(start_bin), -_PATIENCE
    for frame in range(start_frame, heights.shape[1] if direction > 0 else -1, direction):
        low = max(at - _LOBE, 0)
        near = heights[low : at + _LOBE + 1, min(frame, heights.shape[1] - 1)]
        if near.max() > _HEIGHT:
            at, missed = low + int(near.argmax()), 0
            yield at, frame
        elif (missed := missed + 1) > _PATIENCE:
            return
