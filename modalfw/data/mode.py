"""A mode of vibration, a rejected candidate, and measures on shapes."""

import cmath
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np


@dataclass(frozen=True, eq=False)
class Variation:
    """A mode's frequency and damping along time or amplitude, where they are not constant.

    Time is in seconds from the record's start. Amplitude is the peak acceleration where the sensor shape is 1: on the
    scale of the `Signals` when a stage gives it, and in the record's unit in a `Result`.
    """

    against: Literal["time", "amplitude"]
    at: np.ndarray  # [P] rising
    frequency_hz: np.ndarray  # [P]
    damping_ratio: np.ndarray  # [P]

    @property
    def frequency_range_hz(self) -> tuple[float, float]:
        return float(self.frequency_hz.min()), float(self.frequency_hz.max())

    @property
    def damping_range(self) -> tuple[float, float]:
        return float(self.damping_ratio.min()), float(self.damping_ratio.max())

    def __str__(self) -> str:
        return f"with {self.against}: {range_text(*self.frequency_range_hz, *self.damping_range)}"

    def scaled(self, factor: float) -> "Variation":
        """For signals that are `factor` times as large."""
        return replace(self, at=factor * self.at) if self.against == "amplitude" else self


@dataclass(frozen=True, eq=False)
class Mode:
    """One mode. A decomposer gives the first three fields; later stages add the rest with `dataclasses.replace`.

    In a `Result`, per-sensor arrays follow the record's channels, with NaN for a dropped channel.
    """

    frequency_hz: float  # undamped natural frequency
    damping_ratio: float  # a ratio, not a percentage
    complex_shape: np.ndarray  # [S] at the sensors, real or complex, of any scale
    frequency_std_hz: float | None = None
    damping_std: float | None = None
    sensor_shape_std: np.ndarray | None = None  # [S] on the scale of `sensor_shape`
    signal_to_noise_db: float | None = None  # the resonance's peak over its background
    confidence: float | None = None  # the decomposer's belief in the mode, 0 to 1
    shape: np.ndarray | None = None  # [N, 3] on all nodes
    response: np.ndarray | None = None  # [T], only from a decomposer that separates the signals itself
    accepted: bool = False  # an engineer vouches for it, so an estimator should estimate it and not judge it
    extra: Mapping[str, Any] = field(default_factory=dict)  # further stored fields, in plain JSON types
    doubts: tuple[str, ...] = ()  # why an engineer should check it, each a short phrase; any stage may append
    variation: Variation | None = None
    population_mode: int | None = None  # from 1; the same for the same mode in every member of a population
    least_mac: float | None = None  # `shape` has at least this MAC with the true one, in nine cases of ten

    @cached_property
    def sensor_shape(self) -> np.ndarray:
        """[S] the nearest real shape, with a largest entry of +1."""
        return aligned(self.complex_shape).real

    @property
    def phase_collinearity(self) -> float:
        """1 when all sensors move in phase or in opposition, 0 when their phases are scattered."""
        return float(collinearity(self.complex_shape[~np.isnan(self.complex_shape)]))

    def __repr__(self) -> str:
        return f"<Mode {self.frequency_hz:.5g} Hz, {100 * self.damping_ratio:.3g} % damping>"


@dataclass(frozen=True)
class Rejected:
    """A candidate that is not reported as a mode, and why. If an engineer accepts it, its values start the estimate."""

    frequency_hz: float
    reason: str
    damping_ratio: float | None = None
    complex_shape: np.ndarray | None = field(default=None, compare=False, repr=False)  # [S] as a mode's
    mode: Mode | None = field(default=None, compare=False, repr=False)  # all of a mode that an engineer dropped

    @classmethod
    def of(cls, mode: Mode, reason: str) -> "Rejected":
        return cls(mode.frequency_hz, reason, mode.damping_ratio, mode.complex_shape)


def range_text(low_hz: float, high_hz: float, low_damping: float, high_damping: float) -> str:
    """The ranges of a variation in words, without one whose ends read the same."""
    ends = [
        (f"{low_hz:#.4g}", f"{high_hz:#.4g}", "Hz"),
        (f"{100 * low_damping:#.3g}", f"{100 * high_damping:#.3g}", "% damping"),
    ]
    return ", ".join(f"{low} to {high} {unit}" for low, high, unit in ends if low != high) or "by under 0.1 %"


def aligned(shape: np.ndarray) -> np.ndarray:
    """Complex shapes [..., S], turned to have the largest real part and scaled so that this part peaks at +1."""
    if shape.ndim == 1 and shape.dtype == complex and not cmath.isnan(square := shape.dot(shape)):
        turned = shape * cmath.exp(-0.5j * cmath.phase(square))  # the usual call, in a third of the time
        return (turned.view(float) / (turned.real[np.abs(turned.real).argmax()] or 1)).view(complex)
    known = np.where(np.isnan(shape), 0, shape)
    turn = np.exp(-0.5j * np.angle((known * known).sum(-1, keepdims=True)))
    turned = shape * turn
    peak = np.take_along_axis(turned.real, np.abs((known * turn).real).argmax(-1, keepdims=True), -1)
    peak = np.where(peak == 0, 1, peak)  # a mode that no sensor sees
    return turned.real / peak + 1j * (turned.imag / peak)


def collinearity(shapes: np.ndarray) -> np.ndarray:
    """Modal phase collinearity of complex shapes [..., S]."""
    return np.minimum(np.abs((shapes * shapes).sum(-1)) ** 2 / (np.abs(shapes) ** 2).sum(-1) ** 2, 1.0)


def mac(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Modal assurance criterion between each of `first` [M,S] or [S] and each of `second` [K,S] or [S]."""
    energy = np.multiply.outer((np.abs(first) ** 2).sum(-1), (np.abs(second) ** 2).sum(-1))
    return np.abs(first @ second.conj().T) ** 2 / np.maximum(energy, np.finfo(energy.dtype).tiny)
