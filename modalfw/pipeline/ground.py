"""Setting apart the channels that measure the supports' motion, whichever cleaner prepared them."""

from dataclasses import replace

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.stages import Cleaned

GROUND_UNUSED = (
    "The estimator {!r} does not use the ground channels, so the modes are not those on a fixed base, and may include "
    "the soil's own resonance."
)


def with_ground_apart(cleaned: Cleaned, record: Record) -> Cleaned:
    """They go to `Signals.ground`, and no longer count as kept. In a fixed-base mode they stand still."""
    if not record.ground_channels:
        return cleaned
    signals, is_ground = cleaned.signals, np.isin(np.arange(len(cleaned.kept)), record.ground_channels)
    ground, geometry = is_ground[cleaned.kept], signals.geometry
    if not ground.any():
        warning = "No ground channel holds usable motion, so the modes are from the structure's response alone."
        return replace(cleaned, warnings=(*cleaned.warnings, warning), ground_channels=record.ground_channels)
    if ground.all():
        raise InputError("No channel on the structure holds vibration; only the ground channels do.")
    if geometry:
        fixed = geometry.fixed.copy()
        np.logical_or.at(fixed, geometry.sensor_nodes[ground], np.abs(geometry.sensor_directions[ground]) > 1e-6)
        geometry = replace(geometry.pick(np.flatnonzero(~ground)), fixed=read_only(fixed))
    values, base = (read_only(np.asfortranarray(signals.values[:, part])) for part in (~ground, ground))
    signals = replace(signals, values=values, ground=base, geometry=geometry)
    return replace(cleaned, signals=signals, kept=cleaned.kept & ~is_ground, ground_channels=record.ground_channels)
