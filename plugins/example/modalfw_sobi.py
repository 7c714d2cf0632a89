"""Second-order blind identification: sources that stay uncorrelated at every lag. At most one mode a sensor."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np

from modalfw import Decomposition, Mode, Rejected, Setup, Signals, hookimpl, option

MODALFW_API = 1


@hookimpl
def modalfw_decomposers() -> dict[str, type]:
    return {"sobi": Sobi}


@dataclass(frozen=True)
class Options:
    lags: int = option(40, "Of the covariances that are diagonalised together.", above=0)


class Sobi:
    def __init__(self, setup: Setup) -> None:
        self.lags = setup.parse(Options).lags

    def decompose(self, signals: Signals) -> Decomposition:
        length = len(signals.values)
        white, sizes, axes = np.linalg.svd(signals.values.astype(float), full_matrices=False)
        white = white[:, sizes > 1e-4 * sizes[0]][:, :16]
        lagged = np.array([white[lag:].T @ white[:-lag] for lag in range(1, min(self.lags, length // 4) + 1)])
        rotation = joint_diagonaliser(lagged + lagged.transpose(0, 2, 1))
        shapes = rotation.T @ (sizes[:, None] * axes)[: len(rotation)]
        modes, rejected = [], []
        for source, shape in zip((white @ rotation).T, shapes, strict=True):
            pole, share = strongest_pole(source)
            frequency_hz, damping = abs(pole) * signals.fs / (2 * np.pi), -pole.real / abs(pole)
            if share > 0.5 and 0 < damping < 0.1:
                modes.append(Mode(frequency_hz, damping, shape))
            else:
                rejected.append(Rejected(frequency_hz, "this source is not one lightly damped resonance", damping))
        return Decomposition(tuple(modes), tuple(rejected))


def joint_diagonaliser(matrices: np.ndarray) -> np.ndarray:
    """The rotation that makes symmetric matrices [K,R,R] most nearly diagonal, by Jacobi sweeps."""
    rotation = np.eye(matrices.shape[1])
    for pair in map(list, 10 * [*combinations(range(len(rotation)), 2)]):
        block = matrices[:, pair][:, :, pair]
        spread, coupling = block[:, 0, 0] - block[:, 1, 1], 2 * block[:, 0, 1]
        angle = np.arctan2(2 * spread @ coupling, spread @ spread - coupling @ coupling) / 4
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        matrices[:, pair] = turn.T @ matrices[:, pair]
        matrices[:, :, pair] = matrices[:, :, pair] @ turn
        rotation[:, pair] = rotation[:, pair] @ turn
    return rotation


def strongest_pole(source: np.ndarray) -> tuple[complex, float]:
    """The pole, in radians a sample, of the spectrum's main peak, and the share of the power within 15 % of it."""
    power = np.abs(np.fft.rfft(source, 2 * len(source))) ** 2
    peak = 1 + np.convolve(power[1:], np.ones(16), "same").argmax()
    bell = power * (np.abs(np.arange(len(power)) / peak - 1) < 0.15)
    decay = np.fft.ifft(bell, 2 * len(source))[: len(source) // 2]
    decay = decay[: max(np.argmax(np.abs(decay) < 0.4 * abs(decay[0])), 4)]
    slopes = np.polyfit(np.arange(len(decay)), np.c_[np.log(np.abs(decay)), np.unwrap(np.angle(decay))], 1)[0]
    return complex(*slopes), bell.sum() / power.sum()
