"""A plot as plain data, so that one description serves the HTML report and Matplotlib."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

# Told apart with a colour vision deficiency too; markers and dashes do the same in grey print.
INK, GREY, PALE = "#1d2733", "#6b7785", "#b4bdc8"
BLUE, SKY, ORANGE, GREEN, PURPLE = "#0b5fa5", "#7db4e0", "#d55e00", "#00875f", "#a23d8c"
AMBER = "#f6b26b"


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float
    log: bool = False
    ticks: Sequence[tuple[float, str]] | None = None  # round numbers if not given

    @classmethod
    def around(cls, label: str, values: np.ndarray, margin: float = 0.06) -> "Axis":
        """A linear axis that holds the finite values."""
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
        spare = margin * (high - low or abs(high) or 1.0)
        return cls(label, float(low - spare), float(high + spare))


@dataclass(frozen=True)
class Line:
    """Broken wherever `y` is NaN."""

    x: np.ndarray
    y: np.ndarray
    colour: str = BLUE
    label: str = ""
    width: float = 1.3
    dashed: bool = False


@dataclass(frozen=True)
class Band:
    """The area between two curves, broken wherever they are NaN."""

    x: np.ndarray
    low: np.ndarray
    high: np.ndarray
    colour: str = SKY
    label: str = ""


@dataclass(frozen=True)
class Points:
    x: np.ndarray
    y: np.ndarray
    colour: str = BLUE
    label: str = ""
    marker: Literal["dot", "ring", "cross"] = "dot"
    size: float = 2.5  # radius in pixels
    texts: Sequence[str] = ()  # written above each
    notes: Sequence[str] = ()  # shown on pointing at each


@dataclass(frozen=True)
class Rules:
    """Vertical lines over the plot's height."""

    x: np.ndarray
    colour: str = GREEN
    label: str = ""
    dashed: bool = False
    texts: Sequence[str] = ()  # written above the plot
    notes: Sequence[str] = ()


Layer = Line | Band | Points | Rules


@dataclass(frozen=True)
class Chart:
    """Layers are drawn in order, and those with a label make the legend."""

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]
