"""Which estimate each resonance gets: from the ground motion if that drives it, and from the output alone if not."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from modalfw import Decomposition, Mode, Rejected, Signals, mac, match_modes
from modalfw_plugins.estimators.likelihood.ground.judging import mode_of, objection
from modalfw_plugins.estimators.likelihood.ground.soil import soil_resonance
from modalfw_plugins.estimators.likelihood.ground.sweep import LOWEST_BIN, Transfer, sweep
from modalfw_plugins.estimators.likelihood.ground.transfer import energy

OutputOnly = Callable[[Signals, Decomposition], Decomposition]

SOIL = "the soil's own resonance, which is in the ground motion"
FOLLOWS_GROUND = "the ground motion and the fixed-base modes explain it"
UNUSED = (
    "The ground channels explain none of the structure's motion, so the modes are from its response alone. "
    "Check that they are the right channels, on the same clock, and not too many for so short a record."
)

_EXPLAINED = 0.5  # chosen: the share of a peak's power from which the ground is its main load
_REACH_WIDTHS, _LEAST_REACH = 2.0, 8  # around a peak, in half-widths and in bins; chosen
_LOADING = 0.01  # chosen: white noise assumed in a spatial filter, so that it cannot cancel its own mode
_BROADER = 2.0  # chosen: a ratio of damping that two estimates of one mode seldom exceed
_SAME_FREQUENCY, _SAME_SHAPE = 0.05, 0.7  # relative distance, and MAC; chosen


def estimate_with_ground(signals: Signals, decomposition: Decomposition, output_only: OutputOnly) -> Decomposition:
    """Fixed-base modes. `output_only` estimates those of the decomposer's modes that another load drives."""
    if signals.ground is None:
        return output_only(signals, decomposition)
    transfer, duration_s = sweep(signals, signals.ground), signals.duration_s
    driven = [mode_of(pole, duration_s) for pole in transfer.poles]
    reasons = [objection(*pair, len(signals.values) / 2) for pair in zip(transfer.poles, driven, strict=True)]
    starts = decomposition.modes
    twins = dict(match_modes(starts, driven, tolerance=_SAME_FREQUENCY, least_mac=_SAME_SHAPE))
    # A ground sensor that the structure shakes gives poles too, but far broader ones than the peaks in the response.
    sure = any(
        not (reasons[twin] or driven[twin].doubts) and driven[twin].damping_ratio < _BROADER * starts[own].damping_ratio
        for own, twin in twins.items()
    )
    if not sure and not transfer.follows_ground:
        alone = output_only(signals, decomposition)
        return replace(alone, warnings=(*alone.warnings, UNUSED))

    soil = soil_resonance(transfer.base)
    rejected = list(decomposition.rejected)
    others = []
    for index, start in enumerate(starts):
        twin = twins.get(index)
        explained = _explained_share(start, transfer, duration_s) > _EXPLAINED
        if twin is not None and (not reasons[twin] or (start.accepted and explained)):
            driven[twin], reasons[twin] = replace(driven[twin], accepted=start.accepted), None
        elif start.accepted or not explained or twin is not None:  # a vague twin still shows that it is the structure's
            others.append(start)
        else:
            on_soil = soil and soil.low < start.frequency_hz * duration_s < soil.high
            rejected.append(Rejected.of(start, SOIL if on_soil else FOLLOWS_GROUND))
    if soil and all(one.reason != SOIL for one in rejected):
        rejected.append(Rejected(soil.centre / duration_s, SOIL))

    modes = [mode for mode, reason in zip(driven, reasons, strict=True) if not reason]
    found = replace(decomposition, modes=(), rejected=())
    if others:  # among all of the decomposer's modes, so that neighbours are allowed for
        found = output_only(signals, replace(found, modes=starts))
    kept = []
    for mode in found.modes:
        if _start_of(mode, starts) not in others:
            continue
        if not mode.accepted and (same := next((other for other in modes if _are_one(mode, other)), None)):
            rejected.append(Rejected.of(mode, f"the same resonance as the mode at {same.frequency_hz:.4g} Hz"))
        else:
            kept.append(mode)
    rejected += [one for one in found.rejected if any(one.frequency_hz == start.frequency_hz for start in others)]
    rejected += [
        Rejected.of(mode, reason)
        for mode, reason in zip(driven, reasons, strict=True)
        if reason and not any(_are_one(mode, other) for other in kept)
    ]
    modes = sorted(modes + kept, key=lambda mode: mode.frequency_hz)
    return replace(found, modes=tuple(modes), rejected=tuple(rejected))


def _explained_share(mode: Mode, transfer: Transfer, duration_s: float) -> float:
    """Of the power around a peak, through the mix of channels that best isolates its shape."""
    centre = mode.frequency_hz * duration_s
    reach = max(_REACH_WIDTHS * mode.damping_ratio * centre, _LEAST_REACH)
    near = slice(max(int(centre - reach), LOWEST_BIN), int(centre + reach) + 1)
    outputs = transfer.outputs[near].astype(complex)
    if not len(outputs):
        return 0.0
    covariance = (outputs.conj().T @ outputs).real
    covariance += (_LOADING * covariance.diagonal().mean() + 1e-100) * np.eye(len(covariance))
    mix = np.linalg.solve(covariance, mode.sensor_shape)
    return float(1 - energy(transfer.unexplained[near] @ mix).sum() / (energy(outputs @ mix).sum() + 1e-100))


def _start_of(mode: Mode, starts: tuple[Mode, ...]) -> Mode:
    """The start that an output-only estimate came from."""
    distances = np.abs(np.array([start.frequency_hz for start in starts]) / mode.frequency_hz - 1) / _SAME_FREQUENCY
    likeness = mac(np.array([start.sensor_shape for start in starts]), mode.sensor_shape)
    return starts[(distances - likeness + [start.accepted != mode.accepted for start in starts]).argmin()]


def _are_one(first: Mode, second: Mode) -> bool:
    reach = first.damping_ratio * first.frequency_hz + second.damping_ratio * second.frequency_hz
    near = abs(first.frequency_hz - second.frequency_hz) < reach
    return near and bool(mac(first.sensor_shape, second.sensor_shape) > _SAME_SHAPE)
