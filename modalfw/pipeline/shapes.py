"""A mode's shape on all nodes, how sure it is, and the warning that a poor one earns."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode
from modalfw.pipeline.guards import checked_fields
from modalfw.stages import ShapeEncoder

POOR_MAC = 0.25  # tuned: under this `least_mac`, the true MAC is more often under 0.8 than not


def encoded(
    encoder: ShapeEncoder, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray
) -> tuple[np.ndarray, list[float | None]]:
    """The shapes [M,N,3], and each one's `least_mac` if the encoder states it."""
    if not hasattr(encoder, "infer"):
        return checked_fields(encoder.encode(geometry, modes, imputed), len(modes), geometry), [None] * len(modes)
    shapes, stated = encoder.infer(geometry, modes, imputed)
    least_macs = np.asarray(stated, float)
    if least_macs.shape != (len(modes),) or not ((least_macs >= 0) & (least_macs <= 1)).all():
        raise ValueError(f"its least MACs are not {len(modes)} numbers from 0 to 1")
    return checked_fields(shapes, len(modes), geometry), least_macs.tolist()


def with_shape(mode: Mode, shape: np.ndarray | None, least_mac: float | None) -> Mode:
    """With a largest entry of +1."""
    if shape is not None:
        shape = shape / (shape.flat[np.abs(shape).argmax()] or 1.0)
    return replace(mode, shape=shape, least_mac=least_mac)


def guessed_shapes(modes: Sequence[Mode]) -> tuple[str, ...]:
    """A warning, and no doubt: the modes themselves are no less sure."""
    poor = [f"{mode.frequency_hz:.4g}" for mode in modes if mode.least_mac is not None and mode.least_mac < POOR_MAC]
    warning = (
        f"Between the sensors, the shape at {', '.join(poor)} Hz is a guess; `modalfw place` suggests more sensors."
    )
    return (warning,) if poor else ()
