"""What the `ssi` plugin makes of the same signals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modalfw.data.mode import Mode, mac
from modalfw.data.signals import Signals
from modalfw.registry import blamed, installed_plugins
from modalfw.stages import Setup

_LEAST_REACH, _LEAST_MAC = 0.02, 0.5  # of the frequency, and of the shapes, for two modes to be one


@dataclass(frozen=True)
class Pair:
    """A reported mode and the same by SSI; either may be absent."""

    number: int | None
    own: Mode | None
    other: Mode | None
    mac: float | None = None

    @property
    def frequency_hz(self) -> float:
        return next(mode.frequency_hz for mode in (self.own, self.other) if mode)


@dataclass(frozen=True)
class SecondOpinion:
    order: np.ndarray  # [K] of each pole's model
    frequency_hz: np.ndarray  # [K]
    stable: np.ndarray  # [K]
    pairs: Sequence[Pair]


def second_opinion(signals: Signals, modes: Sequence[Mode]) -> SecondOpinion:
    """`modes` are on the channels of `signals`."""
    ssi = installed_plugins().create("decomposer", "ssi", Setup())
    with blamed("decomposer", "ssi"):
        order, frequency_hz, stable = ssi.stabilisation(signals)
        return SecondOpinion(order, frequency_hz, stable, _paired(modes, ssi.decompose(signals).modes))


def _paired(modes: Sequence[Mode], others: Sequence[Mode]) -> list[Pair]:
    """One to one, the most alike first."""
    alike = []
    for number, own in enumerate(modes, 1):
        for other in others:
            likeness = float(mac(own.sensor_shape, other.sensor_shape))
            apart = abs(other.frequency_hz / own.frequency_hz - 1) / max(_LEAST_REACH, 2 * own.damping_ratio)
            if apart < 1 and likeness > _LEAST_MAC:
                alike.append((apart + 1 - likeness, Pair(number, own, other, likeness)))
    pairs: list[Pair] = []
    for _, pair in sorted(alike, key=lambda item: item[0]):
        if not any(pair.own is made.own or pair.other is made.other for made in pairs):
            pairs.append(pair)
    used = {mode for pair in pairs for mode in (pair.own, pair.other)}
    pairs += [Pair(number, own, None) for number, own in enumerate(modes, 1) if own not in used]
    pairs += [Pair(None, None, other) for other in others if other not in used]
    return sorted(pairs, key=lambda pair: pair.frequency_hz)
