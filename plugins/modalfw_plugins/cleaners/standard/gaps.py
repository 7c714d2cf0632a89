"""Filling absent samples with a draw from their distribution given all other samples, in all channels.

The record is taken as a vector autoregression of order p, fitted by least squares:

    sum over k = 0..p of A_k x[t - k] = e[t],    e white, and of unit variance in each direction

The unknown samples u enter the residuals linearly, e = D u + e0. So they are Gaussian, with the banded precision
Q = D'D and the mean -Q^-1 D'e0. That mean is the interpolator of Janssen, Veldhuis and Vries (IEEE Trans. ASSP 34,
1986), here for several channels. A draw is used in its place, since the mean holds less power than the lost samples
did. Where few stretches are whole, fitting and drawing alternate (stochastic EM).

A straight line will not do: repeated at even intervals, it gives each mode images.
"""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy import linalg

from modalfw import InputError
from modalfw.dsp import remove_trend, runs
from modalfw_plugins.cleaners.length import OUTSIDE_GAPS, require_length
from modalfw_plugins.cleaners.standard.channels import Channel
from modalfw_plugins.cleaners.standard.stretches import covered, lengths

_LEAST_ORDER = 16  # tuned
_MOST_VALUES = 384  # chosen: order times channels, a bound on the work
_GROUP = 8  # chosen: channels that are modelled together
_ROWS_A_VALUE = 40  # chosen: rows of the fit for each coefficient of a channel
_FEWEST_ROWS_A_VALUE = 4  # chosen
_ROUNDS, _ROUNDS_IF_WHOLE = 8, 3  # tuned: of fitting and drawing; the second if whole stretches are enough to fit
_LOUDNESS_ROWS = 8  # chosen: residuals on each side of a gap that tell how loud its draw is
_LOUDER_SIDE = 2.0  # chosen: the most that they count over those of the quieter side, as after a blow
_REACH = 256  # chosen: samples drawn at each end of a long gap; its middle stays level
_FEW_GAPS = 32  # tuned: more would cut the lower octaves into pieces too short to show a mode
_MOST_LOST = 0.75  # tuned: share of the samples, outside long gaps; with more, the fit loses modes
_HEADROOM = 1.5  # chosen: a draw in a gap over the largest sample, lest a poor model feed on its own draws
_NOISE = 1e-10  # chosen: white noise added to the fit, as a share of the power, so that computed signals have a model
_CHUNK = 1 << 20  # chosen: values held at a time


def fill_gaps(rows: np.ndarray, channels: list[Channel], fs: float) -> np.ndarray:
    """Draw the unknown samples of `rows` [S, T], which hold a first guess.

    Returns [T], True where the result must not count as measured: in a long gap of all channels, which nothing ties
    to the true motion, and where a channel stays level.
    """
    length = rows.shape[1]
    missing = np.zeros(length, bool)
    if all(channel.is_whole for channel in channels):
        return missing
    rng = np.random.default_rng(0)
    for group in np.array_split(np.arange(len(rows)), -(-len(rows) // _GROUP)):
        own = [channels[index] for index in group]
        if all(channel.is_whole for channel in own):
            continue
        unknown = np.column_stack([covered(channel.unknown, length) for channel in own])
        level = np.column_stack([covered(_undrawn(channel.unknown, length), length) for channel in own])
        clipped = np.column_stack([covered(channel.clipped, length) for channel in own])
        gaps = runs(np.all(unknown, axis=1))
        usual = np.sort(lengths(gaps))[-_FEW_GAPS] if len(gaps) >= _FEW_GAPS else 0
        order = max(_LEAST_ORDER, 2 * usual)
        missing |= level.any(1) | covered(gaps[lengths(gaps) > min(order, 2 * _REACH)], length)
        require_length(length - np.count_nonzero(missing), fs, OUTSIDE_GAPS)
        if (lost := unknown[~missing].mean()) > _MOST_LOST:
            raise InputError(
                f"{lost:.0%} of the samples are missing or clipped; at most {_MOST_LOST:.0%} can be filled in."
            )
        order = min(order, _MOST_VALUES // len(group), length // (2 * _FEWEST_ROWS_A_VALUE * len(group)))
        rows[group] = _filled(rows[group].T, unknown, level, clipped, order, rng).T
    return missing


def _undrawn(gaps: np.ndarray, length: int) -> np.ndarray:
    """The middles of long gaps; and a gap at the record's edge, where nothing ties down a model that grows."""
    at_edge = ((gaps[:, 0] == 0) | (gaps[:, 1] == length)) & (lengths(gaps) > _LEAST_ORDER)
    parts = np.where(at_edge[:, None], gaps, gaps + np.array([_REACH, -_REACH]))
    return parts[lengths(parts) > 0]


def _filled(
    guess: np.ndarray, unknown: np.ndarray, level: np.ndarray, clipped: np.ndarray, order: int, rng: np.random.Generator
) -> np.ndarray:
    """All arrays are [T, S]. A `level` sample keeps its guess, and a `clipped` one is at least as large as that."""
    values = np.array(guess, float, order="C")
    length, count = values.shape
    limits, bounds = values[clipped], _HEADROOM * np.abs(values).max(0)
    starts = _clear_windows(np.any(unknown, axis=1), order)
    size = count * (order + 1)
    enough = len(starts) >= max(_FEWEST_ROWS_A_VALUE * size, length / 10)
    if not enough:
        starts = _clear_windows(np.all(level, axis=1), order)
    times, channels = np.nonzero(unknown & ~level)
    if not len(times):
        return values
    windows = sliding_window_view(values.ravel(), size)[::count]  # row t holds the samples t to t + p
    wanted = max(_ROWS_A_VALUE * size, min(len(times), 8 * _ROWS_A_VALUE * size))
    fitted = starts if len(starts) <= wanted else np.sort(rng.choice(starts, wanted, replace=False))
    step = _CHUNK // size
    for _ in range(_ROUNDS_IF_WHOLE if enough else _ROUNDS):
        columns = values.T.copy()
        for column in columns:  # the gaps had put an error into the first trend
            remove_trend(column)
        limits += columns.T[clipped] - values[clipped]
        values[:] = columns.T
        model = _whitening_filter(windows, fitted, count)
        loudness = _loudness(windows, model, starts, times)
        for first in range(0, len(times), step):
            part = slice(first, first + step + step // 4)  # the overlap is drawn again, with more known beyond it
            noise = loudness[part] * rng.standard_normal(len(times[part]))
            values[times[part], channels[part]] += _change(windows, model, times[part], channels[part], noise)
        beyond = np.where((values[clipped] - limits) * limits > 0, values[clipped], limits)
        np.clip(values, -bounds, bounds, out=values)
        values[clipped] = beyond
    return values


def _clear_windows(blocked: np.ndarray, order: int) -> np.ndarray:
    """The times t at which none of the samples t to t + `order` is blocked."""
    total = np.concatenate([[0], np.cumsum(blocked)])
    return np.flatnonzero(total[order + 1 :] == total[: -order - 1])


def _whitening_filter(windows: np.ndarray, starts: np.ndarray, count: int) -> np.ndarray:
    """[S, (p + 1) S] the matrices A_p to A_0 side by side, from the Cholesky factor of the windows' covariance."""
    size = windows.shape[1]
    covariance = np.zeros((size, size))
    for part in np.array_split(starts, 1 + len(starts) * size // _CHUNK):
        rows = windows[part]
        covariance += rows.T @ rows / len(starts)
    covariance += _NOISE * max(covariance.diagonal().mean(), _NOISE) * np.eye(size)
    return linalg.solve_triangular(linalg.cholesky(covariance), np.eye(size)[:, -count:]).T


def _loudness(windows: np.ndarray, model: np.ndarray, starts: np.ndarray, times: np.ndarray) -> np.ndarray:
    """The residuals' size near each of `times`, since a load may come and go."""
    order = windows.shape[1] // len(model) - 1
    knots = np.unique(times // order) * order
    sides = np.outer([-1, 1], np.linspace(1, 2 * order, _LOUDNESS_ROWS).astype(int))
    nearest = np.searchsorted(starts, knots)[:, None, None] + sides
    rows, back = np.unique(starts.take(nearest, mode="clip"), return_inverse=True)
    energy = np.mean(_residuals(windows, model, rows) ** 2, axis=1)[back].reshape(nearest.shape).mean(2)
    return np.interp(times, knots, np.sqrt(np.minimum(energy.mean(1), _LOUDER_SIDE * energy.min(1)))) * (times >= order)


def _residuals(windows: np.ndarray, model: np.ndarray, starts: np.ndarray) -> np.ndarray:
    parts = np.array_split(starts, 1 + len(starts) * windows.shape[1] // _CHUNK)
    return np.concatenate([windows[part] @ model.T for part in parts])


def _change(
    windows: np.ndarray, model: np.ndarray, times: np.ndarray, channels: np.ndarray, noise: np.ndarray
) -> np.ndarray:
    """What takes the unknown samples, in rising time, to their mean plus U^-1 `noise`, where Q = U'U."""
    count = len(model)
    taps = model.reshape(count, -1, count)  # [residual, place in the window, channel]
    span = taps.shape[1]

    starts = times[:, None] - np.arange(span)  # of the windows that hold each unknown
    inside = (starts >= 0) & (starts < len(windows))
    used = np.unique(np.unique(times)[:, None] - np.arange(span)).clip(0, len(windows) - 1)
    residuals = _residuals(windows, model, used)
    rows = np.searchsorted(used, starts).clip(max=len(used) - 1)
    gradient = np.einsum("nkr,nk,rkn->n", residuals[rows], inside, taps[:, :, channels])

    # Sums over a window's first k places of the products of taps `lag` apart. Near the record's ends, some drop out.
    sums = np.zeros((span + 1, span + 1, count, count))  # [lag, k, channel, later channel]
    for lag in range(span):
        sums[lag, 1 : span - lag + 1] = np.einsum("rka,rkb->kab", taps[:, : span - lag], taps[:, lag:])
    sums = sums.cumsum(1)
    first, stop = np.maximum(times - len(windows) + 1, 0), np.minimum(times + 1, span)
    width = int((np.searchsorted(times, times + span) - np.arange(len(times))).max())
    banded = np.zeros((width, len(times)))
    for offset, diagonal in enumerate(banded[::-1]):
        own = slice(len(times) - offset)
        lags, pair = np.minimum(times[offset:] - times[own], span), (channels[own], channels[offset:])
        diagonal[offset:] = sums[lags, stop[own], *pair] - sums[lags, first[own], *pair]
    # Nothing predicts the record's first samples, so they are held loosely to their guess.
    banded[-1] += _NOISE / 100 * banded[-1].max() + (times < span) / max((windows[0] ** 2).max(), 1)

    factor = linalg.cholesky_banded(banded, check_finite=False)
    spread, _ = linalg.lapack.dtbtrs(factor, noise)
    return spread - linalg.cho_solve_banded((factor, False), gradient, check_finite=False)
