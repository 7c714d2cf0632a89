"""The record's cross-spectra on a grid that is fine only near the modes, and a spatial filter for each mode.

The filter of a shape phi is the minimum-variance distortionless one (Capon, 1969):

    w = C^-1 phi / (phi' C^-1 phi)

where C sums the cross-spectra near the mode, each over the mode's own spectrum there.
"""

from collections.abc import Sequence

import numpy as np

from modalfw import Mode, Signals
from modalfw.dsp import aligned, cross_spectra, leading_directions

Pole = tuple[float, float]  # natural frequency and half-width

LEAKAGE = 1 / (2 * np.pi)  # bins by which a finite record widens a peak; derived
LEAST_WIDTH = 0.7  # bins; a finite record shows no narrower peak; tuned
_LOADING = 0.05  # white noise assumed beyond the measured, so that a filter cannot cancel its own mode; tuned
_NULLING, _NULLING_GAP = 20.0, 1.5  # extra weight on shutting out a close mode, within these summed widths; tuned
_FOCUS_WIDTHS, _FOCUS_RATIOS = 5, (0.1, 2)  # where a filter's weight lies; tuned
_FLOOR_SPAN = 0.4  # in log frequency, within which a mode's floor is sought; chosen
_SEPARABLE_MAC = 0.8  # tuned
_PEAK_SHARE = 0.3  # of its height, down to which a peak is measured; chosen
_STRETCH_EDGES = np.array([-32, -16, -8, -4, -2, 2, 4, 8, 16, 32])  # half-widths; chosen
_STEPS = np.r_[0:1:0.25, 1.25 ** np.arange(64)]
_PROBES, _SHARES = np.r_[_STEPS, -_STEPS], np.linspace(0, 1, 100)  # where the size of a group is worked out; chosen
_SPARE_DIRECTIONS = 24  # beyond one for each mode, in a record of very many channels; chosen
_SHAPES_FIRST = 1e3  # their weight among those directions; chosen


class ModalSpectra:
    """Frequencies are in FFT bins. Channels are evened out in noise, and may be mixed into fewer directions."""

    def __init__(self, signals: Signals, modes: Sequence[Mode]) -> None:
        self.signals, self.length = signals, len(signals.values)
        self.natural = np.array([mode.frequency_hz for mode in modes]) * signals.duration_s
        self.widths = np.clip([mode.damping_ratio for mode in modes], 0, 0.5) * self.natural
        self.damped = np.sqrt(self.natural**2 - self.widths**2)
        self.missing_share = np.count_nonzero(signals.missing) / self.length
        scales = signals.floors
        self.proposed_shapes = aligned(np.array([mode.complex_shape for mode in modes]))  # [M, channels]
        shapes = self.proposed_shapes.real / scales
        shapes /= np.linalg.norm(shapes, axis=1, keepdims=True)
        if len(scales) > len(modes) + _SPARE_DIRECTIONS:
            basis = _spanning_directions(signals.spectrum, scales, shapes)
            self.to_channels, self.shapes = basis * scales, shapes @ basis.T
            self._spectrum, self._weights = _mixed(basis / scales, signals.spectrum), np.ones(len(basis))
        else:
            self.to_channels, self.shapes = np.diag(scales), shapes
            self._spectrum, self._weights = signals.spectrum, 1 / scales.astype(float)

        edges = self._group_edges()
        self.counts, self.centres = (edges[1:] - edges[:-1]).astype(float), (edges[:-1] + edges[1:] - 1) / 2
        self.cross = cross_spectra(self._spectrum, edges)  # [G, S, S]
        self.cross *= self._weights[:, None] * self._weights

        self.shown_widths = shown = np.maximum(self.widths, LEAST_WIDTH)
        self.curves = 1 / (1 + ((self.centres - self.natural[:, None]) / shown[:, None]) ** 2)  # [M, G] peaks of one
        near = (self.curves >= np.minimum(_PEAK_SHARE, self.curves.max(1, keepdims=True))) * self.counts
        self._peak_weights = near / (near * self.curves).sum(1, keepdims=True)
        self.gaps = np.abs(self.natural[:, None] - self.natural) / (shown[:, None] + shown)  # [M, M] in summed widths
        self.separable = (self.shapes @ self.shapes.T) ** 2 < _SEPARABLE_MAC  # [M, M] by their shapes
        self.filters = self._spatial_filters()  # [M, S] each passes its own mode unchanged
        self.powers = self.power_along(self.filters)  # [M, G]
        self.heights = self._heights(self.powers)  # [M]
        self.leaks = (self.filters @ self.shapes.T) ** 2 * self.heights  # [M, M] each mode's peak in each signal
        self.drifts = (np.abs(self.mixed(self.filters, slice(3))) ** 2).mean(1) / 4  # [M] and that at zero frequency

    def mixed(self, directions: np.ndarray, bins: slice) -> np.ndarray:
        """[..., K] these bins of the mixes `directions` [..., S]."""
        return _mixed(directions * self._weights, self._spectrum[:, bins])

    def poles(self, index: int, joined: Sequence[int] = ()) -> list[Pole]:
        """Those of one mode's neighbours, nearest first. The `joined` are a part of it."""
        order = np.abs(np.log(self.natural / self.natural[index])).argsort().tolist()
        return [(self.natural.item(at), self.widths.item(at)) for at in order if at != index and at not in joined]

    def groups(self, low: float, high: float) -> slice:
        """Those whose centres lie between two bins."""
        return slice(self.centres.searchsorted(low), self.centres.searchsorted(high))

    def power_along(self, directions: np.ndarray) -> np.ndarray:
        """[K, G] the spectra of the mixes `directions` [K, S]."""
        products = (directions[:, :, None] * directions[:, None]).reshape(len(directions), -1)
        return np.maximum(products @ self.cross.reshape(len(self.cross), -1).T, 1e-30)

    def weighted_cross(self, weights: np.ndarray) -> np.ndarray:
        """[K, S, S] sums of the cross-spectra under `weights` [K, G]."""
        return (weights @ self.cross.reshape(len(self.cross), -1)).reshape(-1, *self.cross.shape[1:])

    def signal_to_noise_db(self) -> np.ndarray:
        """[M] each peak over its floor: the quietest stretch within 32 half-widths, on its louder side."""
        distance = (self.centres - self.natural[:, None]) / np.maximum(self.widths, 1.5)[:, None]
        stretch = np.searchsorted(_STRETCH_EDGES, distance)
        count, size = len(stretch), len(_STRETCH_EDGES) + 1
        cells = (stretch + size * np.arange(count)[:, None]).ravel()
        bins, sums = (
            np.bincount(cells, (part * self.counts).ravel(), count * size).reshape(count, size)[:, 1:-1]
            for part in (np.ones(stretch.shape), self.powers)
        )
        means = np.where(bins > 0, sums / np.maximum(bins, 1), np.inf)
        sides = np.array([means[:, :4].min(1), means[:, 5:].min(1)])
        floors = np.where(np.isfinite(sides), sides, self.powers.min(1)).max(0)
        return 10 * np.log10(self.heights / floors)

    def _heights(self, powers: np.ndarray) -> np.ndarray:
        """[M] the peak of each mode's resonance in its own row of `powers` [M, G]."""
        return (self._peak_weights * powers).sum(1)

    def _group_edges(self) -> np.ndarray:
        top = (self.length + 1) // 2
        # A group is at most half of a mode's half-width, or a quarter of its distance from the mode.
        # The poles are rounded, so that a slight change in them seldom moves an edge.
        natural, widths = self.natural.round(), 2 ** (np.round(4 * np.log2(self.widths + 1e-3)) / 4)
        probes = natural[:, None] + np.maximum(widths, 2)[:, None] * _PROBES
        probes = np.unique(np.clip(np.concatenate([probes.ravel(), 2 * (top / 2) ** _SHARES]), 2, top).round())
        size = np.maximum(np.abs(probes[:, None] - natural) / 4, widths / 2).min(1)
        density = 1 / np.maximum(np.minimum(size, probes / 8), 1)
        total = np.concatenate([[0], np.cumsum(np.diff(probes) * (density[1:] + density[:-1]) / 2)])
        return np.unique(np.interp(np.linspace(0, total[-1], int(total[-1]) + 2), total, probes).round()).astype(int)

    def _spatial_filters(self) -> np.ndarray:
        """The mixes of channels that leave least of everything else, weighted to where each mode is informative."""
        shapes, size = self.shapes, self.shapes.shape[1]
        ratio = self.centres / self.natural[:, None]
        distance = (self.centres - self.natural[:, None]) / self.shown_widths[:, None]
        within = (ratio > _FOCUS_RATIOS[0]) & (ratio < _FOCUS_RATIOS[1])
        focus = self.counts * within / np.sqrt(1 + (distance / _FOCUS_WIDTHS) ** 2) + 1e-9
        curves = self.curves * (2 * ratio**2 / (1 + ratio)) ** 2
        # Left to itself, a filter would use a close mode to cancel the load that the two share.
        nulled = _NULLING * self.separable / (1 + (self.gaps / _NULLING_GAP) ** 2)
        filters, nearby, loading = shapes, np.abs(np.log(ratio)) < _FLOOR_SPAN, np.eye(size) * (_LOADING / size)
        for _ in range(2):
            powers = self.power_along(filters)
            floor = np.where(nearby, powers, powers.max()).min(1, keepdims=True)
            covariances = self.weighted_cross(focus / (self._heights(powers)[:, None] * curves + floor))
            covariances += covariances.trace(0, 1, 2)[:, None, None] * loading
            left_over = 1 / (shapes[:, None] @ np.linalg.solve(covariances, shapes[..., None])).ravel()
            covariances += (left_over[:, None] * nulled)[:, None] * shapes.T @ shapes
            filters = np.linalg.solve(covariances, shapes[..., None])[..., 0]
            filters /= (filters * shapes).sum(1, keepdims=True)
        return filters


def _mixed(mixes: np.ndarray, spectrum: np.ndarray) -> np.ndarray:
    """Real mixes of a complex spectrum [S, K], at half the work of a complex product."""
    return (mixes.astype(np.float32) @ spectrum.view(np.float32)).view(np.complex64)


def _spanning_directions(spectrum: np.ndarray, scales: np.ndarray, shapes: np.ndarray) -> np.ndarray:
    """[K, S] orthonormal rows that span the shapes and the strongest of the rest."""
    strongest = leading_directions(spectrum.view(np.float32), 1 / scales, len(shapes) + _SPARE_DIRECTIONS)
    both = np.vstack([_SHAPES_FIRST * shapes, strongest * np.linspace(1, 0.5, len(strongest))[:, None]])
    return np.linalg.svd(both, full_matrices=False)[2][: len(strongest)]
