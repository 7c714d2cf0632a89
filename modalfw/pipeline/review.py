"""An engineer's last word: dropping a mode, and accepting a rejected candidate. The other modes stay as they are."""

import math
from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from numbers import Integral, Real
from typing import Any, TypeVar

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.mode import Mode, Rejected, mac
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.pipeline.engine import Engine
from modalfw.stages import Cleaned, Decomposition

_REACH = 0.01  # of a frequency, within which it names a mode or candidate
_CLEARLY_NEARER = 3.0
_STARTING_DAMPING = (1e-4, 0.02, 0.3)  # least, for a candidate without any, and most
_SAME_WIDTHS, _SAME_MACS = (0, 1, 2), (0.5, 0.9, 0.97)  # tuned, on a laboratory bridge's candidates and simulated modes
_LEAST_WIDTH = 1e-3  # chosen: of the frequency, since a record seldom resolves a narrower peak

Item = TypeVar("Item", Mode, Rejected)


def drop(result: Result, which: Mode | float, note: str = "") -> Result:
    mode = pick(which, droppable(result), "mode")
    if mode not in result.modes:
        raise InputError(f"The mode at {mode.frequency_hz:.5g} Hz has been dropped already.")
    candidate = replace(Rejected.of(mode, "dropped in review" + (f": {note}" if note else "")), mode=mode)
    return replace(
        result,
        modes=tuple(other for other in result.modes if other is not mode),
        rejected=tuple(sorted((*result.rejected, candidate), key=_frequency)),
        review=(*result.review, _choice("drop", mode, note)),
    )


def droppable(result: Result) -> list[Mode]:
    """What a frequency may name. Dropped modes count, so that naming one twice does not drop its neighbour."""
    return [*result.modes, *(one.mode for one in result.rejected if one.mode)]


def accept(
    result: Result,
    which: Rejected | float,
    note: str = "",
    record: Record | None = None,
    engine: Engine | None = None,
) -> Result:
    candidate = pick(which, result.rejected, "rejected candidate")
    warnings: tuple[str, ...] = ()
    if candidate.mode:
        mode = candidate.mode
    elif "setups" in result.extra:
        raise InputError(
            "A merged result has no one record; accept the candidate in its setups, and merge those again."
        )
    else:
        mode, warnings = _estimated(result, candidate, result.own_record(record), engine or engine_of(result))
    about = {"candidate_hz": candidate.frequency_hz, "reason": candidate.reason}
    # A dropped mode was told from the others once, unless one was accepted in its place.
    if same := _same_mode(mode, [other for other in result.modes if other.accepted or not candidate.mode]):
        warning = (
            f"The candidate at {candidate.frequency_hz:.5g} Hz is the mode at {same.frequency_hz:.5g} Hz over again, "
            "so no mode was added. To have it in that mode's place, drop the mode too."
        )
        choice = _choice("accept", same, note) | about | {"same_mode": True}
        return replace(result, warnings=(*result.warnings, warning), review=(*result.review, choice))
    return replace(
        result,
        modes=tuple(sorted((*result.modes, mode), key=_frequency)),
        rejected=tuple(other for other in result.rejected if other is not candidate),
        warnings=result.warnings + warnings,
        review=(*result.review, _choice("accept", mode, note) | about),
    )


def pick(which: Item | float, items: Sequence[Item], noun: str) -> Item:
    """The item itself, or the one that a frequency in Hz clearly names."""
    if isinstance(which, Mode | Rejected):
        for item in items:
            if item == which:
                return item
        raise InputError(f"The {noun} at {which.frequency_hz:.5g} Hz is not one of this result's.")
    if isinstance(which, Integral) or not isinstance(which, Real):  # 2 could as well mean the second
        raise InputError(f"Give the {noun} itself, or its frequency in Hz as a float; not {which!r}.")
    ranked = sorted(items, key=lambda item: abs(item.frequency_hz - which))[:2]
    distances = [abs(item.frequency_hz - which) for item in ranked] + [math.inf] * 2
    nearest = " and ".join(f"{item.frequency_hz:.7g}" for item in sorted(ranked, key=_frequency))
    if not distances[0] <= _REACH * which < math.inf:
        hint = f"the nearest {'are' if ranked[1:] else 'is'} at {nearest} Hz" if ranked else "the result has none"
        raise InputError(f"There is no {noun} at {which:g} Hz; {hint}.")
    if _CLEARLY_NEARER * distances[0] > distances[1] and ranked[0].frequency_hz != ranked[1].frequency_hz:
        raise InputError(f"{which:g} Hz could be either {noun}, at {nearest} Hz; give more digits.")
    return ranked[0]


def engine_of(result: Result, model: Any = None) -> Engine:
    """An engine with the plugins and options that produced the result. `model` is the folder that it used, if any."""
    settings, plugins = result.produced_by["settings"], result.produced_by["plugins"]
    if settings["model"] and model is None:
        raise InputError("This result was made with trained weights; give them with --model (engine= in Python).")
    names = {kind.replace("-", "_"): plugin["name"] for kind, plugin in plugins.items()}
    return Engine(**names, options=settings["options"], model=model, registry=result.registry)


def _estimated(result: Result, candidate: Rejected, record: Record, engine: Engine) -> tuple[Mode, tuple[str, ...]]:
    """Estimate the candidate among the modes, so that its neighbours are allowed for."""
    cleaned = engine.clean(record.replace(**vars(result.geometry)) if result.geometry else record)
    start = _starting_mode(candidate, cleaned)
    others = [Mode(mode.frequency_hz, mode.damping_ratio, mode.complex_shape[cleaned.kept]) for mode in result.modes]
    found = engine.estimate(cleaned.signals, Decomposition((*others, start)))

    def is_own(item: Mode | Rejected) -> bool:
        return min((start, *others), key=lambda mode: abs(mode.frequency_hz - item.frequency_hz)) is start

    # An estimator that builds its modes afresh loses the mark.
    own = [mode for mode in found.modes if mode.accepted] or list(filter(is_own, found.modes))
    warnings = []
    if not own:
        cause = next((one.reason for one in found.rejected if is_own(one)), "it is a steady tone")
        warnings.append(
            f"The accepted mode at {start.frequency_hz:.5g} Hz could not be estimated ({cause}), "
            "so it has the candidate's rough values and no intervals."
        )
    mode = replace(own[0] if own else start, accepted=True)
    completed = engine.complete(cleaned, (*others, mode))
    return next(mode for mode in completed if mode.accepted), tuple(warnings)


def _same_mode(new: Mode, modes: Sequence[Mode]) -> Mode | None:
    """The mode that `new` only repeats. The farther apart two peaks lie, the more alike their shapes must be.

    Their gap counts in widths: the sum of their damping ratios times their frequencies. Where the ranges of modes that
    vary meet, it is one width at most. One sensor shows no shape, so there a gap of up to one width decides.
    """

    def excess(mode: Mode) -> float:
        width_hz = sum(max(one.damping_ratio, _LEAST_WIDTH) * one.frequency_hz for one in (new, mode))
        ends = [one.variation.frequency_range_hz if one.variation else (one.frequency_hz,) * 2 for one in (new, mode)]
        between_hz = max(max(low for low, _ in ends) - min(high for _, high in ends), 0)
        widths = min(abs(new.frequency_hz - mode.frequency_hz) / width_hz, 1 + between_hz / width_hz)
        shared = np.isfinite(new.sensor_shape + mode.sensor_shape)
        if shared.sum() < 2:
            return 1 - widths
        likeness = float(mac(new.sensor_shape[shared], mode.sensor_shape[shared]))
        return likeness - float(np.interp(widths, _SAME_WIDTHS, _SAME_MACS, right=np.inf))

    nearest = max(modes, key=excess, default=None)
    return nearest if nearest and excess(nearest) >= 0 else None


def _starting_mode(candidate: Rejected, cleaned: Cleaned) -> Mode:
    least, usual, most = _STARTING_DAMPING
    damping = float(np.clip(candidate.damping_ratio or usual, least, most))
    signals = cleaned.signals
    if not 0 < candidate.frequency_hz <= signals.fs / 2:
        raise InputError(f"The candidate at {candidate.frequency_hz:.5g} Hz is outside what the record holds.")
    if candidate.complex_shape is not None:
        shape = candidate.complex_shape[cleaned.kept]
    else:  # the strongest direction in its half-power band
        centre = candidate.frequency_hz * signals.duration_s
        reach = max(damping * centre, 2.0)
        band = signals.spectrum[:, max(round(centre - reach), 0) : round(centre + reach) + 1].astype(complex)
        shape = np.linalg.eigh(band @ band.conj().T)[1][:, -1]
    return Mode(candidate.frequency_hz, damping, shape, accepted=True)


def _choice(action: str, mode: Mode, note: str) -> dict[str, Any]:
    time = datetime.now(UTC).isoformat(timespec="seconds")
    return {"action": action, "frequency_hz": float(mode.frequency_hz), "note": str(note), "time": time}


def _frequency(item: Mode | Rejected) -> float:
    return item.frequency_hz
