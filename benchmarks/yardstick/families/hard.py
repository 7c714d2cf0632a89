"""Families on which a tool is tempted to be sure and wrong. Every mode that stands clear is scored.

Where a mode cannot be measured, a doubt is the right answer. The first three have no drawing.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.random import Generator
from scipy import linalg, signal

from ..loads import LOADS, walking
from ..series import wander
from ..structures import X, Y, Z, cantilever, continuous_girder, lattice_tower, plane_truss, slab
from ..survey import SCORED_BAND, Case, Survey, loaded_dofs, random_survey, sensors_on, spread_sensors

CLEAR = 16  # a scored peak's power over the noise and the other modes
STRUCTURES = {
    "truss": (plane_truss, [Z]),
    "girder": (continuous_girder, [Z]),
    "slab": (slab, [Z]),
    "tower": (lattice_tower, [X, Y]),
    "building": (lambda rng: cantilever(rng, 14, 45, 1, bending=False), [X, Y]),
}


def bare(
    rng: Generator, response: np.ndarray, fs: int, noise: float, hz: np.ndarray, zeta: Any, scored: Any = True
) -> Case:
    response = response / response.std() + noise * rng.standard_normal(response.shape)
    truth = {"frequency_hz": hz, "damping_ratio": np.broadcast_to(zeta, hz.shape)}
    record = {"acceleration": (0.05 * response).astype(np.float32), "fs": float(fs)}
    return record, truth | {"scored": (hz < SCORED_BAND * fs) & scored}


def resonators(rng: Generator, hz: np.ndarray, zeta: np.ndarray, fs: int, seconds: int) -> np.ndarray:
    """Each mode's acceleration [T, M] under white noise of its own."""
    load = rng.standard_normal((2 * seconds * fs, len(hz)))
    f = np.fft.rfftfreq(len(load), 1 / fs)[:, None]
    return np.fft.irfft(np.fft.rfft(load, axis=0) * f**2 / (f**2 - hz**2 - 2j * zeta * hz * f), axis=0)[: seconds * fs]


def stand_clear(hz: np.ndarray, zeta: np.ndarray, readings: np.ndarray, floor: float, fs: int) -> np.ndarray:
    """[M] at some sensor. The `readings` [S, M] hold the load's level."""
    f = hz[:, None]
    power = np.abs(f**2 / (hz**2 - f**2 + 2j * zeta * hz * f))[:, None] ** 2 * readings**2
    own = np.einsum("msm->ms", power)
    return (own > CLEAR * (power.sum(2) - own + floor)).any(1) & (hz < SCORED_BAND * fs)


def damper(rng: Generator, walkers: tuple[int, int] = (10, 60), tuned_share: float = 0.75) -> Case:
    """A footbridge that walkers drive at resonance. Most have a tuned mass damper, whose mass has the last sensor."""
    fs, seconds, pace_hz, crossing_s, background = 40, 900, (1.9, 0.15), 30, 0.04
    hz = rng.uniform(1.8, 2.2) * np.array([1, 4.0])
    mass_ratio = rng.uniform(0.01, 0.04) * (rng.random() < tuned_share)
    w, zeta = 2 * np.pi * hz, rng.uniform(0.004, 0.008, 2)
    m, k, c = np.eye(2), np.diag(w**2), np.diag(2 * zeta * w)
    if mass_ratio:
        tuned, tie = w[0] / (1 + mass_ratio) * rng.uniform(0.97, 1.03), np.outer([1, 0, -1], [1, 0, -1])
        m, k = linalg.block_diag(m, mass_ratio), linalg.block_diag(k, 0) + mass_ratio * tuned**2 * tie
        c = linalg.block_diag(c, 0) + 2 * mass_ratio * tuned * np.sqrt(3 * mass_ratio / 8) * rng.uniform(0.6, 1.1) * tie
    t = np.arange(2 * seconds * fs) / fs
    load = np.zeros((len(t), len(m)))
    load[:, :2] = background * rng.standard_normal((len(t), 2))
    for on, way, force in walking(rng, t, 2 * rng.integers(*walkers), pace_hz, crossing_s):
        load[on, :2] += force[:, None] * np.sin(np.pi * np.outer(way, [1, 2]))
    s = 2j * np.pi * np.fft.rfftfreq(len(t), 1 / fs)[:, None, None]
    spectra = s**2 * np.linalg.solve(m * s**2 + c * s + k, np.fft.rfft(load, axis=0)[..., None])
    motion = np.fft.irfft(spectra[..., 0], axis=0)
    response = np.c_[motion[:, :2] @ np.sin(np.pi * np.outer([1, 2], [0.25, 0.5, 0.7])), motion[:, 2:]][: seconds * fs]
    poles = linalg.eigvals(np.block([[0 * m, np.eye(len(m))], [-linalg.solve(m, k), -linalg.solve(m, c)]]))
    poles = sorted(poles[poles.imag > 0], key=abs)
    return bare(rng, response, fs, 0.005, np.abs(poles) / (2 * np.pi), -np.real(poles) / np.abs(poles))


def stays(rng: Generator) -> Case:
    """A stay cable with clamped ends, bending stiffness and sag, measured near its foot, on a deck with two modes."""
    length, mass, fs, seconds, noise, n = rng.uniform(60, 250), rng.uniform(40, 100), 50, 600, 0.05, 500
    tension, bending, slope = mass * rng.uniform(45e3, 70e3), mass**2 * rng.uniform(80, 250), rng.uniform(25, 60)
    h, second = length / (n + 1), 2 * np.eye(n) - np.eye(n, k=1) - np.eye(n, k=-1)
    fourth = second @ second + 2 * np.diag(np.r_[1.0, np.zeros(n - 2), 1.0])
    stretch = 195e9 * mass / 8600 / length * (mass * 9.81 * np.cos(np.radians(slope)) / tension) ** 2 * h
    stiffness = tension * second / h**2 + bending * fourth / h**4 + stretch
    values, shapes = linalg.eigh(stiffness / mass, subset_by_index=(0, 69))
    hz, places = np.sqrt(values) / (2 * np.pi), (n * np.sort(rng.uniform(0.02, 0.1, rng.integers(1, 3)))).astype(int)
    readings = shapes[places][:, hz < fs / 2] * np.sqrt(n)
    hz, order = np.r_[hz[hz < fs / 2], rng.uniform([0.25, 1.5], [0.9, 3])], np.r_[1 : readings.shape[1] + 1, 0, 0]
    zeta = np.r_[rng.uniform(0.0004, 0.004) * rng.lognormal(0, 0.2, len(hz) - 2), 0.01, 0.01]
    readings = np.c_[readings, np.full((len(readings), 2), 0.5)] * (1 + hz / 3) ** -0.5
    response = resonators(rng, hz, zeta, fs, seconds) @ readings.T
    scored = stand_clear(hz, zeta, readings, (noise * response.std()) ** 2, fs)
    record, truth = bare(rng, response, fs, noise, hz, zeta, scored)
    cable = {"tension_n": tension, "length_m": length, "mass_kg_m": mass, "slope_deg": slope, "area_m2": mass / 8600}
    return record, truth | cable | {"order": order}


def chimney(rng: Generator) -> Case:
    """Vortices lock on to the first mode for a part of the record, so that it swings at a nearly steady amplitude."""
    fs, seconds, hz, zeta = 40, 900, rng.uniform(0.4, 0.9) * np.array([1, 5.6, 15]), rng.uniform(0.002, 0.006, 3)
    modal, t = resonators(rng, hz, zeta, fs, seconds), np.arange(seconds * fs) / fs
    grip = np.clip((rng.uniform(0.3, 1.0) * seconds - t) / 60 + 1, 0, 1) * (1 + 0.1 * wander(rng, len(t), 30 * fs))
    modal[:, 0] += 15 * modal[:, 0].std() * grip * np.sin(2 * np.pi * hz[0] * t + 0.5 * wander(rng, len(t), 30 * fs))
    return bare(rng, modal @ np.sin(np.outer([0.5, 1.5, 2.5], [0.3, 0.55, 0.8, 1]) * np.pi), fs, 0.01, hz, zeta)


def rattle(rng: Generator) -> Case:
    """Two machines on a floor with a loose joint: their lines, with all sums and differences, wander a little."""
    floor, fs, seconds = continuous_girder(rng).retuned(rng.uniform(4, 7)), 128, 240
    survey, dofs = random_survey(rng, floor, [Z], fs, damping=(0.01, 0.03)), loaded_dofs(floor, [Z])
    load = rng.standard_normal((2 * seconds * fs, len(dofs)))
    turns = [np.cumsum(rng.uniform(7, 16) * (1 + 0.002 * wander(rng, len(load), 5 * fs))) / fs for _ in range(2)]
    drive = sum(np.sin(2 * np.pi * turn) for turn in turns) * (1 + 0.3 * wander(rng, len(load), 8 * fs))
    load[:, rng.integers(len(dofs))] += 6 * (drive + 0.2 * drive**2 + 0.08 * drive**3)
    return survey.measure(rng, survey.respond(dofs, load)[: seconds * fs], noise=0.03)


def forced(rng: Generator) -> Case:
    """A shaker or a hammer whose force is the first channel, in newtons, over some ambient load."""
    bridge, fs, seconds, newtons = continuous_girder(rng), 128, 120, 500
    survey, dofs = random_survey(rng, bridge, [Z], fs, damping=(0.004, 0.03)), loaded_dofs(bridge, [Z])
    (nodes, directions), t, hz = survey.sensors, np.arange(2 * seconds * fs) / fs, bridge.omega / (2 * np.pi)
    lowest, f = np.abs(bridge.shapes[nodes, 2, :4]), np.fft.rfftfreq(len(t), 1 / fs)
    at, top = nodes[(lowest / lowest.max(0)).min(1).argmax()], min(1.25 * hz[3], SCORED_BAND * fs)
    kind = rng.choice(["random", "sweep", "hammer"])
    if kind == "hammer":
        force = np.zeros(len(t))
        force[(np.cumsum(rng.uniform(7, 13, 17)) * fs).astype(int)] = rng.uniform(30, 60, 17)
    else:  # the shaker has a resonance of its own, and a band that ends sharply
        sweep = signal.chirp(t % seconds, 0.5 * hz[0], seconds, top)
        force, own = rng.standard_normal(len(t)) if kind == "random" else sweep, rng.uniform(0.6 * hz[0], top)
        force = np.fft.irfft(np.fft.rfft(force) * (f < top) * own**2 / (own**2 - f**2 + 0.1j * own * f))
    load = 0.01 * rng.standard_normal((len(t), len(dofs)))
    load[:, np.searchsorted(dofs, 3 * at + 2)] += force / force.std()
    values = np.c_[newtons * force / force.std(), newtons * survey.respond(dofs, load)][: seconds * fs]
    values += 0.01 * values.std(0) * rng.standard_normal(values.shape)
    record = {"acceleration": values.astype(np.float32), "fs": float(fs)}
    record |= {"nodes": bridge.nodes, "edges": bridge.edges, "fixed": bridge.fixed, "force_channels": [0]}
    record |= {"sensor_nodes": np.r_[at, nodes], "sensor_directions": np.r_[[Z], directions]}
    kept, largest = hz < fs / 2, np.abs(survey.sensor_shapes).max(0)
    scored = (np.abs(bridge.shapes[at, 2]) > 0.1 * largest) & (hz < 0.9 * top)
    truth = {"frequency_hz": hz[kept], "damping_ratio": survey.zeta[kept], "scored": scored[kept], "kind": kind}
    return record | {"units": ["N"] + ["m/s^2"] * len(nodes)}, truth | {"modal_mass_kg": 1 / largest[kept] ** 2}


def medley(rng: Generator, structures: Mapping[str, Any] = STRUCTURES, loads: Mapping[str, Callable] = LOADS) -> Case:
    """Any structure, length and number of sensors, under white noise and two other loads at once."""
    kind = rng.choice(list(structures))
    (build, directions), fs, first_hz = structures[kind], 64, rng.uniform(1, 3.5)
    structure, seconds = build(rng).retuned(first_hz), int(rng.uniform(400, 1500) / first_hz)
    zeta = 10 ** rng.uniform(-2.5, -1.5) * rng.lognormal(0, 0.3, len(structure.omega))
    nodes = np.unique(spread_sensors(rng, structure, directions).nodes)
    survey = Survey(structure, zeta, sensors_on(np.sort(rng.permutation(nodes)[: rng.integers(2, 9)]), directions), fs)
    dofs, chosen = loaded_dofs(structure, directions), rng.choice(list(loads), 2, replace=False)
    shape = 2 * seconds * fs, len(dofs)
    response = survey.respond(dofs, rng.standard_normal(shape))
    level, noise = response.std(), 10 ** rng.uniform(-1.7, -0.7)
    for name in chosen:
        more = survey.respond(dofs, loads[name](rng, shape, fs, first_hz))
        response += more * level / max(more.std(), 1e-30) * 10 ** rng.uniform(-0.3, 0.5)
    record, truth = survey.measure(rng, response[: seconds * fs], noise)
    readings = survey.sensor_shapes * np.linalg.norm(structure.shapes.reshape(-1, len(zeta))[dofs], axis=0)
    scored = stand_clear(structure.omega / (2 * np.pi), zeta, readings, (noise * response.std()) ** 2, fs)
    return record, truth | {"scored": scored[: len(truth["scored"])], "kind": " ".join([kind, *sorted(chosen)])}


def crowd(rng: Generator) -> Case:
    """The footbridge without its damper, with five to thirteen people on it at a time."""
    return damper(rng, walkers=(150, 400), tuned_share=0)


def dwell(rng: Generator) -> Case:
    """A machine on a girder runs up, and dwells at two speeds that wobble by 0.5 %."""
    bridge, fs, seconds = continuous_girder(rng).retuned(rng.uniform(3, 6)), 64, 400
    survey, dofs = random_survey(rng, bridge, [Z], fs), loaded_dofs(bridge, [Z])
    load, (slow, fast) = rng.standard_normal((2 * seconds * fs, len(dofs))), np.sort(rng.uniform(3, 20, 2))
    speed = np.interp(np.arange(len(load)) / fs, [40, 80, 200, 240, 360, 400], [0, slow, slow, fast, fast, 0])
    speed *= 1 + 0.005 * wander(rng, len(load), 5 * fs)
    load[:, rng.integers(len(dofs))] += 8 * speed / fast * np.sin(2 * np.pi * np.cumsum(speed) / fs)
    return survey.measure(rng, survey.respond(dofs, load)[: seconds * fs], noise=0.03)


def heavy(rng: Generator) -> Case:
    """A truss under white noise, with 12 to 17 % damping in two of its lowest four modes."""
    survey = random_survey(rng, plane_truss(rng).retuned(rng.uniform(1.5, 3)), [Z], fs=64, damping=(0.01, 0.03))
    survey.zeta[rng.choice(4, 2, replace=False)] = rng.uniform(0.12, 0.17, 2)
    return survey.under_white_noise(rng, seconds=400, noise=0.03)
