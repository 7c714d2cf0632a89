"""What a logger records of a structure with known modes."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import fft

from modalfw.data.record import Record
from modalfw.simulation import troubles
from modalfw.simulation.draws import log_uniform, one_of
from modalfw.simulation.loads import FORCES, Loading
from modalfw.simulation.response import modal_acceleration
from modalfw.simulation.sensing import NOISES, Logger
from modalfw.simulation.structures.parts import Structure
from modalfw.simulation.truth import Truth

_MOST_LEAD = 8000


class Simulated(NamedTuple):
    record: Record
    truth: Truth


class Specimen(NamedTuple):
    """A structure with its modes, its drawing and its sensors."""

    structure: str
    built: Structure
    frequencies: np.ndarray  # [M] Hz
    shapes: np.ndarray  # [M, all nodes, 3] of unit modal mass
    dampings: np.ndarray  # [M]
    shown: np.ndarray  # [N] the nodes that are drawn
    drawing: dict[str, Any]  # arguments of `Record`
    sensor_nodes: np.ndarray  # [S] among the drawn ones
    directions: np.ndarray  # [S, 3]


class Conditions(NamedTuple):
    load: str
    fs: float
    length: int  # samples
    driven: int  # how many of the lowest modes
    noise: float | None
    noise_kind: str | None
    faults: bool
    trouble: str


def recorded(
    specimen: Specimen, conditions: Conditions, streams: Sequence[np.random.Generator], seed: int | Sequence[int]
) -> Simulated:
    """The three `streams` draw the load, the logger and the trouble. The seed only names the record."""
    structure, built, frequencies, shapes, dampings, shown, drawing, sensor_nodes, directions = specimen
    load, fs, length, driven, noise, noise_kind, faults, trouble = conditions
    forcing, logging, troubling = streams
    still, kinds = structure == "noise", load.split("+")
    listed = 0 if still else int((frequencies < fs / 2).sum())
    sensor_shapes = (shapes[:, shown[sensor_nodes]] * directions).sum(-1)

    cycles = frequencies[:driven] / fs
    lead = int(np.clip(3 / (2 * np.pi * cycles * dampings[:driven]).min(), 200, _MOST_LEAD))
    logger = Logger.drawn(logging, cycles[-1], noise_kind or (one_of(logging, NOISES) if still else None))
    values = logger.noise(len(sensor_nodes), lead + length)[:, lead:]
    clearance, harmonics = np.full(listed, -np.inf), np.zeros(0)
    if not still:
        loading = Loading(forcing, built, cycles, shapes[:driven], lead, length)
        responses, *others = (_respond(FORCES[kind](loading), cycles, dampings, logger)[:, lead:] for kind in kinds)
        for other in others:
            responses += other * (log_uniform(forcing, 0.3, 3) * responses.std() / (other.std() or 1.0))
        if trouble == "drift":
            responses = troubles.drifting(troubling, responses, cycles)
        motion = sensor_shapes[:driven].T @ responses
        if trouble == "overtones":
            motion += _nonlinear_part(troubling, responses, sensor_shapes[:driven], cycles, dampings)
        size = motion.std() or 1.0
        values *= size * (noise or log_uniform(logging, 0.004, 0.5))
        clearance[:driven] = _clearance_db(responses, sensor_shapes[:driven], values, cycles, dampings)
        if "machine" in kinds or (faults and forcing.random() < 0.1):
            forces, harmonics = loading.machine()
            hum = sensor_shapes[:driven].T @ _respond(forces, cycles, dampings, logger)[:, lead:]
            motion += hum * (size * log_uniform(forcing, 0.1, 1.5) / (hum.std() or 1.0))
        values += troubles.on_own_clocks(troubling, motion, sensor_nodes, cycles[-1]) if trouble == "clocks" else motion
    values *= log_uniform(logging, 1e-4, 1) / values.std()
    units = ["m/s^2"]
    if trouble == "units":
        values, units = troubles.in_mixed_units(troubling, values, fs, cycles[0])
    elif faults:
        values = logger.with_faults(values)

    record = Record(
        values.T.astype(np.float32),
        fs,
        **drawing,
        sensor_nodes=sensor_nodes,
        sensor_directions=directions,
        units=units,
        name="-".join([structure, *(f"{part:04d}" for part in np.ravel(seed))]),
    )
    assert record.geometry
    visible = shapes[:listed, shown]
    peaks = np.array([shape.flat[np.abs(shape).argmax()] or 1.0 for shape in visible])
    truth = Truth(
        structure=structure,
        excitation="none" if still else load,
        frequency_hz=frequencies[:listed],
        damping_ratio=dampings[:listed],
        shapes=visible / peaks[:, None, None],
        sensor_shapes=sensor_shapes[:listed] / peaks[:, None],
        signal_to_noise_db=clearance,
        harmonics_hz=harmonics * fs,
        observed_axes=record.geometry.observed_axes,
    )
    return Simulated(record, truth)


def _respond(forces: np.ndarray, cycles: np.ndarray, dampings: np.ndarray, logger: Logger) -> np.ndarray:
    return logger.filtered(np.array(list(map(modal_acceleration, forces, cycles, dampings))))


def _nonlinear_part(
    rng: np.random.Generator, responses: np.ndarray, sensor_shapes: np.ndarray, cycles: np.ndarray, dampings: np.ndarray
) -> np.ndarray:
    """[S,T] what a joint adds as one of the lowest modes works it: that mode softens, and its overtones spread.

    They drive the other modes, and reach the sensors directly too, in place of the modes above those that are driven.
    """
    index = int(rng.integers(min(2, len(cycles))))
    linear, shape = responses[index], sensor_shapes[index]
    softened = troubles.softening(rng, linear, cycles[index])
    force = troubles.overtones(rng, softened, cycles[index])
    driven = np.array([modal_acceleration(force, *mode) for mode in zip(cycles, dampings, strict=False)])
    spread = (rng.standard_normal(len(cycles)) * sensor_shapes.T) @ driven
    spread += np.outer(rng.random() * np.abs(shape).max() * rng.standard_normal(len(shape)), force)
    level = log_uniform(rng, 0.01, 0.3) * np.outer(shape, linear).std() / (spread.std() or 1.0)
    return np.outer(shape, softened - linear) + level * spread


def _clearance_db(
    responses: np.ndarray, sensor_shapes: np.ndarray, noise: np.ndarray, cycles: np.ndarray, dampings: np.ndarray
) -> np.ndarray:
    """[M] each mode's power around its resonance, over what the best mix of sensors leaves of everything else."""
    size = fft.next_fast_len(noise.shape[1], real=True)
    modal, background = (np.abs(fft.rfft(part, size)) ** 2 for part in (responses, noise))
    ratios = np.empty(len(cycles))
    for index, shape in enumerate(sensor_shapes):
        centre = round(cycles[index] * size)
        reach = max(2, round(dampings[index] * centre))
        power = modal[:, max(centre - reach, 0) : centre + reach + 1].mean(1)
        floor = background[:, max(centre - 4 * reach, 0) : centre + 4 * reach + 1].mean(1)
        own, power[index] = power[index], 0
        rest = (sensor_shapes.T * power) @ sensor_shapes + np.diag(floor)
        ratios[index] = own * shape @ np.linalg.solve(rest, shape)
    return 10 * np.log10(np.maximum(ratios, 1e-30))
