"""From a pole of the transfer to a mode, with the chance that it is a true one."""

import numpy as np
from scipy import special

from modalfw import Mode
from modalfw.dsp import aligned, collinearity
from modalfw_plugins.estimators.likelihood.ground.uncertainty import Pole
from modalfw_plugins.estimators.likelihood.judging import NEAR_NYQUIST, too_broad

_LEAST_CONFIDENCE, _BEYOND_DOUBT = 0.8, 0.9  # to be reported, and to be beyond doubt; chosen
# The log odds of a true mode. Tuned, by logistic regression on simulated towers and buildings.
_ODDS_AT_ONE, _PER_LOG_SHARPNESS, _PER_SCATTER, _PER_LOG_CLEARANCE = 1.5, 1.76, -2.8, -0.53
_MOST_CLEARANCE = 1e4  # chosen: few of the simulated poles stand higher
_VAGUE_DAMPING = 0.5  # standard deviation over value; chosen


def modes_of(poles: list[Pole], duration_s: float) -> list[Mode]:
    if not poles:
        return []
    measured = np.array([pole.shape for pole in poles])
    shapes, scatters = aligned(measured), 1 - collinearity(measured)  # a pole that stands for two modes is complex
    scales = np.linalg.norm(shapes, axis=1) / np.linalg.norm(measured, axis=1)
    return [_mode(*parts, duration_s) for parts in zip(poles, shapes, scales.tolist(), scatters.tolist(), strict=True)]


def _mode(pole: Pole, shape: np.ndarray, scale: float, scatter: float, duration_s: float) -> Mode:
    natural, sharpness = abs(pole.value), pole.value.imag / pole.std
    log_odds = _ODDS_AT_ONE + _PER_LOG_SHARPNESS * np.log(sharpness) + _PER_SCATTER * scatter
    # A pole that stands high and is still vague shares its peak with another.
    confidence = float(special.expit(log_odds + _PER_LOG_CLEARANCE * np.log(min(pole.clearance, _MOST_CLEARANCE))))
    doubts = {
        "it may be two close modes, or noise": confidence < _BEYOND_DOUBT,
        f"its damping is uncertain by {100 / sharpness:.0f} %": sharpness < 1 / _VAGUE_DAMPING,
    }
    return Mode(
        frequency_hz=natural / duration_s,
        damping_ratio=pole.value.imag / natural,
        complex_shape=shape,
        frequency_std_hz=pole.std / duration_s,
        damping_std=pole.std / natural,
        sensor_shape_std=pole.shape_std * scale,
        signal_to_noise_db=float(10 * np.log10(pole.clearance)),
        confidence=confidence,
        doubts=tuple(doubt for doubt, holds in doubts.items() if holds),
    )


def objection(pole: Pole, mode: Mode, top: float) -> str | None:
    """Why the pole is not reported. `top` is the bin of the Nyquist frequency."""
    if reason := too_broad(mode.damping_ratio):
        return reason
    if top - pole.value.real < 2 * pole.value.imag:
        return NEAR_NYQUIST
    if (mode.confidence or 0) < _LEAST_CONFIDENCE:
        return "its answer to the ground motion is too weak to tell from noise or from its neighbours"
    return None
