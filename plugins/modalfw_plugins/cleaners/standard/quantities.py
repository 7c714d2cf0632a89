"""Velocities and displacements as accelerations, so that all channels share one scale and one phase.

The n-th derivative multiplies the spectrum by (2 pi i f)^n, which unlike a difference is exact up to Nyquist.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import fft

from modalfw.tables import in_one_unit, quantity_of
from modalfw_plugins.cleaners.standard.ends import MARGIN, continued

_SI = {"acceleration": ("m/s^2", 0), "velocity": ("m/s", 1), "length": ("m", 2)}  # and the derivative that is needed


class Conversion(NamedTuple):
    derivatives: list[int]  # [S] how often each channel is differentiated
    factors: np.ndarray  # [S] that then turn it into the common unit
    notes: list[str]
    unit: str | None  # the common one, if any channel is differentiated


def to_acceleration(units: Sequence[str]) -> Conversion:
    """The common unit is that of the first channel of acceleration, or m/s^2 if there is none."""
    quantities = [unit and quantity_of(unit) for unit in units]
    target = units[quantities.index("acceleration")] if "acceleration" in quantities else "m/s^2"
    derivatives = [_SI[quantity][1] if quantity in _SI else 0 for quantity in quantities]
    factors, _, notes = in_one_unit([target if n else unit for unit, n in zip(units, derivatives, strict=True)])
    others = np.flatnonzero(derivatives).tolist()
    for channel in others:
        factors[channel] = _ratio(units[channel], _SI[quantities[channel]][0]) * _ratio("m/s^2", target)
    if others:
        given = " and ".join(dict.fromkeys(units[channel] for channel in others))
        notes.append(f"The channels in {given} are differentiated; shapes and responses are accelerations in {target}.")
    return Conversion(derivatives, factors, notes, target if others else None)


def _ratio(unit: str, other: str) -> float:
    return float(in_one_unit([other, unit])[0][1])


def differentiated(samples: np.ndarray, times: int) -> np.ndarray:
    """The derivative with respect to the sample number."""
    size = fft.next_fast_len(len(samples) + 2 * MARGIN, real=True)
    spectrum = fft.rfft(continued(samples.astype(float)), size)
    spectrum *= 1j**times * (2 * np.pi * fft.rfftfreq(size)) ** times
    return fft.irfft(spectrum, size)[MARGIN : MARGIN + len(samples)]
