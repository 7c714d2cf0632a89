"""From a pole of the transfer to a mode, with the chance that it is a true one."""

import numpy as np
from scipy import special

from modalfw import Mode
from modalfw.dsp import aligned, collinearity
from modalfw_plugins.estimators.likelihood.ground.uncertainty import Pole

_MOST_DAMPING = 0.2  # chosen: as without ground channels
_LEAST_CONFIDENCE, _SURE = 0.8, 0.9  # to be reported, and to be beyond doubt; chosen
# The log odds of a true mode. Tuned, by logistic regression on simulated towers and buildings.
_ODDS_AT_ONE, _PER_LOG_SHARPNESS, _PER_SCATTER, _PER_LOG_CLEARANCE = 1.5, 1.76, -2.8, -0.53
_MOST_CLEARANCE = 1e4  # chosen: few of the simulated poles stand higher
_VAGUE_DAMPING = 0.5  # standard deviation over value; chosen


def mode_of(pole: Pole, duration_s: float) -> Mode:
    natural, sharpness = abs(pole.value), pole.value.imag / pole.std
    scatter = 1 - collinearity(pole.shape)  # one pole that stands for two modes has a complex shape
    log_odds = _ODDS_AT_ONE + _PER_LOG_SHARPNESS * np.log(sharpness) + _PER_SCATTER * scatter
    # A pole that stands high and is still vague shares its peak with another.
    confidence = float(special.expit(log_odds + _PER_LOG_CLEARANCE * np.log(min(pole.clearance, _MOST_CLEARANCE))))
    doubts = {
        "it may be two close modes, or noise": confidence < _SURE,
        f"its damping is uncertain by {100 / sharpness:.0f} %": sharpness < 1 / _VAGUE_DAMPING,
    }
    shape = aligned(pole.shape)
    return Mode(
        frequency_hz=natural / duration_s,
        damping_ratio=pole.value.imag / natural,
        complex_shape=shape,
        frequency_std_hz=pole.std / duration_s,
        damping_std=pole.std / natural,
        sensor_shape_std=pole.shape_std * np.linalg.norm(shape) / np.linalg.norm(pole.shape),
        signal_to_noise_db=float(10 * np.log10(pole.clearance)),
        confidence=confidence,
        doubts=tuple(doubt for doubt, holds in doubts.items() if holds),
    )


def objection(pole: Pole, mode: Mode, top: float) -> str | None:
    """Why the pole is not reported. `top` is the bin of the Nyquist frequency."""
    if mode.damping_ratio > _MOST_DAMPING:
        return f"too broad for a mode ({100 * mode.damping_ratio:.0f} % damping)"
    if top - pole.value.real < 2 * pole.value.imag:
        return "too near the Nyquist frequency to tell from its mirror image"
    if (mode.confidence or 0) < _LEAST_CONFIDENCE:
        return "its answer to the ground motion is too weak to tell from noise or from its neighbours"
    return None
