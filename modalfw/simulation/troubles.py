"""What the field does to a record, beyond its load and its noise. Frequencies are in cycles a sample."""

import numpy as np
import scipy  # loads its slow submodules on first use

from modalfw.simulation.draws import log_uniform, one_of, wander

TROUBLES = ("none", "drift", "overtones", "clocks", "units")
_UNITS = ("m/s^2", "m/s", "m")  # by how often the acceleration is integrated
_FINER = 3  # times the rate, before a cubic spline interpolates


def resampled(row: np.ndarray, at: np.ndarray) -> np.ndarray:
    """A band-limited signal between its samples."""
    size = scipy.fft.next_fast_len(len(row), real=True)
    fine = scipy.fft.irfft(scipy.fft.rfft(row, size), _FINER * size) * _FINER
    return scipy.ndimage.map_coordinates(fine[: _FINER * len(row)], [_FINER * at], mode="mirror")


def drifting(rng: np.random.Generator, responses: np.ndarray, frequencies: np.ndarray) -> np.ndarray:
    """Responses [M,T] whose frequencies move about their means: with their amplitudes, or in time, partly as one."""
    if rng.random() < 0.6:
        return np.array([softening(rng, *mode) for mode in zip(responses, frequencies, strict=True)])
    length, swing, knots = responses.shape[1], log_uniform(rng, 0.003, 0.02), int(rng.integers(2, 14))
    common, own = wander(rng, length, knots), rng.random()
    moved = np.empty_like(responses)
    for row, response in zip(moved, responses, strict=True):
        change = swing * (rng.uniform(0.4, 1.3) * common + own * wander(rng, length, knots))
        row[:] = resampled(response, np.cumsum(1 + change - change.mean()) - 1)
    return moved


def softening(rng: np.random.Generator, response: np.ndarray, frequency: float) -> np.ndarray:
    """A response [T] whose frequency is lower at larger amplitudes."""
    size = np.sqrt(scipy.ndimage.uniform_filter1d(response**2, 1 + int(2 / frequency)).clip(0))
    change = -log_uniform(rng, 0.002, 0.08) * (size / (size.max() or 1.0)) ** rng.uniform(0.3, 1.2)
    return resampled(response, np.cumsum(1 + change - np.average(change, weights=size**2 + 1e-300)))


def overtones(rng: np.random.Generator, response: np.ndarray, frequency: float) -> np.ndarray:
    """[T] the force of a joint that closes, slips or stiffens as one mode moves it, less its linear part."""
    length = len(response)
    spectrum = scipy.fft.rfft(response)
    spectrum *= np.abs(np.arange(len(spectrum)) / (length * frequency) - 1) < 0.4
    motion = scipy.fft.irfft(spectrum, _FINER * length)
    motion /= np.abs(motion).max() or 1.0
    gap = rng.uniform(0, 0.6)
    force = one_of(
        rng,
        (
            np.maximum(motion - gap, 0),
            np.tanh(8 * (motion - gap / 3)),
            motion**2 + rng.uniform(-2, 2) * motion**3,
            np.maximum(motion - gap, 0) ** 2 - rng.random() * np.maximum(-motion - gap, 0),
        ),
    )
    spectrum = scipy.fft.rfft(force)[: len(spectrum)]
    spectrum[: int(1.5 * length * frequency)] = 0
    return scipy.fft.irfft(spectrum, length)


def on_own_clocks(rng: np.random.Generator, motion: np.ndarray, nodes: np.ndarray, highest: float) -> np.ndarray:
    """The motion [S,T] on loggers that start apart and run at their own rates. Each has some of the `nodes`."""
    time, loggers = np.arange(motion.shape[1]), int(rng.integers(2, 9))
    offsets = rng.normal(0, log_uniform(rng, 0.05, 1) / highest, loggers)
    drifts = rng.normal(0, log_uniform(rng, 0.02, 1) / highest / len(time), loggers) * (rng.random() < 0.7)
    owners = np.unique(nodes, return_inverse=True)[1] % loggers
    return np.array(
        [resampled(row, time * (1 + drifts[i]) + offsets[i]) for row, i in zip(motion, owners, strict=True)]
    )


def in_mixed_units(
    rng: np.random.Generator, values: np.ndarray, fs: float, lowest: float
) -> tuple[np.ndarray, list[str]]:
    """Accelerations [S,T] with some channels as velocities or displacements, and each one's unit.

    Like real sensors, these fall off well below the `lowest` mode, and have a white noise of their own.
    """
    orders = rng.integers(0, 3, len(values))
    cycles = np.maximum(scipy.fft.rfftfreq(values.shape[1]), lowest / 4)
    mixed = scipy.fft.irfft(scipy.fft.rfft(values) / (2j * np.pi * fs * cycles) ** orders[:, None], values.shape[1])
    floors = log_uniform(rng, 1e-4, 0.01) * mixed.std(1, keepdims=True)
    return mixed + floors * rng.standard_normal(mixed.shape), [_UNITS[order] for order in orders]
