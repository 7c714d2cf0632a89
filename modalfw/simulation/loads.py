"""Loads by kind, as forces on the modes. Time is in samples, and frequency in cycles a sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # loads its slow submodules on first use

from modalfw.simulation.draws import log_uniform, one_of, scatter, wander
from modalfw.simulation.structures.parts import Structure


@dataclass(frozen=True)
class Loading:
    """What a load acts on, and for how long. Each method returns modal forces [M, lead + length] of any scale."""

    rng: np.random.Generator
    structure: Structure
    frequencies: np.ndarray  # [M]
    shapes: np.ndarray  # [M, N, 3] of unit modal mass
    lead: int  # samples before the record starts, in which a steady load settles
    length: int

    def white(self) -> np.ndarray:
        """Independent white noise on every node."""
        masses = self.structure.frame.masses
        weights = np.sqrt(masses * scatter(self.rng, len(masses), 0.7))[:, None] * self._axis_weights()
        return self._noise((self.shapes * weights).reshape(len(self.shapes), -1))

    def coloured(self) -> np.ndarray:
        return self._colour(self.white())

    def few_points(self) -> np.ndarray:
        """Correlated noise on one to three nodes."""
        count = int(self.rng.integers(1, 4))
        return self._noise(self._points(count) @ (np.eye(count) + self.rng.uniform(0, 1.5)))

    def wind(self) -> np.ndarray:
        """Gusts with a falling spectrum, correlated over distance."""
        nodes = self.structure.frame.nodes
        distance = np.linalg.norm(nodes[:, None] - nodes, axis=-1)
        coherence = np.exp(-distance / (distance.max() * log_uniform(self.rng, 0.05, 0.4)))
        exposed = np.hstack([self.shapes[..., axis] @ coherence * w for axis, w in enumerate(self._axis_weights())])
        gusts = np.exp(self.rng.uniform(0.2, 0.7) * wander(self.rng, self._total, int(self.rng.integers(5, 40))))
        return _low_pass(self._noise(exposed), self.frequencies[0] * log_uniform(self.rng, 0.3, 3)) * gusts

    def bursts(self) -> np.ndarray:
        """Stretches of noise between quiet ones."""
        count, envelope = int(self.rng.integers(1, 9)), np.zeros(self._total)
        for start in self._moments(count):
            burst = envelope[start : start + 4 + int(self.length * self.rng.uniform(0.05, 0.4) / count)]
            burst += log_uniform(self.rng, 0.3, 1) * np.hanning(len(burst)) ** self.rng.uniform(0.1, 1)
        return self._with_ambient(one_of(self.rng, (self.white, self.coloured, self.few_points))() * envelope)

    def vehicles(self) -> np.ndarray:
        """Weights that cross the structure and bounce on a rough road."""
        along = self.shapes[:, self.structure.route, self.structure.axes[0]]
        crossing = min(log_uniform(self.rng, 6, 50) / self.frequencies[0], 0.4 * self.length)
        count = int(np.clip(self.length / crossing * log_uniform(self.rng, 0.1, 1), 1, 80))
        forces = np.zeros((len(along), self._total))
        for start in self._moments(count):
            steps = 4 + int(crossing * self.rng.uniform(0.7, 1.4))
            position = np.linspace(0, along.shape[1] - 1, steps)[:: one_of(self.rng, (1, -1))][: self._total - start]
            bounce = _low_pass(self.rng.standard_normal(len(position)), self.frequencies[-1])
            weight = log_uniform(self.rng, 0.15, 1) * (1 + self.rng.uniform(0.1, 0.5) * bounce / bounce.std())
            for force, shape in zip(forces, along, strict=True):
                force[start : start + steps] += weight * np.interp(position, np.arange(len(shape)), shape)
        return self._with_ambient(forces)

    def impacts(self) -> np.ndarray:
        """Hammer blows, each on its own node."""
        count = int(self.rng.integers(1, 13))
        pulse = np.hanning(3 + int(self.rng.uniform(0.1, 0.8) / self.frequencies[-1]))[1:-1]
        forces = np.zeros((len(self.shapes), self._total))
        for start, point in zip(self._moments(count), self._points(count).T, strict=True):
            blow = forces[:, start : start + len(pulse)]
            blow += log_uniform(self.rng, 0.3, 1) * np.outer(point, pulse[: blow.shape[1]])
        return self._with_ambient(forces)

    def pull_release(self) -> np.ndarray:
        """A slow pull on one node, let go at once."""
        release = self.lead + int(self.length * self.rng.uniform(0.03, 0.4))
        pull = np.zeros(self._total)
        pull[:release] = np.hanning(2 * release)[:release]
        return self._with_ambient(self._points(1) * pull, strength=1 / np.sqrt(self.frequencies[0] * self.length))

    def shake_decay(self) -> np.ndarray:
        """Noise that stops, and leaves a free decay."""
        forces = one_of(self.rng, (self.few_points, self.few_points, self.white))()
        forces[:, : one_of(self.rng, (0, self.lead))] = 0
        forces[:, self.lead + int(self.length * self.rng.uniform(0.2, 0.7)) :] = 0
        return self._with_ambient(forces)

    def ground(self) -> np.ndarray:
        """Shaking of the supports: steady, or an earthquake that swells and fades."""
        participation = np.einsum("mna,n,a->ma", self.shapes, self.structure.frame.masses, self._axis_weights())
        forces = self._colour(self._noise(participation))
        if self.rng.random() < 0.5:
            time = np.maximum(np.arange(self._total) - self.lead, 0) / (self.length * self.rng.uniform(0.05, 0.2))
            forces *= time**2 * np.exp(-2 * time)
        return self._with_ambient(forces)

    def machine(self) -> tuple[np.ndarray, np.ndarray]:
        """A rotating machine, steady or slightly wandering: its forces, and the frequencies of its harmonics."""
        speed = log_uniform(self.rng, 0.6 * self.frequencies[0], self.frequencies[-1])
        orders = np.arange(1, self.rng.integers(2, 5))
        orders = orders[orders * speed < 0.49]
        unsteadiness = one_of(self.rng, (0.0, log_uniform(self.rng, 1e-4, 2e-3)))
        phase = 2 * np.pi * speed * np.cumsum(1 + unsteadiness * wander(self.rng, self._total, 12))
        tones = [np.sin(order * phase + self.rng.uniform(0, 7)) * self.rng.uniform(0.3, 1) for order in orders]
        return self._points(1) * np.sum(tones, 0), orders * speed

    @property
    def _total(self) -> int:
        return self.lead + self.length

    def _axis_weights(self) -> np.ndarray:
        weights = np.full(3, self.rng.uniform(0, 0.5))
        weights[list(self.structure.axes)] = self.rng.uniform(0.6, 1, len(self.structure.axes))
        return weights

    def _points(self, count: int) -> np.ndarray:
        """[M, count] the modal forces of unit loads on random nodes that move."""
        axes = list(self.structure.axes)
        motion = (self.shapes[..., axes] ** 2).sum((0, 2)) + 1e-300
        nodes = self.rng.choice(len(motion), count, p=motion / motion.sum())
        return (self.shapes[:, nodes][..., axes] * self.rng.uniform(0.4, 1, (count, len(axes)))).sum(-1)

    def _moments(self, count: int) -> np.ndarray:
        return self.lead + (self.length * self.rng.uniform(0.02, 0.9 - 0.5 / count, count)).astype(int)

    def _noise(self, influence: np.ndarray) -> np.ndarray:
        """The modal forces of independent white sources, whose effect on the modes is `influence` [M, sources]."""
        mixing = np.transpose(np.linalg.qr(influence.T, mode="r"))
        return mixing @ self.rng.standard_normal((mixing.shape[1], self._total))

    def _colour(self, forces: np.ndarray) -> np.ndarray:
        """A spectrum that falls above a corner, gently or steeply, or that rises up to it."""
        corner = log_uniform(self.rng, self.frequencies[0], 1.5 * self.frequencies[-1])
        low = _low_pass(forces, corner)
        slope = self.rng.integers(4)
        return forces - 0.9 * low if slope == 0 else _low_pass(low, 2 * corner) if slope == 1 else low

    def _with_ambient(self, forces: np.ndarray, strength: float = 1.0) -> np.ndarray:
        """Most transient loads come on top of a faint steady one."""
        if self.rng.random() < 0.25:
            return forces
        ambient = self.white()
        level = strength * log_uniform(self.rng, 0.002, 0.15) * np.sqrt(self.frequencies[0] / self.frequencies[-1])
        return forces + ambient * (level * forces.std() / ambient.std())


def _low_pass(values: np.ndarray, corner: float) -> np.ndarray:
    memory = np.exp(-2 * np.pi * corner)
    return scipy.signal.lfilter([1 - memory], [1, -memory], values)


FORCES: dict[str, Callable[[Loading], np.ndarray]] = {
    "white": Loading.white,
    "coloured": Loading.coloured,
    "few-points": Loading.few_points,
    "wind": Loading.wind,
    "bursts": Loading.bursts,
    "vehicles": Loading.vehicles,
    "impacts": Loading.impacts,
    "pull-release": Loading.pull_release,
    "shake-decay": Loading.shake_decay,
    "ground": Loading.ground,
    "machine": Loading.white,  # with harmonics on top
}
LOADS = tuple(FORCES)
