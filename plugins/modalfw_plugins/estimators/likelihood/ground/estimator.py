"""Which estimate each resonance gets: from the ground motion if that drives it, and from the output alone if not."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
from scipy import fft

from modalfw import Decomposition, Mode, Rejected, Signals, match_modes
from modalfw.dsp import energy
from modalfw_plugins.estimators.likelihood.ground.judging import modes_of, objection
from modalfw_plugins.estimators.likelihood.ground.soil import soil_resonance
from modalfw_plugins.estimators.likelihood.ground.sweep import LOWEST_BIN, Transfer, sweep
from modalfw_plugins.estimators.likelihood.judging import same_mode

OutputOnly = Callable[[Signals, Decomposition, Sequence[Mode]], Decomposition]

SOIL = "the soil's own resonance, which is in the ground motion"
FOLLOWS_GROUND = "the ground motion and the fixed-base modes explain it"
UNUSED = (
    "The ground channels explain none of the structure's motion, or only repeat it, so the modes are from its response "
    "alone. Check that they are on the supports, on the same clock, and not too many for so short a record."
)

_EXPLAINED = 0.5  # chosen: the share of a peak's power from which the ground is its main load
_REACH_WIDTHS, _LEAST_REACH = 2.0, 8  # around a peak, in half-widths and in bins; chosen
_LOADING = 0.01  # chosen: white noise assumed in a spatial filter, so that it cannot cancel its own mode
_APART = 1.25  # chosen: a ratio of frequencies that is no longer one peak of the soil
_FLANK = 6  # chosen: half-widths, against whose outer half a peak is measured
_SAME_FREQUENCY, _SAME_SHAPE = 0.05, 0.7  # relative distance, and MAC; chosen


def estimate_with_ground(
    signals: Signals, ground: np.ndarray, decomposition: Decomposition, output_only: OutputOnly
) -> Decomposition:
    """Fixed-base modes. `output_only` estimates those of the decomposer's modes that another load drives."""
    starts, duration_s = decomposition.modes, signals.duration_s
    if _rings_with(starts, signals, ground):
        return _unused(output_only(signals, decomposition, ()))
    transfer = sweep(signals, ground)
    driven = modes_of(transfer.poles, duration_s)
    reasons = [objection(*pair, len(signals.values) / 2) for pair in zip(transfer.poles, driven, strict=True)]
    twins = dict(match_modes(starts, driven, tolerance=_SAME_FREQUENCY, least_mac=_SAME_SHAPE))
    if not transfer.follows_ground and all(reasons[twin] or driven[twin].doubts for twin in twins.values()):
        return _unused(output_only(signals, decomposition, ()))

    soil = soil_resonance(transfer.base)
    rejected = list(decomposition.rejected)
    others = []
    for index, start in enumerate(starts):
        twin = twins.get(index)
        sound = twin is not None and not reasons[twin]
        explained = sound or _explained_share(start, transfer, duration_s) > _EXPLAINED
        if twin is not None and (sound or (start.accepted and explained)):
            driven[twin], reasons[twin] = replace(driven[twin], accepted=start.accepted), None
        elif start.accepted or not explained or twin is not None:  # a vague twin still shows that it is the structure's
            others.append(start)
        else:
            on_soil = soil and soil.low < start.frequency_hz * duration_s < soil.high
            rejected.append(Rejected.of(start, SOIL if on_soil else FOLLOWS_GROUND))
    if soil and all(one.reason != SOIL for one in rejected):
        rejected.append(Rejected(soil.centre / duration_s, SOIL))

    modes = [mode for mode, reason in zip(driven, reasons, strict=True) if not reason]
    neighbours = [start for start in starts if start not in others]
    found = output_only(signals, replace(decomposition, modes=tuple(others), rejected=()), neighbours)
    kept = []
    for mode in found.modes:
        if not mode.accepted and (
            same := next((other for other in modes if same_mode(mode, other, _SAME_SHAPE)), None)
        ):
            rejected.append(Rejected.of(mode, f"the same resonance as the mode at {same.frequency_hz:.4g} Hz"))
        else:
            kept.append(mode)
    rejected += found.rejected
    rejected += [
        Rejected.of(mode, reason)
        for mode, reason in zip(driven, reasons, strict=True)
        if reason and not any(same_mode(mode, other, _SAME_SHAPE) for other in kept)
    ]
    modes = sorted(modes + kept, key=lambda mode: mode.frequency_hz)
    return replace(found, modes=tuple(modes), rejected=tuple(rejected))


def _unused(alone: Decomposition) -> Decomposition:
    return replace(alone, warnings=(*alone.warnings, UNUSED))


def _rings_with(modes: Sequence[Mode], signals: Signals, ground: np.ndarray) -> bool:
    """Whether a ground channel has most of the response's peaks, and so is on the structure. Soil has just one."""
    base, shared, last_hz = energy(fft.rfft(ground.T)), [], 0.0
    for mode in sorted(modes, key=lambda mode: mode.frequency_hz):
        centre = mode.frequency_hz * signals.duration_s
        reach = max(mode.damping_ratio * centre, 1.5)
        near = slice(max(int(centre - _FLANK * reach), 0), int(centre + _FLANK * reach) + 1)
        powers = np.vstack([energy(mode.sensor_shape @ signals.spectrum[:, near]), base[:, near]]) + 1e-30
        away = np.abs(np.arange(powers.shape[1]) + near.start - centre) / reach
        if (away < 1).any() and (away > _FLANK / 2).any() and mode.frequency_hz > _APART * last_hz:
            last_hz = mode.frequency_hz
            own, *others = np.log(powers[:, away < 1].mean(1) / powers[:, away > _FLANK / 2].mean(1))
            shared.append(np.greater(others, max(own / 2, 1)))
    return bool(np.max(np.sum(shared, 0)) > max(len(shared) / 2, 1))


def _explained_share(mode: Mode, transfer: Transfer, duration_s: float) -> float:
    """Of the power around a peak, through the mix of channels that best isolates its shape."""
    centre = mode.frequency_hz * duration_s
    reach = max(_REACH_WIDTHS * mode.damping_ratio * centre, _LEAST_REACH)
    near = slice(max(int(centre - reach), LOWEST_BIN), int(centre + reach) + 1)
    outputs = transfer.outputs[:, near].T
    if not len(outputs):
        return 0.0
    covariance = (outputs.conj().T @ outputs).real
    covariance += (_LOADING * covariance.diagonal().mean() + 1e-100) * np.eye(len(covariance))
    mix = np.linalg.solve(covariance, mode.sensor_shape)
    return float(1 - energy(mix @ transfer.unexplained[:, near]).sum() / (energy(outputs @ mix).sum() + 1e-100))
