"""What another decomposer makes of the same signals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modalfw.base.errors import PluginError
from modalfw.data.mode import Mode, mac
from modalfw.data.pairing import match_modes
from modalfw.data.signals import Signals
from modalfw.pipeline.engine import Engine
from modalfw.stages import Stabilisation

DECOMPOSER = "ssi"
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
    diagram: Stabilisation
    pairs: Sequence[Pair]


def second_opinion(signals: Signals, modes: Sequence[Mode]) -> SecondOpinion:
    """`modes` are on the channels of `signals`."""
    found = Engine(decomposer=DECOMPOSER, lazy=True).decompose(signals)
    if found.stabilisation is None:
        raise PluginError(f"The decomposer {DECOMPOSER!r} gives no stabilisation diagram.")
    others = found.modes
    reach = np.array([max(_LEAST_REACH, 2 * mode.damping_ratio) for mode in modes])
    partners = dict(match_modes(modes, others, tolerance=reach, least_mac=_LEAST_MAC))
    pairs = [Pair(None, None, other) for index, other in enumerate(others) if index not in partners.values()]
    for index, own in enumerate(modes):
        other = others[partners[index]] if index in partners else None
        pairs.append(Pair(index + 1, own, other, float(mac(own.sensor_shape, other.sensor_shape)) if other else None))
    return SecondOpinion(found.stabilisation, sorted(pairs, key=lambda pair: pair.frequency_hz))
