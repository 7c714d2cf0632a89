"""Families under the loads that the methods were made for."""

import numpy as np
from numpy.random import Generator
from scipy import signal

from ..series import reddened
from ..structures import X, Y, Z, continuous_girder, lattice_tower, plane_truss
from ..survey import Case, Survey, loaded_dofs, random_survey, spread_sensors


def paper(rng: Generator) -> Case:
    """The study of arXiv 2505.04018: two bottom nodes of a truss shaken for 5 s, then 5 s of free decay."""
    fs, period_s, shaking_s, start_s, end_s = 200, 200, 10, 5, 15
    rayleigh_damping, filter_order, cutoff_hz = 0.01, 12, 20
    truss = plane_truss(rng)
    first, second = truss.omega[:2]
    zeta = rayleigh_damping * (first * second / truss.omega + truss.omega) / (first + second)
    survey = Survey(truss, zeta, spread_sensors(rng, truss, [Z]), fs)
    deck = loaded_dofs(truss, [Z], deck_only=True)
    load = np.zeros((period_s * fs, 2))
    load[: shaking_s * fs] = rng.standard_normal((shaking_s * fs, 2))
    response = survey.respond(deck[[len(deck) // 3, len(deck) // 2]], load)
    response = signal.sosfiltfilt(signal.butter(filter_order, cutoff_hz, fs=fs, output="sos"), response, axis=0)
    return survey.measure(rng, response[start_s * fs : end_s * fs], noise=0.01, band_hz=19.0)


def ambient(rng: Generator) -> Case:
    """A truss under white noise on its deck."""
    survey = random_survey(rng, plane_truss(rng), [Z], fs=64)
    return survey.under_white_noise(rng, seconds=300, noise=0.1, deck_only=True)


def tower(rng: Generator) -> Case:
    """A lattice tower under white noise from both sides."""
    return random_survey(rng, lattice_tower(rng), [X, Y], fs=50).under_white_noise(rng, seconds=300, noise=0.1)


def traffic(rng: Generator) -> Case:
    """Vehicles cross a girder over a weak background, a machine hums, and the sensors have offsets and drift."""
    fs, seconds, background, hum_hz, hum_size, offset_size = 64, 300, 0.02, (5, 11), 0.2, 3
    vehicles, speed_m_s, footprint_m, weight_scatter, roughness_pole = 15, (12, 25), 4, 0.6, 0.5
    survey = random_survey(rng, continuous_girder(rng), [Z], fs)
    dofs = loaded_dofs(survey.structure, [Z])
    x, t = survey.structure.nodes[dofs // 3, 0], np.arange(2 * seconds * fs)[:, None] / fs
    load = background * rng.standard_normal((len(t), len(dofs)))
    for start in rng.uniform(0, 2 * seconds, 2 * vehicles):
        footprint = np.clip(1 - np.abs(x - x.min() - rng.uniform(*speed_m_s) * (t - start)) / footprint_m, 0, None)
        load += rng.lognormal(0, weight_scatter) * footprint * reddened(rng.standard_normal(t.shape), roughness_pole)
    harmonics_hz = rng.uniform(*hum_hz) * np.array([1, 2])
    load[:, rng.integers(len(dofs))] += hum_size * np.sin(2 * np.pi * harmonics_hz * t).sum(1)
    record, truth = survey.measure(rng, survey.respond(dofs, load)[: seconds * fs], noise=0.05)
    offset, slope = rng.normal(0, record["acceleration"].std(), (2, len(survey.sensors.nodes)))
    record["acceleration"] += (offset_size * offset + slope * t[: seconds * fs] / seconds).astype(np.float32)
    return record, truth


def silence(rng: Generator) -> Case:
    """Sensor noise alone, white or red. The right answer is no modes."""
    size, poles = 1e-4, [0, 0.9]
    record, truth = ambient(rng)
    pole = rng.choice(poles)
    record["acceleration"] = (size * reddened(rng.standard_normal(record["acceleration"].shape), pole)).astype("f4")
    return record, {key: value if key == "axes" else value[..., :0] for key, value in truth.items()}
