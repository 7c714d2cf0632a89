"""Loads by kind, as forces on the modes. Time is in samples, and frequency in cycles a sample."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy  # loads its slow submodules on first use

from modalfw.simulation.draws import log_uniform, one_of, scatter, wander
from modalfw.simulation.response import modal_acceleration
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
        """Shaking of the supports: steady, or an earthquake that swells and fades.

        Soft soil gives it a resonance of its own, as in the filter of Kanai and Tajimi.
        """
        base = self._colour(self._noise(np.diag(self._axis_weights())))
        if self.rng.random() < 0.5:
            soil, damping = (
                log_uniform(self.rng, self.frequencies[0], self.frequencies[-1]),
                self.rng.uniform(0.15, 0.6),
            )
            base -= modal_acceleration(base, soil, damping)
        if self.rng.random() < 0.5:
            time = np.maximum(np.arange(self._total) - self.lead, 0) / (self.length * self.rng.uniform(0.05, 0.2))
            base *= time**2 * np.exp(-2 * time)
        return self._with_ambient(-np.einsum("mna,n->ma", self.shapes, self.structure.frame.masses) @ base)

    def walkers(self) -> np.ndarray:
        """People who cross, or who jump on one spot: bouts of steps, each at a pace of its own and with overtones."""
        rng, along = self.rng, self.shapes[:, self.structure.route, self.structure.axes[0]]
        jumping = rng.random() < 0.25
        resonant = jumping and rng.random() < 0.5
        usual = min(self.frequencies[0] * (1 if resonant else log_uniform(rng, 0.25, 1.6)), 0.2)
        variety, jitter = rng.uniform(0, 0.02 if jumping else 0.1), log_uniform(rng, 0.005, 0.04)
        bout = min(log_uniform(rng, 15, 250) / usual, 0.4 * self.length)
        count = int(np.clip(self.length / bout * log_uniform(rng, 0.15, 4), 1, 40))
        orders = np.arange(1, rng.integers(3, 8))
        sizes = scatter(rng, len(orders), 0.6) / orders ** rng.uniform(0.7, 2.2)
        scuffing, spot = log_uniform(rng, 0.01, 0.3), self._points(1)
        forces = np.zeros((len(along), self._total))
        for start in self._moments(count):
            steps = min(8 + int(bout * rng.uniform(0.7, 1.3)), self._total - start)
            pace = usual * np.exp(variety * rng.standard_normal())
            unsteady = 1 + jitter * wander(rng, steps, 2 + int(steps * pace / rng.uniform(1, 12)))
            phases = orders[:, None] * 2 * np.pi * pace * np.cumsum(unsteady) + rng.uniform(0, 7, (len(orders), 1))
            force = (sizes * (orders * pace < 0.48)) @ np.sin(phases) + scuffing * rng.standard_normal(steps)
            position = np.linspace(0, along.shape[1] - 1, steps)[:: one_of(rng, (1, -1))]
            shares = spot if jumping else [np.interp(position, np.arange(len(shape)), shape) for shape in along]
            forces[:, start : start + steps] += rng.uniform(0.5, 1) * force * shares
        return self._with_ambient(forces, strength=4.0)

    def rotor(self) -> np.ndarray:
        """Orders of a shaft whose speed wanders, or moves between a few settings, over a broad load."""
        rng = self.rng
        speed = log_uniform(rng, 0.3 * self.frequencies[0], max(0.3 * self.frequencies[-1], self.frequencies[0]))
        if rng.random() < 0.75:
            change = log_uniform(rng, 0.004, 0.1) * wander(rng, self._total, int(log_uniform(rng, 5, 80)))
        else:
            settings = np.repeat(rng.uniform(-0.4, 0.4, rng.integers(2, 5)), rng.integers(2, 6))
            change = np.interp(np.arange(self._total), np.linspace(0, self._total, len(settings)), settings)
            change += log_uniform(rng, 0.001, 0.01) * wander(rng, self._total, 40)
        speeds = speed * np.exp(change)
        angle, blades = 2 * np.pi * np.cumsum(speeds), int(rng.integers(1, 5))
        broad = one_of(rng, (self.white, self.coloured, self.wind))()
        hub, fixed_direction = self._points(1), rng.random() < 0.6
        lines = np.zeros_like(broad)
        for order in np.union1d([1], blades * np.arange(1, rng.integers(2, 6))):
            line = np.sin(order * angle + rng.uniform(0, 7)) * (order * speeds < 0.48) * log_uniform(rng, 0.15, 1)
            lines += (hub if fixed_direction else self._points(1)) * line
        return broad + lines * (log_uniform(rng, 0.1, 4) * broad.std() / (lines.std() or 1.0))

    def band(self) -> np.ndarray:
        """Noise between two steep edges, as from a duct or a shaker; or narrow and with overtones, as from a crowd."""
        rng, narrow = self.rng, self.rng.random() < 0.5
        middle = log_uniform(rng, 0.4 * self.frequencies[0], self.frequencies[1 if narrow and self._modes > 1 else -1])
        spread, steepness = (rng.uniform(0.03, 0.15), 2) if narrow else (rng.uniform(0.1, 1), rng.uniform(2, 8))
        orders = np.arange(1, rng.integers(3, 6) if narrow else 2)[:, None]
        away = np.abs(np.log((scipy.fft.rfftfreq(self._total) + 1e-9) / (middle * orders))) / spread
        gains = np.exp(-(away**2) / 4) if narrow else 1 / np.sqrt(1 + away ** (4 * steepness))
        forces = scipy.fft.rfft(one_of(rng, (self.white, self.few_points))()) * (gains / orders**2).sum(0)
        return self._with_ambient(scipy.fft.irfft(forces, self._total), always=True)

    def lock_in(self) -> np.ndarray:
        """Vortices that follow one of the lowest modes for a time, so that it swings at a nearly steady amplitude."""
        rng, forces = self.rng, one_of(self.rng, (self.white, self.wind))()
        locked, knots = int(rng.integers(min(3, self._modes))), int(log_uniform(rng, 4, 60))
        phase = 2 * np.pi * self.frequencies[locked] * np.arange(self._total)
        phase += rng.uniform(0.1, 1) * wander(rng, self._total, knots)
        start = self.lead + self.length * rng.uniform(-0.3, 0.5)
        stop = start + self.length * rng.uniform(0.4, 1.3)
        grip = np.clip(
            np.minimum(np.arange(self._total) - start, stop - np.arange(self._total)) * 20 / self.length, 0, 1
        )
        size = log_uniform(rng, 3, 100) * forces[locked].std() * np.sqrt(0.03 * self.frequencies[locked])
        forces[locked] += size * grip * (1 + 0.1 * wander(rng, self._total, knots)) * np.sin(phase)
        return forces

    def rattle(self) -> np.ndarray:
        """Machines that swell and fade, on a joint with play: their lines, and the sums and differences of those."""
        rng = self.rng
        speeds = [log_uniform(rng, self.frequencies[0], self.frequencies[-1]) for _ in range(rng.integers(1, 4))]
        if rng.random() < 0.3:  # geared together, so that all lines lie on one comb
            speeds = list(min(speeds) / rng.integers(2, 6) * rng.choice(np.arange(3, 12), len(speeds), replace=False))
        unsteadiness, knots = log_uniform(rng, 1e-5, 0.01), int(log_uniform(rng, 5, 150))
        rates = np.array([speed * (1 + unsteadiness * wander(rng, self._total, knots)) for speed in speeds])
        swell = np.exp(0.4 * rng.random() ** 2 * wander(rng, self._total, int(log_uniform(rng, 4, 80))))
        fading, force = rng.uniform(0.1, 0.7), np.zeros(self._total)
        for orders in np.unique(
            [*np.eye(len(speeds)), *rng.integers(-3, 6, (rng.integers(6, 60), len(speeds)))], axis=0
        ):
            if 0 < abs(np.dot(orders, speeds)) < 0.48:
                phase = 2 * np.pi * np.cumsum(np.dot(orders, rates)) + rng.uniform(0, 7)
                force += (fading * swell) ** (np.abs(orders).sum() ** 0.8) * np.sin(phase)
        broad, lines = one_of(rng, (self.white, self.coloured))(), self._points(1) * force
        return broad + lines * (log_uniform(rng, 0.1, 4) * broad.std() / (lines.std() or 1.0))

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

    @property
    def _modes(self) -> int:
        return len(self.frequencies)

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

    def _with_ambient(self, forces: np.ndarray, strength: float = 1.0, always: bool = False) -> np.ndarray:
        """Most transient loads come on top of a faint steady one."""
        if self.rng.random() < 0.25 and not always:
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
    "walkers": Loading.walkers,
    "rotor": Loading.rotor,
    "machine": Loading.white,  # with harmonics on top
}
DRAWN_LOADS = tuple(FORCES)  # a seed chooses among these, and the rest have to be asked for
FORCES |= {"band": Loading.band, "lock-in": Loading.lock_in, "rattle": Loading.rattle}
LOADS = tuple(FORCES)
