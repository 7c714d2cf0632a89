"""From what the stages found in the cleaned signals to what a result says of the record."""

from collections import Counter
from dataclasses import replace
from typing import Any

import numpy as np

from modalfw.data.mode import Mode, Rejected, aligned
from modalfw.stages import Cleaned, Decomposition


def screened(found: Decomposition, cleaned: Cleaned, band: tuple[float, float] | None) -> Decomposition:
    """Without the modes outside the band, and those that are only what is left of a tone."""
    low, high = band or (0, np.inf)
    resolution = 2 / cleaned.signals.duration_s
    modes, rejected = [], list(found.rejected)
    for mode in found.modes:
        from_tone = min((abs(mode.frequency_hz - tone) for tone in cleaned.harmonics_hz), default=np.inf)
        if max(from_tone, mode.damping_ratio * mode.frequency_hz) < resolution:
            rejected.append(Rejected.of(mode, "the remains of a harmonic"))
        elif not low <= mode.frequency_hz <= high:
            rejected.append(Rejected.of(mode, f"outside the band of {low:g} to {high:g} Hz"))
        else:
            modes.append(mode)
    return replace(found, modes=tuple(modes), rejected=tuple(rejected))


def why_no_modes(found: Decomposition, cleaned: Cleaned) -> tuple[str, ...]:
    if found.modes:
        return ()
    causes = []
    if tones := len(cleaned.harmonics_hz + found.harmonics_hz):
        causes.append(f"the record holds {tones} steady tone{'s' * (tones > 1)}")
    if reasons := Counter(candidate.reason.partition(" (")[0] for candidate in found.rejected):
        causes.append(f"every candidate was rejected ({'; '.join(reason for reason, _ in reasons.most_common(2))})")
    cause = ", and ".join(causes) or "no resonance stands out of the noise, or none rings for ten cycles"
    return (f"There are no modes: {cause}.",)


def distinct(frequencies: tuple[float, ...], resolution: float) -> tuple[float, ...]:
    """In rising order, without those that repeat an earlier one."""
    kept: list[float] = []
    for frequency in frequencies:
        if all(abs(frequency - other) > resolution for other in kept):
            kept.append(float(frequency))
    return tuple(sorted(kept))


def on_all_channels(mode: Mode, cleaned: Cleaned) -> Mode:
    return replace(
        mode,
        complex_shape=spread(aligned(mode.complex_shape), cleaned),
        sensor_shape_std=spread(mode.sensor_shape_std, cleaned),
        variation=mode.variation and mode.variation.scaled(cleaned.scale),
    )


def spread(values: Any, cleaned: Cleaned) -> Any:
    """Per-sensor values, with NaN for the channels that cleaning dropped, and 0 for those on the ground."""
    if values is None or len(values) == len(cleaned.kept):
        return values
    full = np.full(len(cleaned.kept), complex(np.nan, np.nan) if np.iscomplexobj(values) else np.nan)
    full[cleaned.kept] = values
    full[list(cleaned.ground_channels)] = 0
    return full
