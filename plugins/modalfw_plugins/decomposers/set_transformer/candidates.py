"""Every pole that might be a mode, with the scale-free measures on which it is judged.

Frequencies are in FFT bins, which are cycles in the whole record. A pole s = -w + i c has the natural frequency |s| and
the damping ratio w / |s|.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from modalfw import Mode, Signals, mac
from modalfw.dsp import BandPoles, band_poles, collinearity, leading_directions, peak_profiles
from modalfw_plugins.decomposers.set_transformer.bands import Octave, octaves
from modalfw_plugins.decomposers.set_transformer.forcing import load_evidence
from modalfw_plugins.limits import MOST_DAMPING

LEAST_CYCLES = 3.0  # chosen
WINDOW_EDGES = np.array([-24.0, -12, -6, -3, -1, 1, 3, 6, 12, 24])  # reaches from a pole; chosen
_LEAST_REACH = 0.75  # bins; a finite record shows no narrower peak
_MANY_CHANNELS, _DIRECTIONS = 64, 32  # more channels than the first are mixed into the second; chosen
_SHAPE_WEIGHT = 2.0  # of 1 - MAC against a distance in reaches, in telling which poles are one; chosen
# Two bands' views of one pole lie within a share of its frequency, plus half its width or twice its deviation. Tuned.
_TWIN_SHARE, _TWIN_MAC = 0.005, 0.6
_FULL = 0.3  # share of a model's states in use, from which it merges poles; tuned
_BURSTS = 2.5  # contrast from which few rows count, so that noise fills the model too; tuned on a model bridge
_TINY = 1e-30


@dataclass(frozen=True)
class Candidates:
    """P poles in rising frequency."""

    cycles: np.ndarray  # [P]
    shapes: np.ndarray  # [P, S] complex and of unit length, in units of `Signals.floors`
    measures: Mapping[str, np.ndarray]  # [P, ...] by name, in physical units; see `propose` and `load_evidence`

    def __len__(self) -> int:
        return len(self.cycles)

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        measures = {name: values[which] for name, values in self.measures.items()}
        return Candidates(self.cycles[which], self.shapes[which], measures)

    @property
    def damping(self) -> np.ndarray:
        return self.measures["damping"]

    @property
    def deviation(self) -> np.ndarray:
        """[P] of the damping ratio, and of the frequency relative to itself."""
        return self.measures["deviation"]

    def modes(self, signals: Signals) -> list[Mode]:
        frequencies = (self.cycles / signals.duration_s).tolist()
        shapes = self.shapes * signals.floors
        return [
            Mode(frequency, damping, shape, frequency * deviation, deviation)
            for frequency, damping, deviation, shape in zip(
                frequencies, self.damping.tolist(), self.deviation.tolist(), shapes, strict=True
            )
        ]


class _Band(NamedTuple):
    octave: Octave
    part: np.ndarray  # [R, K] its bins of the spectrum
    weights: np.ndarray  # [R] that even out their noise
    directions: np.ndarray | None  # [R, S] of those rows, if they are not the channels
    poles: BandPoles

    def on_channels(self, shapes: np.ndarray) -> np.ndarray:
        return shapes if self.directions is None else shapes @ self.directions


def propose(signals: Signals, first_ratio: float = 2.0) -> Candidates | None:
    """None if nothing can be told from noise. `first_ratio` shifts the grid of bands; see `octaves`."""
    bands = [band for octave in octaves(len(signals.values), first_ratio) for band in _bands(signals, octave)]
    found = _plausible(bands, len(signals.values)) if bands else None
    if not found:
        return None
    found = _once_each(found)
    own = dict(found.measures)
    home, centres, reach, shapes = own.pop("band"), own.pop("centre"), own["reach"], found.shapes
    members = [(home == number).nonzero()[0] for number in range(len(bands))]
    profiles = [
        peak_profiles(
            band.part,
            band.weights,
            band.octave.baseband.bins.start,
            shapes[own_poles] if band.directions is None else shapes[own_poles] @ band.directions.conj().T,
            centres[own_poles],
            reach[own_poles],
            WINDOW_EDGES,
        )
        for band, own_poles in zip(bands, members, strict=True)
        if len(own_poles)
    ]
    order = np.concatenate(members).argsort()
    along, in_all, series = (np.concatenate(parts)[order] for parts in zip(*profiles, strict=True))
    middle = along.shape[1] // 2
    measures = {
        "collinearity": collinearity(shapes),
        "share": along[:, middle] / in_all[:, middle],  # of the motion at its frequency
        "height": found.cycles * (2 / len(signals.values)),  # over the Nyquist frequency
        "sensors": np.full(len(found), shapes.shape[1]),
        "concentration": (np.abs(shapes) ** 4).sum(1),  # 1 if it is all in one channel
        "along": along / along[:, middle, None],  # [P, windows] the spectrum around it along its shape, over its peak
        "in all": in_all / in_all[:, middle, None],  # and that of all channels
    }
    evidence = load_evidence(series, found.cycles, reach, shapes, own["significance"])
    return Candidates(found.cycles, shapes, own | measures | evidence)


def _bands(signals: Signals, octave: Octave) -> list[_Band]:
    """The band, or its parts if it holds more poles than one model has room for."""
    baseband, directions = octave.baseband, None
    part, weights = signals.spectrum[:, baseband.bins], 1 / signals.floors
    if len(part) > _MANY_CHANNELS:
        parts = np.ascontiguousarray(part).view(np.float32) if baseband.is_real else part
        directions = leading_directions(parts, weights, _DIRECTIONS)
        part, weights = (directions.conj() * weights) @ part, np.ones(_DIRECTIONS, np.float32)
    poles = band_poles(baseband.samples(part), weights, baseband.missing(signals.missing))
    if poles and poles.crowding > _FULL and poles.contrast < _BURSTS and (halves := octave.halves()):
        return [band for half in halves for band in _bands(signals, half)]
    return [_Band(octave, part, weights, directions, poles)] if poles else []


def _plausible(bands: list[_Band], length: int) -> Candidates:
    """The poles that lie in their band and make a peak, with what the band's model tells of them."""
    exponents, deviations, significance, purity, other_exponents = (
        np.concatenate([getattr(band.poles, name) for band in bands])
        for name in ("exponents", "deviations", "significance", "purity", "other_exponents")
    )
    home = np.arange(len(bands)).repeat([len(band.poles.exponents) for band in bands])
    other_home = np.arange(len(bands)).repeat([len(band.poles.other_exponents) for band in bands])
    of_bands = [
        (*octave.covered, octave.baseband.centre, octave.baseband.size / (2 * np.pi), poles.crowding, poles.contrast)
        for octave, *_, poles in bands
    ]
    low, high, middle, to_bins, crowding, contrast = np.array(of_bands)[home].T
    centres, widths = middle + exponents.imag * to_bins, -exponents.real * to_bins
    cycles, deviations = np.hypot(centres, widths), deviations * to_bins
    reach = np.maximum(np.maximum(widths, deviations), _LEAST_REACH)
    shapes = np.concatenate([band.on_channels(band.poles.shapes) for band in bands])
    strengths = np.linalg.norm(shapes, axis=1) + _TINY

    shifts = np.abs(exponents[:, None] - other_exponents) * (to_bins / reach)[:, None]
    likeness = mac(shapes, np.concatenate([band.on_channels(band.poles.other_shapes) for band in bands]))
    distances = np.where(home[:, None] == other_home, shifts - _SHAPE_WEIGHT * likeness, np.inf)
    twin = np.arange(len(home)), distances.argmin(1)
    measures = {
        "band": home,
        "centre": centres,
        "damping": widths / cycles,
        "sharpness": widths / deviations,
        "deviation": deviations / cycles,
        "reach": reach,  # bins
        "significance": significance,
        "purity": purity,
        "shift": shifts[twin],  # in reaches, to the same pole of a larger model
        "likeness": np.minimum(likeness[twin], 1),  # and the MAC with it
        "strength": strengths,  # over the channels' floors
        "crowding": crowding,
        "contrast": contrast,
    }
    inside = (centres > np.maximum(low, LEAST_CYCLES)) & (centres < high) & (cycles < length / 2)
    return Candidates(cycles, shapes / strengths[:, None], measures)[inside & (np.abs(widths) < MOST_DAMPING * cycles)]


def _once_each(found: Candidates) -> Candidates:
    """Of a pole that two bands both saw, keep the surer view."""
    band, tolerance = found.measures["band"], _TWIN_SHARE + np.maximum(found.damping / 2, 2 * found.deviation)
    distance = np.abs(np.log(found.cycles[:, None] / found.cycles)) / np.maximum.outer(tolerance, tolerance)
    unlike = 1 - mac(found.shapes, found.shapes)
    same = ((band[:, None] < band) & (distance < 1) & (unlike < 1 - _TWIN_MAC)).nonzero()
    kept, paired = np.ones(len(found), bool), set[int]()
    for _, *pair in sorted(zip((distance + _SHAPE_WEIGHT * unlike)[same], *same, strict=True)):
        if paired.isdisjoint(pair):
            paired.update(pair)
            kept[max(pair, key=found.deviation.__getitem__)] = False
    return found[kept.nonzero()[0][found.cycles[kept].argsort()]]
