"""What another decomposer makes of the same signals."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from modalfw.base.errors import PluginError
from modalfw.data.mode import Mode, mac
from modalfw.data.pairing import match_modes
from modalfw.data.signals import Signals
from modalfw.pipeline.engine import Engine
from modalfw.stages import Decomposition, Stabilisation

DECOMPOSER = "ssi"
# All chosen.
_LEAST_REACH, _LEAST_MAC = 0.02, 0.5  # of the frequency, and of the shapes, for two modes to be one
_COLUMN_REACH = 0.01  # of the frequency, at least: the diagram's own limit for a stable pole


@dataclass(frozen=True)
class Pair:
    """A reported mode and the same by SSI; either may be absent."""

    number: int | None
    own: Mode | None
    other: Mode | None
    mac: float | None = None
    remark: str = ""  # what the diagram shows where SSI has no mode to match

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
    return SecondOpinion(found.stabilisation, paired(modes, found))


def paired(modes: Sequence[Mode], found: Decomposition) -> list[Pair]:
    others = found.modes
    reach = np.array([max(_LEAST_REACH, 2 * mode.damping_ratio) for mode in modes])
    partners = dict(match_modes(modes, others, tolerance=reach, least_mac=_LEAST_MAC))
    pairs = [Pair(None, None, other) for index, other in enumerate(others) if index not in partners.values()]
    for index, own in enumerate(modes):
        if index in partners:
            other = others[partners[index]]
            pairs.append(Pair(index + 1, own, other, float(mac(own.sensor_shape, other.sensor_shape))))
        else:
            pairs.append(Pair(index + 1, own, None, remark=_remark(own, found, partners)))
    return sorted(pairs, key=lambda pair: pair.frequency_hz)


def _remark(own: Mode, found: Decomposition, partners: dict[int, int]) -> str:
    """SSI's own checks drop many a column of stable poles, so its list of modes is not all that it saw."""
    diagram, reach_hz = found.stabilisation, max(_COLUMN_REACH, own.damping_ratio) * own.frequency_hz
    assert diagram is not None
    column = diagram.stable & (np.abs(diagram.frequency_hz - own.frequency_hz) <= reach_hz)
    if not column.any():
        return "No stable pole."
    at_hz, orders = np.median(diagram.frequency_hz[column]), len(set(diagram.order[column].tolist()))
    seen = f"Stable at {at_hz:#.4g} Hz in {orders} model order{'s' * (orders > 1)}"
    numbers = {other: index + 1 for index, other in partners.items()}
    verdicts = [(one.frequency_hz, f"; SSI sets it aside: {one.reason}") for one in found.rejected]
    for index, other in enumerate(found.modes):
        shape = f"another shape (MAC {mac(own.sensor_shape, other.sensor_shape):.2f})"
        told = f"; SSI takes that for mode {numbers[index]}" if index in numbers else f", with {shape}"
        verdicts.append((other.frequency_hz, told))
    gap_hz, verdict = min(((abs(hz - at_hz), verdict) for hz, verdict in verdicts), default=(np.inf, ""))
    return f"{seen}{verdict if gap_hz <= reach_hz else ''}."
