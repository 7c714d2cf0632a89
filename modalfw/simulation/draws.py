"""Random draws that the simulator's parts share."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np

Item = TypeVar("Item")


def log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(low * (high / low) ** rng.random())


def one_of(rng: np.random.Generator, items: Sequence[Item]) -> Item:
    return items[int(rng.integers(len(items)))]


def scatter(rng: np.random.Generator, count: int, largest: float) -> np.ndarray:
    """[count] factors around 1, whose logarithms have one random deviation of up to `largest`."""
    return np.exp(rng.uniform(0.1, 1.0) * largest * rng.standard_normal(count))


def wander(rng: np.random.Generator, length: int, knots: int) -> np.ndarray:
    """[length] a slow random curve of about unit size."""
    return np.interp(np.arange(length), np.linspace(0, length - 1, knots), rng.standard_normal(knots))
