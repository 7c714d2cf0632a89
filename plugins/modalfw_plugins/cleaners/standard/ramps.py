"""Removing a machine's line where it runs up to a speed, or down from it.

Once the steady part of a line is gone, its ramps end abruptly, and each end rings like a mode. So the line is followed
outwards from there as a ridge of the spectrogram, and its cells are cleared for as long as they stand high.
"""

from collections.abc import Iterator

import numpy as np

from modalfw_plugins.cleaners.standard.stretches import runs
from modalfw_plugins.cleaners.standard.tones import Tone

_CYCLES = 40  # tuned: of the steady line in a frame
_FEWEST_FRAMES = 8  # chosen: side by side in the record
_HOPS = 4  # chosen: to a frame
_HEIGHT = 6.0  # tuned: a ridge's power over the median of its frequency
_LOBE = 2  # derived: bins on either side of a line under a Hann window
_PATIENCE = 2 * _HOPS  # chosen: frames without a ridge before it is given up


def remove_ramps(rows: np.ndarray, tone: Tone) -> None:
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
