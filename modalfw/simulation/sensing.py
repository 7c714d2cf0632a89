"""Where sensors go, and what a logger adds to the motion."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import scipy  # loads its slow submodules on first use

from modalfw.base.errors import InputError
from modalfw.simulation.draws import log_uniform, one_of, scatter, wander

NOISES = ("white", "coloured", "low-passed")
DENSE_SENSORS = 64


def place_sensors(
    rng: np.random.Generator,
    nodes: np.ndarray,
    free: np.ndarray,
    axes: tuple[int, ...],
    count: int | Literal["dense"] | None,
) -> tuple[np.ndarray, np.ndarray]:
    """Sensor nodes [S] and directions [S,3], on translations that are `free` [N,3] and mostly along `axes`."""
    style = one_of(rng, ["usual"] * 7 + ["any-axis", "any-axis", "oblique"])
    usable = free & (np.isin(np.arange(3), axes) | (style == "any-axis"))
    if count == "dense":
        count = min(DENSE_SENSORS, int(usable.sum()))
    elif count is None:
        count = min(one_of(rng, (1, 2, 3, 4, 4, 5, 6, 6, 7, 8, 8, 10, 12, 12, 16, 24)), int(usable.sum()))
    if count > usable.sum():
        usable = free
    if count > usable.sum():
        raise InputError(f"This structure has room for {usable.sum()} sensors, not {count}.")
    node, axis = np.nonzero(usable)
    chosen = spread_out(rng, nodes[node], np.eye(3)[axis], count)
    directions = np.eye(3)[axis[chosen]]
    if style == "oblique":
        directions += 0.5 * rng.standard_normal((count, 3)) * free[node[chosen]]
    directions *= np.where(rng.random((count, 1)) < one_of(rng, (0.0, 0.0, 0.3)), -1, 1)
    return node[chosen], directions / np.linalg.norm(directions, axis=1, keepdims=True)


def spread_out(rng: np.random.Generator, positions: np.ndarray, directions: np.ndarray, count: int) -> np.ndarray:
    """[count] a choice among possible sensors: anything from evenly spread, in each direction, to haphazard."""
    size = np.ptp(positions, axis=0).max() or 1.0
    care = one_of(rng, (0.5, 2.0, 6.0, 20.0))
    gap, chosen = np.ones(len(positions)), np.empty(count, int)
    for index in range(count):
        chosen[index] = new = np.argmax(care * np.log(gap) + rng.gumbel(size=len(gap)) - 1e9 * (gap < 1e-7))
        apart = np.linalg.norm(positions - positions[new], axis=1) / size + 1 - np.abs(directions @ directions[new])
        gap = np.clip(apart, 1e-6, None).clip(None, gap)
        gap[new] = 1e-8
    return chosen


@dataclass(frozen=True)
class Logger:
    """A measuring chain. Frequencies are in cycles a sample."""

    rng: np.random.Generator
    sections: np.ndarray | None  # its low-pass filter
    filters_noise: bool  # the filter comes after the sensors' noise
    noise_corner: float | None  # below this, the noise rises

    @classmethod
    def drawn(cls, rng: np.random.Generator, highest: float, noise: str | None) -> "Logger":
        """A logger that passes modes up to the frequency `highest`, with one of the `NOISES`."""
        kind = noise or one_of(rng, ["white"] * 6 + ["coloured", "low-passed", "low-passed"])
        sections = None
        if kind == "low-passed" or (noise is None and rng.random() < 0.15):
            cutoff = 2 * min(0.45, highest * one_of(rng, (log_uniform(rng, 0.8, 1.5), log_uniform(rng, 1, 5))))
            order = one_of(rng, (2, 4, 4, 6, 8))
            family = "butter" if rng.random() < 0.8 else "cheby1"
            sections = scipy.signal.iirfilter(order, cutoff, 0.05, btype="lowpass", ftype=family, output="sos")
        corner = highest * log_uniform(rng, 0.02, 1) if kind == "coloured" else None
        return cls(rng, sections, kind == "low-passed", corner)

    def filtered(self, values: np.ndarray) -> np.ndarray:
        return values if self.sections is None else scipy.signal.sosfilt(self.sections, values)

    def noise(self, channels: int, length: int) -> np.ndarray:
        """[S, T] of about unit size, with a level of its own in each channel."""
        noise = self.rng.standard_normal((channels, length))
        if self.noise_corner:
            pole, zero = np.exp(-2 * np.pi * self.noise_corner * np.array([log_uniform(self.rng, 0.05, 0.4), 1]))
            noise = scipy.signal.lfilter([1, -zero], [1, -pole], noise)
        if self.filters_noise:  # rounding leaves a floor above the cutoff
            noise = self.filtered(noise) + log_uniform(self.rng, 1e-4, 0.1) * self.rng.standard_normal(noise.shape)
        return noise * (scatter(self.rng, channels, 0.4)[:, None] / noise.std())

    def with_faults(self, values: np.ndarray) -> np.ndarray:
        """The readings [S,T], at times with offsets, drift or spikes."""
        rng, size = self.rng, values.std()
        channels, length = values.shape
        if rng.random() < 0.4:
            values = values + size * log_uniform(rng, 0.1, 100) * rng.standard_normal((channels, 1))
        if rng.random() < 0.25:
            drift = np.array([wander(rng, length, int(rng.integers(2, 7))) for _ in range(channels)])
            values = values + size * log_uniform(rng, 0.1, 5) * drift
        if rng.random() < 0.1:
            count, values = rng.integers(1, 8), values.copy()
            heights = size * rng.uniform(8, 60, count) * rng.choice([-1, 1], count)
            values[rng.integers(channels, size=count), rng.integers(length, size=count)] += heights
        return values
