"""Which estimate each resonance gets: from the ground motion if that drives it, and from the output alone if not."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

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
    "The ground channels explain none of the structure's motion, so the modes are from its response alone. "
    "Check that they are the right channels, on the same clock, and not too many for so short a record."
)

_EXPLAINED = 0.5  # chosen: the share of a peak's power from which the ground is its main load
_REACH_WIDTHS, _LEAST_REACH = 2.0, 8  # around a peak, in half-widths and in bins; chosen
_LOADING = 0.01  # chosen: white noise assumed in a spatial filter, so that it cannot cancel its own mode
_BROADER = 2.0  # chosen: a ratio of damping that two estimates of one mode seldom exceed
_SAME_FREQUENCY, _SAME_SHAPE = 0.05, 0.7  # relative distance, and MAC; chosen


def estimate_with_ground(
    signals: Signals, ground: np.ndarray, decomposition: Decomposition, output_only: OutputOnly
) -> Decomposition:
    """Fixed-base modes. `output_only` estimates those of the decomposer's modes that another load drives."""
    transfer, duration_s = sweep(signals, ground), signals.duration_s
    driven = modes_of(transfer.poles, duration_s)
    reasons = [objection(*pair, len(signals.values) / 2) for pair in zip(transfer.poles, driven, strict=True)]
    starts = decomposition.modes
    twins = dict(match_modes(starts, driven, tolerance=_SAME_FREQUENCY, least_mac=_SAME_SHAPE))
    # A ground sensor that the structure shakes gives poles too, but far broader ones than the peaks in the response.
    sure = any(
        not (reasons[twin] or driven[twin].doubts) and driven[twin].damping_ratio < _BROADER * starts[own].damping_ratio
        for own, twin in twins.items()
    )
    if not sure and not transfer.follows_ground:
        alone = output_only(signals, decomposition, ())
        return replace(alone, warnings=(*alone.warnings, UNUSED))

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
