"""The plain objects that plugins provide, and what passes between them."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Protocol, runtime_checkable

import numpy as np

from modalfw.data.geometry import Geometry
from modalfw.data.mode import Mode, Rejected
from modalfw.data.signals import Signals


@dataclass(frozen=True)
class Decomposition:
    """What a decomposer found, and what an estimator made of it. Shapes have one entry for each of the signals."""

    modes: tuple[Mode, ...] = ()
    rejected: tuple[Rejected, ...] = ()
    harmonics_hz: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)  # for later stages that know the key; never stored


@runtime_checkable
class Imputer(Protocol):
    def impute(self, geometry: Geometry, values: np.ndarray) -> np.ndarray:
        """Spread K sets of per-sensor values [K,S] over the graph, as displacements [K,N,3]. Linear in `values`."""


@runtime_checkable
class Decomposer(Protocol):
    def decompose(self, signals: Signals) -> Decomposition:
        """Find the modes in the signals, and their number."""


@runtime_checkable
class Estimator(Protocol):
    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        """Refine the modes and give their uncertainty. A mode that is dropped goes to `rejected` or `harmonics_hz`."""


@runtime_checkable
class ShapeEncoder(Protocol):
    def encode(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> np.ndarray:
        """Shapes on all nodes [M,N,3], of any scale. `imputed` [M,N,3] is the imputer's spread of the sensor shapes."""


@runtime_checkable
class Reader(Protocol):
    def read(self, path: Path) -> dict[str, Any]:
        """The arguments of `Record` that the file holds; `fs` is left out if it holds none. Raises `InputError`."""


@runtime_checkable
class Splitter(Protocol):
    """A reader whose files need not be loaded whole."""

    def split(self, path: Path, rows: int) -> Iterator[tuple[int, bytes]]:
        """The file as smaller files of its format, each after its number of samples: `rows`, or fewer in the last."""


@dataclass(frozen=True)
class Setup:
    """What a plugin's factory is given."""

    model: Path | None = None  # a folder written by `modalfw fit`; see `modalfw.weights`
    device: str = "cpu"  # a torch device
    options: Mapping[str, Any] = field(default_factory=dict)  # the user's settings for this plugin
    imputer: Imputer | None = None  # the engine's imputer, for the stages that run it themselves


Factory = Callable[[Setup], Any]
