"""Seeded populations: records that say little one at a time, and much together."""

from dataclasses import replace
from numbers import Integral, Real

import numpy as np

from modalfw.base.errors import InputError
from modalfw.mechanics.frames import Frame
from modalfw.simulation.designs import DESIGNS
from modalfw.simulation.draws import log_uniform, wander
from modalfw.simulation.loads import LOADS
from modalfw.simulation.recording import Conditions, Simulated, Specimen, recorded
from modalfw.simulation.records import HIGHEST, check_choices, check_positive
from modalfw.simulation.sensing import spread_out
from modalfw.simulation.structures.parts import Structure

POPULATIONS = ("siblings", "glimpses")
# All chosen.
_DRIVEN = 8
_CYCLES = {"siblings": 600, "glimpses": 80}  # of the first mode in a record
_NOISES = {"siblings": 0.15, "glimpses": 0.8}
_WORKMANSHIP, _WEATHER = 0.03, 0.015  # scatter of the stiffness along a sibling, and of all frequencies together
_DAMAGED_ONE_IN, _DAMAGED_LENGTH, _DAMAGED_STIFFNESS = 10, 0.12, 0.5


def simulate_member(
    seed: int,
    index: int,
    population: str = "siblings",
    *,
    structure: str | None = None,
    load: str | None = None,
    sensors: int | None = None,
    fs: float | None = None,
    duration_s: float | None = None,
    noise: float | None = None,
) -> Simulated:
    """Member `index` of the population that the seed draws, from one of the `DESIGNS` (by default a bridge).

    Siblings differ in size, nodes and sensors. Glimpses are short, noisy records of one structure.
    Members 9, 19, 29 and so on have lost half their stiffness over an eighth of their length, at `truth.damage_at`.
    """
    structure = structure or "bridge"
    check_choices(population=(population, POPULATIONS), design=(structure, tuple(DESIGNS)), load=(load, LOADS))
    check_positive(Integral, sensors=sensors)
    check_positive(Real, fs=fs, duration_s=duration_s, noise=noise)
    if not all(isinstance(number, Integral) and number >= 0 for number in (seed, index)):
        raise InputError(f"The seed and the index must be whole numbers from 0 up, not {seed!r} and {index!r}.")

    def stream(part: int, member: int = -1) -> np.random.Generator:
        return np.random.default_rng([seed, part, member + 1])

    body, shared, own = index if population == "siblings" else -1, stream(0), stream(0, index)
    typical = DESIGNS[structure](stream(1), stream(2)).frame.modes()[0]
    first_hz = log_uniform(shared, 1, 4)
    built = DESIGNS[structure](stream(1), stream(2, body))
    damaged = index % _DAMAGED_ONE_IN == _DAMAGED_ONE_IN - 1
    damage_at = _weaken(built.frame, stream(3, body), own if damaged else None)
    frequencies, shapes = built.frame.modes()
    frequencies *= first_hz / typical[0] * np.exp(_WEATHER * own.standard_normal())
    dampings = np.resize(shared.uniform(0.007, 0.025, 4 * _DRIVEN), len(frequencies))
    dampings *= own.lognormal(0, 0.1, len(frequencies))

    fs = fs or float(f"{3.5 * first_hz * typical[_DRIVEN - 1] / typical[0]:.2g}")
    driven = min(_DRIVEN, int((frequencies <= HIGHEST * fs).sum()))
    length = round(fs * (duration_s or _CYCLES[population] / first_hz))
    if not driven or length < 64:
        raise InputError(f"{length} samples at {fs:g} Hz are too few for a first mode at {frequencies[0]:.3g} Hz.")
    shown = np.unique(built.drawn)
    drawing = {
        "nodes": built.frame.nodes[shown],
        "edges": np.searchsorted(shown, built.drawn),
        "fixed": built.frame.held[shown, :3],
    }
    placed = _sensors(stream(4, body), built, shown, sensors or 4)
    specimen = Specimen(structure, built, frequencies, shapes, dampings, shown, drawing, *placed)
    conditions = Conditions(load or "white", fs, length, driven, noise or _NOISES[population], "white", False, "none")
    record, truth = recorded(specimen, conditions, own.spawn(3), (seed, index))
    return Simulated(record, replace(truth, damage_at=damage_at))


def _weaken(frame: Frame, building: np.random.Generator, damaging: np.random.Generator | None) -> np.ndarray:
    """Change the stiffness along the longest side, and return where it is damaged, as [1,3] or [0,3]."""
    axis, middles = np.ptp(frame.nodes, axis=0).argmax(), frame.nodes[frame.members].mean(1)
    along = middles[:, axis] / frame.nodes[:, axis].max()
    frame.rigidities *= np.exp(_WORKMANSHIP * wander(building, 100, 12)[(99 * along).astype(int), None])
    if damaging is None:
        return np.zeros((0, 3))
    hit = np.abs(along - damaging.uniform(0.1, 0.8)) < _DAMAGED_LENGTH / 2
    frame.rigidities[hit] *= _DAMAGED_STIFFNESS
    return middles[hit].mean(0, keepdims=True)


def _sensors(
    rng: np.random.Generator, built: Structure, shown: np.ndarray, count: int
) -> tuple[np.ndarray, np.ndarray]:
    """Nodes [S] and directions [S,3], spread over the drawing, and in turn along each of the structure's axes."""
    nodes, axes = [], np.sort(np.resize(built.axes, count))
    for axis, wanted in zip(*np.unique(axes, return_counts=True), strict=True):
        free = np.flatnonzero(~built.frame.held[shown, axis])
        if wanted > len(free):
            raise InputError(f"This structure has room for {len(free) * len(built.axes)} sensors, not {count}.")
        nodes.append(free[spread_out(rng, built.frame.nodes[shown[free]], np.eye(3)[[axis] * len(free)], wanted)])
    return np.concatenate(nodes), np.eye(3)[axes]
