"""What an engineer should know before signing a mode. Each doubt is a short phrase for the result."""

from dataclasses import replace

import numpy as np

from modalfw import Mode, Signals, mac
from modalfw.dsp import collinearity
from modalfw_plugins.estimators.likelihood.judging import IN_PHASE

_NEEDS_NO_CHECK = 0.65  # confidence; tuned
_CLEAR_DB = 6.0  # over the floor; chosen
_VAGUE = 0.02  # deviation of the frequency over its value; chosen
_MIXED_MAC = 0.2  # tuned
_OWN_SHARE = 0.9  # of a shape's power, in units of each channel's floor; chosen


def with_doubts(modes: tuple[Mode, ...], signals: Signals) -> tuple[Mode, ...]:
    in_phase = collinearity(np.array([mode.complex_shape for mode in modes])).tolist() if modes else []
    doubts = (
        [*_doubts(mode, signals, share), *_mixing(mode, modes)] for mode, share in zip(modes, in_phase, strict=True)
    )
    return tuple(
        replace(mode, doubts=(*mode.doubts, *own)) if own else mode for mode, own in zip(modes, doubts, strict=True)
    )


def _mixing(mode: Mode, modes: tuple[Mode, ...]) -> list[str]:
    """Within a half-width, a record hardly tells two shapes from their mixtures, which are alike."""
    return [
        f"its shape may be mixed with that of the mode at {other.frequency_hz:.4g} Hz"
        for other in modes
        if other is not mode
        and abs(other.frequency_hz / mode.frequency_hz - 1) < min(mode.damping_ratio, other.damping_ratio)
        and mac(mode.sensor_shape, other.sensor_shape) > _MIXED_MAC
    ]


def _doubts(mode: Mode, signals: Signals, in_phase: float) -> list[str]:
    doubts = []
    if signals.foreign:
        power = np.abs(mode.complex_shape / signals.floors) ** 2
        if power[list(signals.foreign)].sum() > _OWN_SHARE * power.sum():
            doubts.append("only a channel that does not move with the rest shows it")
    if mode.confidence is not None and mode.confidence < _NEEDS_NO_CHECK and not mode.doubts:
        doubts.append(f"it may be noise or the load's (confidence {mode.confidence:.2f})")
    if mode.signal_to_noise_db is not None and mode.signal_to_noise_db < _CLEAR_DB:
        doubts.append(f"it barely shows ({mode.signal_to_noise_db:.0f} dB over its background)")
    if (uncertainty := (mode.frequency_std_hz or 0) / mode.frequency_hz) > _VAGUE:
        doubts.append(f"its frequency is uncertain by {100 * uncertainty:.1f} %")
    if in_phase < IN_PHASE:
        doubts.append("its sensors do not move in phase, so it may be two modes")
    return doubts
