"""Training examples: the candidates in a poorer view of a record, and which of them more data support.

A view is shorter, has fewer channels, more noise, phase errors, drift or a filter, or another grid of bands. So the
network learns from its cheap measures what more data would show, and true modes are never needed. The shares and
ranges of the random changes are chosen to span what loggers do.
"""

from dataclasses import replace

import numpy as np
import torch
from scipy import fft
from scipy.special import expit

from modalfw import Mode, Signals
from modalfw.dsp import modal_responses
from modalfw.learning import Example
from modalfw.simulation import log_uniform, one_of, resampled
from modalfw.stages import MIN_SAMPLES
from modalfw_plugins.decomposers.set_transformer.candidates import Candidates, propose
from modalfw_plugins.decomposers.set_transformer.features import features, relations
from modalfw_plugins.decomposers.set_transformer.support import Support
from modalfw_plugins.specimens import paired

VIEWS = 5
SAMPLES = 384  # of the signals that an example keeps for the losses on responses
_KEPT_CHANNELS = 8
# A candidate stands for a known mode within twice its width and three deviations, but within these shares. Tuned.
_MATCH_SHARES, _MATCH_MAC = (0.025, 0.045), 0.75
_MATCH_FACTOR = 5.0  # between their dampings; chosen


def make_examples(signals: Signals, known: Support, rng: np.random.Generator, views: int = VIEWS) -> list[Example]:
    supported, doubtful = known
    examples = []
    for number in range(views):
        view, channels = _view(signals, [mode.frequency_hz for mode in supported], rng, whole=number == 0)
        found = propose(view, rng.uniform(1.5, 2.0) if number == 0 else 2.0)
        if not found:
            continue
        modes = found.modes(view)
        support = _showing(supported, modes, channels)
        weights = support | ~_showing(doubtful, modes, channels, by_damping=False)
        arrays = {"features": features(found), "relations": relations(found), "support": support, "weights": weights}
        arrays |= _separated(view, found, modes, rng)
        examples.append({key: torch.tensor(array, dtype=torch.float32) for key, array in arrays.items()})
    return examples


def _showing(known: list[Mode], found: list[Mode], channels: np.ndarray, by_damping: bool = True) -> np.ndarray:
    """[found] True for the best match of each known mode."""
    seen = [replace(mode, complex_shape=mode.complex_shape[channels]) for mode in known]
    seen = [mode for mode in seen if mode.complex_shape.real.any()]
    if not seen:
        return np.zeros(len(found), bool)
    (hz, damping, std), (other_hz, other_damping, other_std) = (
        np.array([(mode.frequency_hz, abs(mode.damping_ratio), mode.damping_std or 0) for mode in modes]).T
        for modes in (seen, found)
    )
    damping, std = damping[:, None], std[:, None]
    broader = np.log((other_damping + other_std) / (damping + std)) / np.log(_MATCH_FACTOR) * by_damping
    # A far broader pole stands for several modes. A far narrower one is a line, which must at least lie on the peak.
    on_peak = np.abs(other_hz / hz[:, None] - 1) < damping + 3 * np.hypot(std, other_std)
    allowed = (broader < 1) & ((broader > -1) | on_peak)
    tolerance = np.maximum(np.clip(2 * damping + 3 * std, *_MATCH_SHARES), damping / 2)
    pairs = paired(seen, found, tolerance, _MATCH_MAC, np.where(allowed, np.abs(broader), np.inf))
    return np.isin(np.arange(len(found)), [index for _, index in pairs])


def _wandering(values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """As if every frequency drifted by up to a few per cent, as under traffic, warmth or large amplitudes."""
    length = len(values)
    knots = rng.uniform(-1, 1, rng.integers(2, 12)) * rng.uniform(0.005, 0.035)
    pace = 1 + np.interp(np.arange(length), np.linspace(0, length, len(knots)), knots)
    at = (np.cumsum(pace) - pace[0]) * ((length - 1) / pace.sum())
    return np.array([resampled(row, at) for row in values.T], np.float32).T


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
    spectrum = fft.rfft(values, axis=0)
    if rng.random() < 0.25:  # sensors and loggers seldom agree exactly in phase
        spectrum *= np.exp(1j * rng.normal(0, rng.uniform(0.02, 0.3), len(channels)))
    values = fft.irfft(spectrum, len(values), axis=0)
    if rng.random() < 0.4:
        values = _noisy(values, rng, -2, 0.3)
    if modes_hz and rng.random() < 0.4:
        values = _filtered(values, rng.choice(modes_hz, 2) / signals.fs, rng)
    return Signals(
        values, signals.fs, signals.missing[part], signals.geometry and signals.geometry.pick(channels)
    ), channels


def _noisy(values: np.ndarray, rng: np.random.Generator, least: float, most: float) -> np.ndarray:
    """With white noise of between these powers of ten times their size."""
    loudness = np.sqrt(np.mean(values**2)) * 10 ** rng.uniform(least, most)
    return values + np.float32(loudness) * rng.standard_normal(values.shape, np.float32)


def _filtered(values: np.ndarray, near: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Low-passed, high-passed or both, with edges `near` [2] in cycles a sample. An edge looks much like a mode."""
    cycles, steepness = fft.rfftfreq(len(values))[:, None] + 1e-9, log_uniform(rng, 6, 64)
    above = expit(steepness * np.log(cycles / (near.min() * rng.uniform(0.6, 1.1))))
    below = expit(-steepness * np.log(cycles / (near.max() * rng.uniform(0.85, 1.5))))
    gain = one_of(rng, (below, below, above, above * below, above * below)).astype(np.float32)
    return _noisy(fft.irfft(fft.rfft(values, axis=0) * gain, len(values), axis=0), rng, -5.5, -1)


def _separated(view: Signals, found: Candidates, modes: list[Mode], rng: np.random.Generator) -> dict[str, np.ndarray]:
    """The loudest stretch of the view at the least rate that holds the candidates, and their responses in it."""
    length = min(max(fft.next_fast_len(int(2.4 * found.cycles.max()), real=True), SAMPLES), len(view.values))
    channels = np.sort(rng.permutation(view.values.shape[1])[:_KEPT_CHANNELS])
    scales = view.floors[channels]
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
