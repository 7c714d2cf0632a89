"""A mode's shape on all nodes, how sure it is, and the doubt that a poor one earns."""

from dataclasses import replace

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode
from modalfw.pipeline.guards import checked_fields
from modalfw.stages import ShapeEncoder

POOR_MAC = 0.25  # tuned: under this `least_mac`, the true MAC is more often under 0.8 than not
_DOUBT = "its shape between the sensors is a guess"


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
    """With a largest entry of +1. A doubt about an earlier shape goes with that shape."""
    doubts = other_doubts(mode)
    if least_mac is not None and least_mac < POOR_MAC:
        doubts += (_DOUBT,)
    if shape is not None:
        shape = shape / (shape.flat[np.abs(shape).argmax()] or 1.0)
    return replace(mode, shape=shape, least_mac=least_mac, doubts=doubts)


def other_doubts(mode: Mode) -> tuple[str, ...]:
    """Those that are not about the shape between the sensors."""
    return tuple(doubt for doubt in mode.doubts if doubt != _DOUBT)
