"""Sensors on a damped structure: its response to a load, and the record and truth that are stored.

The load is periodic and band-limited, so each mode's acceleration is exact, with no time-stepping error:

    a_r(w) = -w^2 / (w_r^2 - w^2 + 2 i zeta_r w_r w) phi_r' f(w)
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from .structures import Structure

Arrays = dict[str, Any]
Case = tuple[Arrays, Arrays]  # a record and its truth

DAMPING = 0.005, 0.03  # the range of ratios, unless a family has its own
SENSOR_SHARE, LEAST_SENSORS = 0.18, 4  # of the nodes
SCORED_MODES, SCORED_BAND = 4, 0.4  # the lowest modes, as far as they lie below this share of the rate
SIZE_DECADES = -3, 0  # of a record's root mean square


class Sensors(NamedTuple):
    nodes: np.ndarray  # [S]
    directions: np.ndarray  # [S, 3]


def sensors_on(nodes: Sequence[int], directions: Sequence[np.ndarray]) -> Sensors:
    return Sensors(np.repeat(nodes, len(directions)), np.tile(directions, (len(nodes), 1)))


def spread_sensors(rng: Generator, structure: Structure, directions: Sequence[np.ndarray]) -> Sensors:
    """On one node drawn from each slice of the structure's long axis."""
    movable = np.flatnonzero(~structure.fixed[:, np.abs(directions[0]).argmax()])
    order = movable[np.argsort(structure.nodes[movable, np.ptp(structure.nodes, axis=0).argmax()], kind="stable")]
    slices = np.array_split(order, max(LEAST_SENSORS, round(SENSOR_SHARE * len(structure.nodes))))
    return sensors_on([rng.choice(part) for part in slices], directions)


def loaded_dofs(structure: Structure, directions: ArrayLike, *, deck_only: bool = False) -> np.ndarray:
    """The free translations along `directions`, each as 3 node + axis. The deck is at z = 0."""
    loaded = ~structure.fixed & (np.abs(directions).sum(0) > 0)
    return np.flatnonzero(loaded & (structure.nodes[:, 2:] == 0) if deck_only else loaded)


@dataclass(frozen=True)
class Survey:
    structure: Structure
    zeta: np.ndarray  # [M] damping ratios
    sensors: Sensors
    fs: int

    @property
    def sensor_shapes(self) -> np.ndarray:
        """[S, M]"""
        return np.einsum("sdm,sd->sm", self.structure.shapes[self.sensors.nodes], self.sensors.directions)

    def angular_frequencies(self, samples: int) -> np.ndarray:
        """[F, 1] of a real transform."""
        return 2 * np.pi * np.fft.rfftfreq(samples, 1 / self.fs)[:, None]

    def dynamic_stiffness(self, w: np.ndarray) -> np.ndarray:
        """[F, M] for unit modal masses."""
        return self.structure.omega**2 - w**2 + 2j * self.zeta * self.structure.omega * w

    def respond(self, dofs: np.ndarray, load: np.ndarray) -> np.ndarray:
        """Accelerations [T, S] under one period of a `load` [T, D] on `dofs` [D]."""
        w = self.angular_frequencies(len(load))
        accelerance = -(w**2) / self.dynamic_stiffness(w)
        modal = np.fft.rfft(load, axis=0) @ self.structure.shapes.reshape(-1, len(self.zeta))[dofs] * accelerance
        return np.fft.irfft(modal @ self.sensor_shapes.T, len(load), axis=0)

    def measure(self, rng: Generator, response: np.ndarray, noise: float, band_hz: float | None = None) -> Case:
        """Add white `noise`, as a share of the response's root mean square, and give the record a random size."""
        structure = self.structure
        response = response + noise * response.std() * rng.standard_normal(response.shape)
        record = {
            "acceleration": (response * 10 ** rng.uniform(*SIZE_DECADES) / response.std()).astype(np.float32),
            "fs": float(self.fs),
            "nodes": structure.nodes,
            "edges": structure.edges,
            "fixed": structure.fixed,
            "sensor_nodes": self.sensors.nodes,
            "sensor_directions": self.sensors.directions,
        }
        hz = structure.omega / (2 * np.pi)
        kept = hz < self.fs / 2
        truth = {
            "frequency_hz": hz[kept],
            "damping_ratio": self.zeta[kept],
            "shapes": structure.shapes[..., kept],
            "sensor_shapes": self.sensor_shapes[:, kept],
            "axes": np.abs(self.sensors.directions).sum(0) > 0,
            "scored": (hz[kept] < (band_hz or SCORED_BAND * self.fs)) & (np.arange(kept.sum()) < SCORED_MODES),
        }
        return record, truth

    def under_white_noise(
        self, rng: Generator, seconds: int, noise: float, *, deck_only: bool = False, period: int = 2
    ) -> Case:
        """The textbook case, loaded along the sensors' directions. The load's period is `period` records long."""
        dofs = loaded_dofs(self.structure, self.sensors.directions, deck_only=deck_only)
        response = self.respond(dofs, rng.standard_normal((period * seconds * self.fs, len(dofs))))
        return self.measure(rng, response[: seconds * self.fs], noise)


def random_survey(
    rng: Generator,
    structure: Structure,
    directions: Sequence[np.ndarray],
    fs: int,
    damping: tuple[float, float] = DAMPING,
) -> Survey:
    zeta = rng.uniform(*damping, len(structure.omega))
    return Survey(structure, zeta, spread_sensors(rng, structure, directions), fs)
