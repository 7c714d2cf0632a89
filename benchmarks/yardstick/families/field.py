"""Families with the troubles of real surveys.

Each breaks one assumption of the textbook case, and every scored mode is plainly there in the signals.
"""

import numpy as np
from numpy.random import Generator

from ..series import read_at, turbulence, wander
from ..structures import X, Y, Z, cantilever, continuous_girder, suspended_deck
from ..survey import Case, Sensors, Survey, loaded_dofs, random_survey, sensors_on

PHASES = 0, 7  # rad: any


def footbridge(rng: Generator) -> Case:
    """People cross a light girder, each at a pace of their own, with four harmonics."""
    fs, seconds, first_hz, background = 64, 600, (2.6, 4.5), 0.01
    walkers, crossing_s, step_m, footprint_m = 20, 150, 0.72, 3
    pace_hz, pace_scatter_hz, pace_swing, pace_memory_s = 1.87, 0.15, 0.02, 3
    harmonic_sizes, scuffing = (0.4, 0.08, 0.05, 0.04), 0.05
    bridge = continuous_girder(rng).retuned(rng.uniform(*first_hz))
    survey = random_survey(rng, bridge, [Z], fs, damping=(0.004, 0.015))
    dofs = loaded_dofs(bridge, [Z])
    x, t = bridge.nodes[dofs // 3, 0], np.arange(2 * seconds * fs) / fs
    load = background * rng.standard_normal((len(t), len(dofs)))
    for start in rng.uniform(0, 2 * seconds - crossing_s, 2 * walkers):
        pace, on = rng.normal(pace_hz, pace_scatter_hz), slice(int(start * fs), int((start + crossing_s) * fs))
        phase = 2 * np.pi * np.cumsum(pace * (1 + pace_swing * wander(rng, len(t[on]), pace_memory_s * fs))) / fs
        force = sum(size * np.sin(k * phase + rng.uniform(*PHASES)) for k, size in enumerate(harmonic_sizes, 1))
        walked = step_m * pace * (t[on] - start)
        place = walked if rng.random() < 0.5 else x.max() - walked
        footprint = np.clip(1 - np.abs(x - place[:, None]) / footprint_m, 0, None)
        load[on] += footprint * (force + scuffing * rng.standard_normal(len(phase)))[:, None]
    return survey.measure(rng, survey.respond(dofs, load)[: seconds * fs], noise=0.03)


def turbine(rng: Generator) -> Case:
    """A wind turbine's tower in operation: the rotor's speed wanders, and the wind damps fore-aft motion heavily."""
    fs, seconds, damping, fore_aft_damping, wind_corner_hz, rotor_wind = 20, 1200, (0.008, 0.02), (0.04, 0.07), 0.3, 3
    rotor_hz, rotor_swing, rotor_memory_s = (0.16, 0.22), 0.05, 40
    order_sizes, fore_aft_and_side = {1: 0.5, 3: 3, 6: 1.5, 9: 1, 12: 0.7}, [1, 0.5]
    tower = cantilever(rng, levels=12, height_m=90, first_hz=rng.uniform(0.28, 0.36), bending=True, top_mass=0.6)
    zeta = rng.uniform(*damping, len(tower.omega))
    zeta[0] = rng.uniform(*fore_aft_damping)
    survey = Survey(tower, zeta, sensors_on([4, 7, 10, 12], [X, Y]), fs)
    dofs, samples = loaded_dofs(tower, [X, Y]), 2 * seconds * fs
    load = turbulence(rng, (samples, len(dofs)), wind_corner_hz / fs)
    load[:, -2:] *= rotor_wind
    speed = rng.uniform(*rotor_hz) * (1 + rotor_swing * wander(rng, samples, rotor_memory_s * fs))
    angle = 2 * np.pi * np.cumsum(speed) / fs
    for order, size in order_sizes.items():
        load[:, -2:] += size * np.sin(order * angle[:, None] + rng.uniform(*PHASES, 2)) * fore_aft_and_side
    return survey.measure(rng, survey.respond(dofs, load)[: seconds * fs], noise=0.03)


def quake(rng: Generator) -> Case:
    """A building in an earthquake on soft ground, with two `ground_channels` at its base. The truth is fixed-base."""
    fs, seconds, storey_m, one_storey_hz, damping = 50, 60, 3.4, 10, (0.015, 0.05)
    soil_hz, soil_damping, strongest_s = (1.2, 4), 0.2, 8
    levels = int(rng.integers(8, 16))
    building = cantilever(rng, levels, storey_m * levels, one_storey_hz / levels, bending=False)
    sensors = sensors_on([0, levels // 4, levels // 2 + 1, levels - 2, levels], [X, Y])
    survey = Survey(building, rng.uniform(*damping, len(building.omega)), sensors, fs)
    t = np.arange(4 * seconds * fs)[:, None] / fs
    w, soil = survey.angular_frequencies(len(t)), 2 * np.pi * rng.uniform(*soil_hz)
    dashpot = 2j * soil_damping * soil * w
    site = (soil**2 + dashpot) / (soil**2 - w**2 + dashpot) * w**2 / (w**2 + 1)  # Kanai-Tajimi, less the lowest band
    bedrock = rng.standard_normal((len(t), 2)) * (t / strongest_s) ** 2 * np.exp(-2 * t / strongest_s)
    ground = np.fft.rfft(bedrock, axis=0) * site
    participation = np.stack([np.linalg.lstsq(building.shapes[1:, axis], np.ones(levels), None)[0] for axis in (0, 1)])
    modal = ground @ participation * w**2 / survey.dynamic_stiffness(w)
    response = np.fft.irfft(modal @ survey.sensor_shapes.T + ground @ sensors.directions[:, :2].T, len(t), axis=0)
    record, truth = survey.measure(rng, response[: seconds * fs], noise=0.01)
    return record | {"ground_channels": np.array([0, 1])}, truth


def wireless(rng: Generator) -> Case:
    """Cheap sensors on a girder, each on a clock of its own, and coarsely rounded."""
    fs, seconds, offset_s, drift, rounding, trimmed_s = 64, 600, 0.02, 2e-5, 0.3, 2
    record, truth = random_survey(rng, continuous_girder(rng), [Z], fs).under_white_noise(rng, seconds, noise=0.0)
    ticks = np.arange(seconds * fs)
    clocks = [ticks * (1 + rng.normal(0, drift)) + rng.normal(0, offset_s) * fs for _ in record["sensor_nodes"]]
    values = read_at(record["acceleration"], clocks)
    step = rounding * values.std()
    values = step * np.round(values / step + rng.standard_normal(values.shape))
    return record | {"acceleration": values[trimmed_s * fs : -trimmed_s * fs].astype(np.float32)}, truth


def mixed(rng: Generator) -> Case:
    """Accelerometers, geophones and a displacement gauge on a girder, told apart only by `units`."""
    fs, seconds, noise, lowest_hz = 64, 300, 0.02, 0.3
    units, millimetres = np.array(["m/s^2", "mm/s", "mm"]), 1000.0
    record, truth = random_survey(rng, continuous_girder(rng), [Z], fs).under_white_noise(rng, seconds, noise=0.0)
    integrals = rng.permutation(np.resize([0, 1, 2, 1], len(record["sensor_nodes"])))
    iw = 2j * np.pi * np.maximum(np.fft.rfftfreq(seconds * fs, 1 / fs), lowest_hz)[:, None]
    spectra = np.fft.rfft(record["acceleration"], axis=0) / iw**integrals
    values = np.fft.irfft(spectra, axis=0) * millimetres ** (integrals > 0)
    values += noise * values.std(0) * rng.standard_normal(values.shape)
    return record | {"acceleration": values.astype(np.float32), "units": units[integrals]}, truth


def longspan(rng: Generator) -> Case:
    """A suspended deck with twelve scored modes under 1.5 Hz, in a gusty wind that acts on long stretches."""
    fs, seconds, stations, sections, damping, scored = 5, 1800, 25, 4, (0.003, 0.015), 12
    wind_corner_hz, coherence_m, coherent, local, gustiness, gust_s = 0.03, 60, 0.8, 0.2, 0.3, 120
    deck = suspended_deck(rng, stations)
    at = 2 * np.array([rng.choice(part) for part in np.array_split(np.arange(2, stations - 2), sections)])
    sensors = Sensors(np.r_[at, at + 1, at], np.repeat([Z, Z, Y], sections, axis=0))
    survey = Survey(deck, rng.uniform(*damping, len(deck.omega)), sensors, fs)
    dofs, samples = loaded_dofs(deck, [Y, Z]), 2 * seconds * fs
    apart = np.abs(deck.nodes[dofs // 3, :1] - deck.nodes[dofs // 3, 0])
    coherence = np.exp(-apart / coherence_m) * (dofs[:, None] % 3 == dofs % 3) * coherent + local * np.eye(len(dofs))
    wind = turbulence(rng, (samples, len(dofs)), wind_corner_hz / fs) @ np.linalg.cholesky(coherence).T
    load = wind * np.exp(gustiness * wander(rng, samples, gust_s * fs))[:, None]
    record, truth = survey.measure(rng, survey.respond(dofs, load)[: seconds * fs], noise=0.1)
    return record, truth | {"scored": np.arange(len(truth["scored"])) < scored}


def drifting(rng: Generator) -> Case:
    """A girder whose frequencies move together within the record. The truth is their mean."""
    fs, seconds, spare_s, swing, memory_s = 64, 900, 60, 0.01, 100
    survey = random_survey(rng, continuous_girder(rng), [Z], fs, damping=(0.003, 0.012))
    dofs = loaded_dofs(survey.structure, [Z])
    response = survey.respond(dofs, rng.standard_normal(((seconds + spare_s) * fs, len(dofs))))
    clock = np.cumsum(1 + swing * wander(rng, seconds * fs, memory_s * fs))
    return survey.measure(rng, read_at(response, [clock] * response.shape[1]), noise=0.1)
