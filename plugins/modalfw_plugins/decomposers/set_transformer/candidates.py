"""Every pole that might be a mode, with the scale-free measures on which it is judged.

Frequencies are in FFT bins, which are cycles in the whole record. A pole s = -w + i c has the natural frequency |s| and
the damping ratio w / |s|. The spectrum around it is read through Capon's filter h = R⁻¹ φ / (φᴴ R⁻¹ φ), which passes
its shape φ unchanged and leaves least of the band's covariance R (Capon, Proceedings of the IEEE 57, 1969).
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from modalfw import Mode, Signals, mac
from modalfw.dsp import channel_scales, collinearity, outer_products
from modalfw_plugins.decomposers.set_transformer.bands import Octave, octaves
from modalfw_plugins.decomposers.set_transformer.forcing import analytic_signals, load_evidence
from modalfw_plugins.decomposers.set_transformer.poles import BandPoles, band_poles

MOST_DAMPING = 0.2  # chosen: beyond it a pole makes no peak
LEAST_CYCLES = 3.0  # chosen
WINDOW_EDGES = np.array([-24, -12, -6, -3, -1, 1, 3, 6, 12, 24])  # reaches from a pole; chosen
_LEAST_REACH = 0.75  # bins; a finite record shows no narrower peak
_LOADING = 1e-3  # of the mean power, added to the diagonal of R so that it can be inverted; chosen
_SHAPE_WEIGHT = 2.0  # of 1 - MAC against a distance in reaches, in telling which poles are one; chosen
# Two bands' views of one pole lie within a share of its frequency, plus half its width or twice its deviation. Tuned.
_TWIN_SHARE, _TWIN_MAC = 0.005, 0.6
_TINY = 1e-30


@dataclass(frozen=True)
class Candidates:
    """P poles in rising frequency."""

    cycles: np.ndarray  # [P]
    shapes: np.ndarray  # [P, S] complex and of unit length, in units of `channel_scales`
    measures: Mapping[str, np.ndarray]  # [P, ...] by name, in physical units; see `_described` and `load_evidence`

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
        shapes = self.shapes * channel_scales(signals.spectrum)
        return [
            Mode(frequency, damping, shape, frequency * deviation, deviation)
            for frequency, damping, deviation, shape in zip(
                frequencies, self.damping.tolist(), self.deviation.tolist(), shapes, strict=True
            )
        ]


def propose(signals: Signals, first_ratio: float = 2.0) -> Candidates | None:
    """None if nothing can be told from noise. `first_ratio` shifts the grid of bands; see `octaves`."""
    scales = channel_scales(signals.spectrum)[:, None]
    parts = []
    for octave in octaves(len(signals.values), first_ratio):
        part = signals.spectrum[:, octave.baseband.bins] * (1 / scales)
        poles = band_poles(octave.baseband.samples(part), octave.baseband.missing(signals.missing))
        if poles and (described := _described(poles, octave, part)):
            parts.append(described)
    if not parts:
        return None
    joined = Candidates(
        np.concatenate([part.cycles for part in parts]),
        np.concatenate([part.shapes for part in parts]),
        {name: np.concatenate([part.measures[name] for part in parts]) for name in parts[0].measures},
    )
    found = _once_each(joined, np.repeat(np.arange(len(parts)), [len(part) for part in parts]))
    own = dict(found.measures)
    evidence = load_evidence(own.pop("signals"), found.cycles, own["reach"], found.shapes, own["significance"])
    return replace(found, measures=own | evidence)


def _described(poles: BandPoles, octave: Octave, part: np.ndarray) -> Candidates | None:
    baseband = octave.baseband
    to_bins = baseband.size / (2 * np.pi)
    centres, widths = baseband.centre + poles.exponents.imag * to_bins, -poles.exponents.real * to_bins
    cycles = np.hypot(centres, widths)
    kept = np.flatnonzero(
        octave.covers(centres)
        & (centres > LEAST_CYCLES)
        & (cycles < baseband.length / 2)
        & (np.abs(widths) < MOST_DAMPING * cycles)
    )
    if not len(kept):
        return None
    centres, widths, cycles, exponents = centres[kept], widths[kept], cycles[kept], poles.exponents[kept]
    deviations, strengths = poles.deviations[kept] * to_bins, np.linalg.norm(poles.shapes[kept], axis=1) + _TINY
    shapes = poles.shapes[kept] / strengths[:, None]
    reach = np.maximum(np.maximum(widths, deviations), _LEAST_REACH)

    other_exponents, other_shapes = poles.other_order
    shifts = np.abs(exponents[:, None] - other_exponents) * to_bins / reach[:, None]
    likeness = mac(shapes, other_shapes)
    twin = np.arange(len(kept)), np.argmin(shifts + _SHAPE_WEIGHT * (1 - likeness), axis=1)
    filtered = _capon_filters(part, shapes) @ part
    along, in_all = _surroundings(filtered, part, centres - baseband.bins.start, reach)
    middle = along.shape[1] // 2
    measures = {
        "damping": widths / cycles,
        "sharpness": widths / deviations,
        "deviation": deviations / cycles,
        "reach": reach,  # bins
        "significance": poles.significance[kept],
        "purity": poles.purity[kept],
        "collinearity": collinearity(shapes),
        "shift": shifts[twin],  # in reaches, to the same pole of a larger model
        "likeness": np.minimum(likeness[twin], 1),  # and the MAC with it
        "strength": strengths,  # over the channels' floors
        "share": along[:, middle] / in_all[:, middle],  # of the motion at its frequency
        "crowding": np.full(len(kept), poles.crowding),
        "contrast": np.full(len(kept), poles.contrast),
        "height": 2 * cycles / baseband.length,  # over the Nyquist frequency
        "sensors": np.full(len(kept), shapes.shape[1]),
        "concentration": (np.abs(shapes) ** 4).sum(1),  # 1 if it is all in one channel
        "along": along / along[:, [middle]],  # [P, windows] the spectrum around it along its shape, over its peak
        "in all": in_all / in_all[:, [middle]],  # and that of all channels
        "signals": analytic_signals(filtered, baseband.bins.start, centres, reach),
    }
    return Candidates(cycles, shapes, measures)


def _capon_filters(part: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    covariance = outer_products(part)
    covariance[np.diag_indices_from(covariance)] += _LOADING * np.trace(covariance).real / len(part) + _TINY
    filters = np.linalg.solve(covariance, shapes.T).T.conj()
    return (filters / (filters * shapes).sum(1, keepdims=True)).astype(part.dtype)


def _surroundings(
    filtered: np.ndarray, part: np.ndarray, centres: np.ndarray, reach: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[P, windows] twice: the mean power around each pole in its own row of `filtered`, and in all of `part`."""
    powers = np.empty((len(filtered) + 1, part.shape[1]), np.float32)
    powers[:-1] = np.abs(filtered) ** 2
    powers[-1] = np.einsum("sk,sk->k", part.real, part.real) + np.einsum("sk,sk->k", part.imag, part.imag)
    edges = np.ceil(centres[:, None] + reach[:, None] * WINDOW_EDGES).astype(int)
    starts = np.clip(edges[:, :-1], 0, part.shape[1] - 2)
    stops = np.clip(edges[:, 1:], starts + 1, part.shape[1])
    cuts = np.union1d(starts, stops)
    totals = np.zeros((len(powers), len(cuts)))
    totals[:, 1:] = np.add.reduceat(powers[:, : cuts[-1]], cuts[:-1], axis=1).cumsum(1, dtype=float)
    first, last, own = cuts.searchsorted(starts), cuts.searchsorted(stops), np.arange(len(filtered))[:, None]
    along, in_all = ((totals[row, last] - totals[row, first]) / (stops - starts) + _TINY for row in (own, -1))
    return along, in_all


def _once_each(found: Candidates, band: np.ndarray) -> Candidates:
    """Of a pole that two bands both saw, keep the surer view."""
    tolerance = _TWIN_SHARE + np.maximum(found.damping / 2, 2 * found.deviation)
    distance = np.abs(np.log(found.cycles[:, None] / found.cycles)) / np.maximum.outer(tolerance, tolerance)
    unlike = 1 - mac(found.shapes, found.shapes)
    same = (band[:, None] != band) & (distance < 1) & (unlike < 1 - _TWIN_MAC)
    kept, paired = np.ones(len(found), bool), np.zeros(len(found), bool)
    for first, second in np.argwhere(same)[np.argsort((distance + _SHAPE_WEIGHT * unlike)[same])]:
        if not (paired[first] or paired[second]):
            paired[[first, second]] = True
            kept[first if found.deviation[first] > found.deviation[second] else second] = False
    return found[np.flatnonzero(kept)[np.argsort(found.cycles[kept])]]
