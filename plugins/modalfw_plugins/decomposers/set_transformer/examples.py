"""Training examples: the candidates in a poorer view of a record, and which of them the whole record supports.

A view is shorter, has fewer channels, more noise, phase errors, drift or a filter, or another grid of bands. So the
network learns from its cheap measures what more data would show, and true modes are never needed.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import fft
from scipy.special import expit

from modalfw import Mode, Signals
from modalfw.dsp import channel_scales, modal_responses
from modalfw.learning import Example
from modalfw.stages import MIN_SAMPLES, Estimator
from modalfw_plugins.decomposers.set_transformer.candidates import Candidates, propose
from modalfw_plugins.decomposers.set_transformer.network import relations
from modalfw_plugins.decomposers.set_transformer.support import paired, supported_modes

VIEWS = 5
SAMPLES = 384  # of the signals that an example keeps for the losses on responses
_KEPT_CHANNELS = 8
_FINER = 6  # times the rate, for interpolating


def make_examples(signals: Signals, teacher: Estimator, rng: np.random.Generator) -> list[Example]:
    supported, doubtful = supported_modes(signals, teacher)
    examples = []
    for number in range(VIEWS):
        view, channels = _view(signals, [mode.frequency_hz for mode in supported], rng, whole=number == 0)
        found = propose(view, rng.uniform(1.5, 2.0) if number == 0 else 2.0)
        if not len(found):
            continue
        modes = found.modes(view)
        support = _showing(supported, modes, channels)
        weights = support | ~_showing(doubtful, modes, channels)
        arrays = {"features": found.features, "relations": relations(found), "support": support, "weights": weights}
        arrays |= _separated(view, found, modes, rng)
        examples.append({key: torch.tensor(array, dtype=torch.float32) for key, array in arrays.items()})
    return examples


def _showing(known: list[Mode], found: list[Mode], channels: np.ndarray) -> np.ndarray:
    """[found] True for the best match of each known mode."""
    seen = [replace(mode, complex_shape=mode.complex_shape[channels]) for mode in known]
    seen = [mode for mode in seen if mode.complex_shape.real.any()]
    spread = [2 * mode.damping_ratio + 3 * (mode.frequency_std_hz or 0) / mode.frequency_hz for mode in seen]
    return np.isin(
        np.arange(len(found)), [index for _, index in paired(seen, found, np.clip(spread, 0.025, 0.045), 0.75)]
    )


def _wandering(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As if every frequency drifted by up to a few per cent, as under traffic, warmth or large amplitudes."""
    length = len(values)
    knots = rng.uniform(-1, 1, rng.integers(2, 12)) * rng.uniform(0.005, 0.035)
    pace = 1 + np.interp(np.arange(length), np.linspace(0, length, len(knots)), knots)
    at = (np.cumsum(pace) - pace[0]) * (_FINER * (length - 1) / pace.sum())
    fine = fft.irfft(fft.rfft(values, axis=0), _FINER * length, axis=0) * _FINER
    before, share = at.astype(int), (at % 1).astype(np.float32)[:, None]
    return fine[before] * (1 - share) + fine[before + 1] * share


def _view(signals: Signals, modes_hz: list[float], rng: np.random.Generator, whole: bool) -> tuple[Signals, np.ndarray]:
    length, sensors = signals.values.shape
    channels, part = np.arange(sensors), slice(None)
    if whole:
        return signals, channels
    if rng.random() < 0.6:
        channels = np.sort(rng.choice(sensors, rng.integers(1, sensors + 1), replace=False))
    if rng.random() < 0.6:
        kept = fft.prev_fast_len(int(max(length * rng.uniform(0.4, 1) ** 2, MIN_SAMPLES)), real=True)
        start = rng.integers(length - kept + 1)
        part = slice(start, start + kept)
    values = signals.values[part, channels]
    if rng.random() < 0.25:
        values = _wandering(values, rng)
    spectrum, bins = fft.rfft(values, axis=0), np.arange(len(values) // 2 + 1)[:, None]
    if rng.random() < 0.25:  # sensors and loggers seldom agree exactly in phase
        spectrum *= np.exp(1j * rng.normal(0, rng.uniform(0.02, 0.25), len(channels)))
    filtered = bool(modes_hz) and rng.random() < 0.4
    if filtered:  # a filter's edge among the modes looks much like one more
        edge = rng.choice(modes_hz) * rng.uniform(0.85, 1.3) * len(values) / signals.fs
        steepness = rng.uniform(6, 32) * (1 if rng.random() < 0.85 else -0.5)
        spectrum *= expit(-steepness * np.log((bins + 0.1) / edge))
    values = fft.irfft(spectrum, len(values), axis=0)
    if filtered or rng.random() < 0.5:
        loudness = np.sqrt(np.mean(values**2)) * 10 ** rng.uniform(*((-2.7, -1) if filtered else (-2, 0.3)))
        values += np.float32(loudness) * rng.standard_normal(values.shape, np.float32)
    return Signals(
        values, signals.fs, signals.missing[part], signals.geometry and signals.geometry.pick(channels)
    ), channels


def _separated(view: Signals, found: Candidates, modes: list[Mode], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The loudest stretch of the view at the least rate that holds the candidates, and their responses in it."""
    length = min(max(fft.next_fast_len(int(2.4 * found.cycles.max()), real=True), SAMPLES), len(view.values))
    channels = np.sort(rng.permutation(view.values.shape[1])[:_KEPT_CHANNELS])
    scales = channel_scales(view.spectrum)[channels]
    spectrum = view.spectrum[channels, : length // 2 + 1] / scales[:, None]
    spectrum[:, : int(0.7 * found.cycles.min())] = 0
    values = fft.irfft(spectrum, length).T
    energy = np.concatenate([[0], np.cumsum((values**2).sum(1), dtype=float)])
    start = int(np.argmax(energy[SAMPLES:] - energy[:-SAMPLES])) if length > SAMPLES else 0
    values = values[start : start + SAMPLES]
    stretch = Signals(values / values.std(), length / view.duration_s, np.zeros(len(values), bool))
    modes = [replace(mode, complex_shape=mode.complex_shape[channels] / scales) for mode in modes]
    responses = modal_responses(stretch, modes)
    places = {}
    if geometry := view.geometry and view.geometry.pick(channels):
        places = {"positions": geometry.nodes[geometry.sensor_nodes], "directions": geometry.sensor_directions}
    return places | {
        "fs": np.array(stretch.fs),
        "frequencies_hz": found.cycles / view.duration_s,
        "damping_ratios": found.damping,
        "shapes": np.array([mode.sensor_shape for mode in modes]).T,
        "responses": responses,
        "target": stretch.values.T,
        "dither": rng.standard_normal(responses.shape) * responses.std(1, keepdims=True),
    }
