"""Every pole that might be a mode, with the scale-free evidence on which the network judges it."""

from dataclasses import dataclass, fields

import numpy as np

from modalfw import Mode, Signals, mac
from modalfw.dsp import channel_scales, collinearity, outer_products
from modalfw_plugins.decomposers.set_transformer.bands import Octave, octaves
from modalfw_plugins.decomposers.set_transformer.poles import BandPoles, band_poles

MOST_DAMPING = 0.2
LEAST_CYCLES = 3.0
_WINDOW_EDGES = np.array([-24, -12, -6, -3, -1, 1, 3, 6, 12, 24])  # half-widths from a pole
MEASURES = (
    "damping",
    "sharpness",
    "deviation",
    "width",
    "significance",
    "purity",
    "collinearity",
    "shift",
    "likeness",
    "strength",
    "share",
    "crowding",
    "contrast",
    "height",
    "sensors",
    "spread",
)
_NAMES = (*MEASURES, *(f"{kind} {window}" for kind in ("along", "in all") for window in range(len(_WINDOW_EDGES) - 1)))
FEATURES = len(_NAMES)


@dataclass(frozen=True)
class Candidates:
    """P poles in rising frequency. Frequencies are in FFT bins, which are cycles in the whole record."""

    cycles: np.ndarray  # [P]
    damping: np.ndarray  # [P] ratio
    deviation: np.ndarray  # [P] of the damping ratio, and of the frequency relative to itself
    shapes: np.ndarray  # [P, S] complex and of unit length, in units of `channel_scales`
    features: np.ndarray  # [P, FEATURES]: `MEASURES`, then the spectrum around the pole along its shape and in all
    band: np.ndarray  # [P] the number of the band that showed it

    def __len__(self) -> int:
        return len(self.cycles)

    def __getitem__(self, which: np.ndarray) -> "Candidates":
        return Candidates(*(getattr(self, field.name)[which] for field in fields(self)))

    def measure(self, name: str) -> np.ndarray:
        return self.features[:, _NAMES.index(name)]

    def modes(self, signals: Signals) -> list[Mode]:
        frequencies = (self.cycles / signals.duration_s).tolist()
        shapes = self.shapes * channel_scales(signals.spectrum)
        return [
            Mode(frequency, damping, shape, frequency * deviation, deviation)
            for frequency, damping, deviation, shape in zip(
                frequencies, self.damping.tolist(), self.deviation.tolist(), shapes, strict=True
            )
        ]


def propose(signals: Signals, first_ratio: float = 2.0) -> Candidates:
    """`first_ratio` shifts the grid of bands; see `octaves`."""
    length, sensors = signals.values.shape
    scales = channel_scales(signals.spectrum)[:, None]
    none = np.zeros(0)
    parts = [Candidates(none, none, none, np.zeros((0, sensors), complex), np.zeros((0, FEATURES)), none)]
    for number, octave in enumerate(octaves(length, first_ratio)):
        part = signals.spectrum[:, octave.baseband.bins] * (1 / scales)
        poles = band_poles(octave.baseband.samples(part), octave.baseband.missing(signals.missing))
        if poles and (described := _describe(poles, octave, number, part)):
            parts.append(described)
    joined = Candidates(*(np.concatenate([getattr(part, f.name) for part in parts]) for f in fields(Candidates)))
    return _once_each(joined)


def _describe(poles: BandPoles, octave: Octave, number: int, part: np.ndarray) -> Candidates | None:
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
    deviations, strengths = poles.deviations[kept] * to_bins, np.linalg.norm(poles.shapes[kept], axis=1) + 1e-30
    shapes = poles.shapes[kept] / strengths[:, None]
    reach = np.maximum(np.maximum(widths, deviations), 0.75)

    other_exponents, other_shapes = poles.other_order
    shifts, likeness = (
        np.abs(exponents[:, None] - other_exponents) * to_bins / reach[:, None],
        mac(shapes, other_shapes),
    )
    twin = np.arange(len(kept)), np.argmin(shifts + 2 * (1 - likeness), axis=1)
    along, in_all = _surroundings(part, centres - baseband.bins.start, reach, shapes)
    middle = along.shape[1] // 2
    measures = {
        "damping": np.arcsinh(widths / cycles / 0.003) - 2,
        "sharpness": np.arcsinh(widths / deviations) - 2,
        "deviation": np.log(np.maximum(deviations / cycles, 1e-5)) / 2 + 3,
        "width": np.log(np.minimum(reach, 100)) - 1.5,
        "significance": np.log(poles.significance[kept] + 0.05),
        "purity": np.log(poles.purity[kept] + 1e-3),
        "collinearity": -np.log(1.003 - collinearity(shapes)) / 2 - 1,
        "shift": np.log(shifts[twin] + 0.01) / 2 + 1,
        "likeness": -np.log(1.001 - np.minimum(likeness[twin], 1)) / 2 - 2,
        "strength": np.log(np.minimum(strengths, 1e3) + 0.1) / 2,
        "share": np.log(along[:, middle] / in_all[:, middle] + 1e-4) / 2,
        "crowding": 4 * poles.crowding - 1,
        "contrast": min(poles.contrast, 6) / 2,
        "height": (2 * cycles / baseband.length) ** 4,
        "sensors": 2 / np.sqrt(shapes.shape[1]) - 1,
        "spread": 2 * (np.abs(shapes) ** 4).sum(1) - 1,
    }
    features = np.empty((len(kept), FEATURES))
    for column, name in enumerate(MEASURES):
        features[:, column] = measures[name]
    profiles = np.hstack([along / along[:, [middle]], in_all / in_all[:, [middle]]])
    features[:, len(MEASURES) :] = np.log(np.clip(profiles, 1e-4, 1e3)) / 2
    return Candidates(cycles, widths / cycles, deviations / cycles, shapes, features, np.full(len(kept), number))


def _surroundings(
    part: np.ndarray, centres: np.ndarray, reach: np.ndarray, shapes: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """[P, windows] twice: the mean power around each pole along its shape, with the rest suppressed, and in all."""
    covariance = outer_products(part)
    covariance[np.diag_indices_from(covariance)] += 1e-3 * np.trace(covariance).real / len(part) + 1e-30
    filters = np.linalg.solve(covariance, shapes.T).T.conj()
    filters /= (filters * shapes).sum(1, keepdims=True)
    powers = np.empty((len(shapes) + 1, part.shape[1]), np.float32)
    powers[:-1] = np.abs(filters.astype(part.dtype) @ part) ** 2
    powers[-1] = np.einsum("sk,sk->k", part.real, part.real) + np.einsum("sk,sk->k", part.imag, part.imag)
    edges = np.ceil(centres[:, None] + reach[:, None] * _WINDOW_EDGES).astype(int)
    starts = np.clip(edges[:, :-1], 0, part.shape[1] - 2)
    stops = np.clip(edges[:, 1:], starts + 1, part.shape[1])
    cuts = np.union1d(starts, stops)
    totals = np.zeros((len(powers), len(cuts)))
    totals[:, 1:] = np.add.reduceat(powers[:, : cuts[-1]], cuts[:-1], axis=1).cumsum(1, dtype=float)
    first, last, own = cuts.searchsorted(starts), cuts.searchsorted(stops), np.arange(len(shapes))[:, None]
    along, in_all = ((totals[row, last] - totals[row, first]) / (stops - starts) + 1e-30 for row in (own, -1))
    return along, in_all


def _once_each(found: Candidates) -> Candidates:
    """Of a pole that two bands both saw, keep the surer view."""
    tolerance = 0.005 + np.maximum(0.5 * found.damping, 2 * found.deviation)
    distance = np.abs(np.log(found.cycles[:, None] / found.cycles)) / np.maximum.outer(tolerance, tolerance)
    unlike = 1 - mac(found.shapes, found.shapes)
    same = (found.band[:, None] != found.band) & (distance < 1) & (unlike < 0.4)
    kept, paired = np.ones(len(found), bool), np.zeros(len(found), bool)
    for first, second in np.argwhere(same)[np.argsort((distance + 2 * unlike)[same])]:
        if not (paired[first] or paired[second]):
            paired[[first, second]] = True
            kept[first if found.deviation[first] > found.deviation[second] else second] = False
    return found[np.flatnonzero(kept)[np.argsort(found.cycles[kept])]]
