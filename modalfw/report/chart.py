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
    ticks: Sequence[tuple[float, str]] | None = None  # round numbers if not given; a page leaves out those with no room
    dates: bool = False  # the values are seconds since 1970, which a page's ticks read as UTC

    @classmethod
    def around(cls, label: str, values: np.ndarray, margin: float = 0.06) -> "Axis":
        """A linear axis that holds the finite values."""
        finite = np.asarray(values, float)[np.isfinite(values)]
        low, high = (finite.min(), finite.max()) if finite.size else (0.0, 1.0)
        spare = margin * (high - low or abs(high) or 1.0)
        return cls(label, float(low - spare), float(high + spare))

    def share(self, values: np.ndarray | float) -> np.ndarray:
        """How far along the axis the values lie: from 0 to 1 if it holds them."""
        along, ends = np.asarray(values, float), np.array([self.low, self.high])
        if self.log:
            along, ends = np.log(np.maximum(along, 1e-3 * self.low)), np.log(ends)
        return np.clip((along - ends[0]) / (ends[1] - ends[0]), -5, 5)

    def holds(self, values: np.ndarray | float) -> np.ndarray:
        return np.abs(self.share(values) - 0.5) <= 0.5 + 1e-9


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
    notes: Sequence[str] = ()  # one for each, shown on pointing, tapping or stepping to it with the arrow keys
    links: Sequence[str] = ()  # one for each note: where a click on it leads, as a quoted URL, or ""


@dataclass(frozen=True)
class Rules:
    """Vertical lines over the plot's height."""

    x: np.ndarray
    colour: str = GREEN
    label: str = ""
    dashed: bool = False
    texts: Sequence[str] = ()  # written above the plot
    notes: Sequence[str] = ()
    links: Sequence[str] = ()


Layer = Line | Band | Points | Rules


@dataclass(frozen=True)
class Chart:
    """Layers are drawn in order, and those with a label make the legend. In a template: `{{ chart | draw }}`."""

    title: str
    x: Axis
    y: Axis
    layers: Sequence[Layer]
    zoom: bool = False  # on a page, the reader can zoom and move along x
