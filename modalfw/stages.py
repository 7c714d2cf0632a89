"""The plain objects that plugins provide, and what passes between them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, TypeVar, runtime_checkable

import numpy as np

from modalfw.base.options import WatchedOptions, parsed
from modalfw.data.geometry import Geometry
from modalfw.data.membership import Membership
from modalfw.data.mode import Mode, Rejected
from modalfw.data.record import Record
from modalfw.data.signals import MIN_SAMPLES, Signals
from modalfw.registry import Registry, installed_plugins

if TYPE_CHECKING:
    from modalfw.learning import Workshop

__all__ = [
    "MIN_SAMPLES",
    "Cleaner",
    "Decomposer",
    "Estimator",
    "Factory",
    "Imputer",
    "Lesson",
    "Population",
    "Reader",
    "ShapeEncoder",
    "ShapeInferrer",
    "Splitter",
    "Stabilisation",
    "Tabular",
]


Options = TypeVar("Options")


@dataclass(frozen=True)
class Cleaned:
    """What a cleaner made of a record."""

    signals: Signals
    kept: np.ndarray  # [record's channels] True for those in `signals`
    scale: float = 1.0  # the record's unit, or else `unit`, per unit of `signals`
    harmonics_hz: tuple[float, ...] = ()  # of the tones that were taken out
    warnings: tuple[str, ...] = ()  # what was changed
    unit: str | None = None  # of acceleration, if the record's channels were turned into that
    ground_channels: tuple[int, ...] = ()  # those in `signals.ground`; the engine moves them there


class Stabilisation(NamedTuple):
    """The K poles of a stabilisation diagram."""

    order: np.ndarray  # [K] of each pole's model
    frequency_hz: np.ndarray  # [K]
    stable: np.ndarray  # [K] True where the order below has much the same pole


@dataclass(frozen=True)
class Decomposition:
    """What a decomposer found, and what an estimator made of it. Shapes have one entry for each of the signals."""

    modes: tuple[Mode, ...] = ()
    rejected: tuple[Rejected, ...] = ()
    harmonics_hz: tuple[float, ...] = ()
    warnings: tuple[str, ...] = ()
    notes: Mapping[str, Any] = field(default_factory=dict)  # for later stages that know the key; never stored
    stabilisation: Stabilisation | None = None  # from a method that tries many model orders; never stored


@dataclass(frozen=True)
class Member:
    """A record of a population, with what the decomposer and the estimator found in it alone."""

    name: str
    channels: tuple[str, ...]  # the names of the signals
    signals: Signals
    found: Decomposition


@runtime_checkable
class Cleaner(Protocol):
    def clean(self, record: Record) -> Cleaned:
        """Turn a record into the signals that the other stages see."""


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
    """One that reads `Signals.ground` sets `uses_ground = True`, as may a decomposer. Otherwise the result warns."""

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        """Refine the modes and give their uncertainty. A mode that is dropped goes to `rejected` or `harmonics_hz`."""


@runtime_checkable
class ShapeEncoder(Protocol):
    def encode(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> np.ndarray:
        """Shapes on all nodes [M,N,3], of any scale. `imputed` [M,N,3] is the imputer's spread of the sensor shapes."""


class Lesson(NamedTuple):
    """What a population stage has learnt of one design, for the page that `fit` writes."""

    notes: tuple[str, ...] = ()
    geometry: Geometry | None = None  # of a typical member
    stiffness: np.ndarray | None = None  # [N] at its nodes, over the median
    modes: tuple[Mode, ...] = ()  # each with its `shape` and its `population_mode`


@runtime_checkable
class Population(Protocol):
    """It may also have:

    - `loss_weights`, by the name of the loss plugin, which make up `Workshop.loss`
    - `expand(geometry, modes)`: `{index: (shape [N,3], least_mac)}` for the modes that it knows better than the encoder
    - `expected_modes(geometry)`: the modes of a member that has not been measured, each with its `shape`
    - `lessons()`: a `Lesson` for each design
    """

    def learn(self, members: Sequence[Member], workshop: "Workshop") -> Mapping[str, np.ndarray]:
        """What is to be stored. Indexing `members` reads signals from disk, so hold on to few of them."""

    def revise(self, member: Member) -> tuple[Decomposition, Membership | None]:
        """The record's modes in the population's light. A structure of another kind keeps its own, and gets None."""


@runtime_checkable
class ShapeInferrer(Protocol):
    """A shape encoder that says how sure it is. The engine then calls this in place of `encode`."""

    def infer(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The shapes as from `encode`, and the MAC [M] with the true ones that they reach in nine cases of ten."""


@runtime_checkable
class Reader(Protocol):
    def read(self, path: Path) -> dict[str, Any]:
        """The arguments of `Record` that the file holds; `fs` is left out if it holds none. Raises `InputError`."""


@runtime_checkable
class Splitter(Protocol):
    """A reader whose files need not be loaded whole."""

    def split(self, path: Path, rows: int) -> Iterator[tuple[int, bytes]]:
        """The file as smaller files of its format, each after its number of samples: `rows`, or fewer in the last."""


@runtime_checkable
class Tabular(Protocol):
    """A reader whose files may hold other tables than samples, such as modes."""

    def cells(self, path: Path) -> Iterator[Any]:
        """The rows that hold anything, in blocks: Arrow tables of stripped text, whose columns are `f0`, `f1`, ..."""


@dataclass(frozen=True)
class Setup:
    """What a plugin's factory is given."""

    model: Path | None = None  # a folder written by `modalfw fit`; see `modalfw.weights`
    device: str = "cpu"  # a torch device
    options: Mapping[str, Any] = field(default_factory=dict)  # the user's settings for this plugin; see `parse`
    imputer: Imputer | None = None  # the engine's imputer, for the stages that run it themselves
    name: str = ""  # under which the plugin is registered, and `fit` stores its weights
    untrained_seed: int | None = None  # asks for seeded random weights in place of any stored ones
    registry: Registry | None = field(default=None, repr=False)  # None for the installed plugins
    loaded: set[str] = field(default_factory=set, repr=False)  # the names that `load_network` was called with

    def parse(self, declared: type[Options]) -> Options:
        """The options as an instance of a dataclass. A wrong name, type or value raises `InputError`."""
        if isinstance(self.options, WatchedOptions):
            self.options.inquiry.declared = declared
        return parsed(declared, self.options, self.name or declared.__module__)

    def start(self, kind: str, name: str) -> Any:
        """Another plugin, with its default options, for one that builds on it."""
        own = Setup(device=self.device, imputer=self.imputer)
        return (self.registry or installed_plugins()).create(kind, name, own)


Factory = Callable[[Setup], Any] | type | str  # text names a class that loads when it is chosen, as `module:Class`
