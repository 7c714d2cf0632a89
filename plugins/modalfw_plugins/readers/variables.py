"""Finding the record among the named arrays of a MAT or HDF5 file."""

import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from functools import cached_property
from typing import Any

import numpy as np

from modalfw import InputError
from modalfw.io import check_size
from modalfw.tables import Label, Wanted, Waveform, counts_on, listed, upright, waveform_arguments

_RATES: tuple[str, ...] = ("fs", "fshz", "samplerate", "samplingrate", "sampleratehz", "samplingratehz")
_RATES += ("samplingfrequency", "samplefrequency", "samplingfreq", "sfreq", "fsamp", "srate", "sr", "rate")
_STEPS = ("dt", "deltat", "timestep", "sampleinterval", "samplinginterval", "samplingperiod", "wfincrement")
_NAMES = ("channelnames", "channelname", "channels", "names", "labels", "columns", "block0items")
_UNITS = ("units", "unit", "unitstr", "unitstring")
_STARTS = ("starttime", "starttimestamp")
_FEWEST_SAMPLES = 8
_CHANNEL = re.compile(r"(?<![a-z])(ch|chan|channels?|sensors?)(?![a-z])", re.IGNORECASE)
_SEGMENTS, _COHERENT = 32, 0.4  # derived: over so many segments, chance gives a coherence of up to 0.25


@dataclass(frozen=True, eq=False)
class Variable:
    path: str  # with / between the groups or structs that hold it
    shape: tuple[int, ...]  # without axes of length 1
    load: Callable[[], np.ndarray]
    facts: Mapping[str, Any] = field(default_factory=dict)  # its attributes, and the small values beside and above it
    item: bool = False  # of a cell or struct array

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def group(self) -> str:
        return self.path.rpartition("/")[0]

    @property
    def label(self) -> Label:
        units = _texts(self.facts, _UNITS)
        own = Label.parse(self.name)
        shared = len(units) == 1 and (_UNITS[0] in self.facts.get("", ()) or not (own.quantity or own.is_time))
        return Label.parse(self.name, units[0]) if shared and own.name != "t" else own

    @cached_property
    def is_clock(self) -> bool:
        """A name such as `Time_chan_1` is not enough."""
        if len(self.shape) > 1 or not (self.label.is_time or self.name == "t"):
            return False
        check_size(self.shape[0])
        return len(self.label.words) == 1 or counts_on(self.load().ravel())


def own_facts(inherited: Mapping[str, Any], attributes: Mapping[str, Any]) -> dict[str, Any]:
    """A variable's facts. A unit of its own holds for it even if it is a time or a temperature."""
    return {**inherited, **attributes, "": _UNITS if _fact(attributes, _UNITS) is not None else ()}


def stated_rate(facts: Mapping[str, Any]) -> float | None:
    """From an entry such as `fs`, `SampleRate` or `dt`; the last in the mapping counts."""
    for key, value in reversed(list(facts.items())):
        key = re.sub("^time(?=sampl)", "", _key(key))
        if key in _RATES + _STEPS:
            try:
                (number,) = np.unique(np.asarray(value, float))
            except (TypeError, ValueError):
                continue
            if 0 < number < math.inf:
                return float(number if key in _RATES else f"{1 / number:.10g}")
    return None


def variable_arguments(variables: Sequence[Variable], wanted: Wanted, chosen: Any, suffix: str) -> dict[str, Any]:
    """The one matrix with the vectors that go with it, or else every vector. `chosen` names a variable or a group."""
    series = [one for one in variables if len(one.shape) in (1, 2) and max(one.shape) >= _FEWEST_SAMPLES]
    series = [one for one in series if len(one.shape) == 2 or _key(one.name) not in _RATES + _STEPS + _NAMES]
    if not series:
        raise InputError("It holds no vibration record: it has no vector or matrix of numbers.")
    signals = _signals(series, chosen, suffix, sure=wanted is not None)
    length = max(max(one.shape) for one in signals)
    groups = {one.group for one in signals}
    companions = [one for one in series if one not in signals and _accompanies(one, length, groups)]
    check_size(sum(math.prod(one.shape) for one in signals + companions))

    notes: list[str] = []
    if chosen is None and (unused := [one.path for one in series if one not in signals + companions]):
        notes.append(f"Read {listed([one.path for one in signals])}, and not {listed(unused)}.")
    repeated = len({one.name for one in signals}) < len(signals)
    waveforms = [waveform for one in signals for waveform in _waveforms(one, notes, by_path=repeated)]
    beside = [Waveform(one.label, one.load().ravel(), stated_rate(one.facts)) for one in companions]
    rates = {one.fs for one in waveforms}
    if len(rates) > 1 or (None not in rates and len({len(one.values) for one in waveforms}) > 1):
        arguments = waveform_arguments(waveforms + beside, wanted, warnings=notes)
    else:  # a table, so that a time vector shows gaps
        arguments = waveform_arguments([replace(one, fs=None) for one in waveforms + beside], wanted, warnings=notes)
        stated, timed = rates.pop(), arguments.get("fs")
        if stated and timed and not math.isclose(stated, timed, rel_tol=1e-3):
            conflict = f"It states a rate of {stated:g} Hz, but its time vector shows {timed:g} Hz"
            if not timed.inferred or timed.rows is not None:
                raise InputError(f"{conflict}.")
            arguments["warnings"].append(f"{conflict}; took the former.")
        arguments["fs"] = stated or timed
    starts = _texts(signals[0].facts, _STARTS)
    arguments["start_time"] = arguments.get("start_time") or (starts[0] if starts else None)
    for key, value in signals[0].facts.items():
        if Label(key).quantity == "temperature" and np.asarray(value).dtype.kind in "fiu":
            arguments.setdefault("temperature", value)
    return arguments


def _signals(series: list[Variable], chosen: Any, suffix: str, sure: bool) -> list[Variable]:
    if chosen is not None:
        patterns = [pattern.strip("/ ").replace(".", "/") for pattern in str(chosen).split(",")]
        names = {one: (one.path.replace(".", "/"), one.name) for one in series}
        found = [
            one
            for one in series
            if any(p in names[one] or any(fnmatchcase(n, p) for n in names[one]) for p in patterns)
        ]
        if not (inside := found or [one for one in series if one.path.startswith(f"{patterns[0]}/")]):
            raise InputError(f"It has no variable {chosen!r}, only {listed([one.path for one in series])}.")
        series, sure = inside, sure or (bool(found) and any(mark in str(chosen) for mark in ",*"))
    measured = [one for one in series if one.label.quantity not in ("temperature", "other") and not one.is_clock]
    measured = measured or series
    longest = max(max(one.shape) for one in measured)
    measured = [one for one in measured if max(one.shape) * 50 > longest]  # not a table of nodes or of gains
    matrices = [one for one in measured if len(one.shape) == 2]
    named = [one for one in matrices if one.label.quantity == "acceleration"]
    if not named:
        matrices = [one for one in matrices if max(one.shape) * 2 > longest]
    if len(named or matrices) > 1:
        raise InputError(
            f"It holds several matrices, {listed([one.path for one in named or matrices])}; "
            f"choose one with --option {suffix}.variable=NAME."
        )
    if named or matrices:
        return named or matrices
    vectors = [one for one in measured if len(one.shape) == 1]
    return vectors if sure else _simultaneous(vectors, {one.shape for one in series if one.is_clock}, suffix)


def _simultaneous(vectors: list[Variable], timed: set[tuple[int, ...]], suffix: str) -> list[Variable]:
    """The vectors that are channels of one recording. At one rate, those have one length."""
    if len({stated_rate(one.facts) for one in vectors}) == 1:
        fitting = [one for one in vectors if one.shape in timed]
        longest = max(one.shape[0] for one in vectors)
        alike = len({one.name for one in vectors}) < len(vectors) or any(one.item for one in vectors)
        # Spectra are half as long as their time histories.
        vectors = fitting or [one for one in vectors if alike or one.shape[0] > 0.6 * longest]
        if len({one.shape for one in vectors}) > 1 or (alike and not _are_channels(vectors)):
            raise InputError(
                f"It seems to hold several recordings, {listed([one.path for one in vectors])}; choose one with "
                f"--option {suffix}.variable=NAME, or the channels of one with a list or a pattern, such as 'ch*'."
            )
    return vectors


def _are_channels(vectors: list[Variable]) -> bool:
    """Items of a list, or vectors of one name, may as well be runs. Channels are called so, or move together."""
    if len(vectors) in (1, len(_texts(vectors[0].facts, _NAMES))) or all(_CHANNEL.search(one.path) for one in vectors):
        return True
    from scipy.signal import coherence

    check_size(sum(one.shape[0] for one in vectors))
    values = np.nan_to_num([one.load().ravel()[: 1 << 16] for one in vectors])
    with np.errstate(all="ignore"):
        _, shared = coherence(values[:1], values[1:], nperseg=max(2, values.shape[1] // _SEGMENTS))
    return bool(np.mean((shared > _COHERENT).any(1)) >= 0.5)


def _accompanies(variable: Variable, length: int, groups: set[str]) -> bool:
    near = any(f"{group}/".startswith(f"{variable.group}/".lstrip("/")) for group in groups)
    if variable.label.quantity == "temperature":
        return len(variable.shape) == 1 and (near or variable.shape[0] <= length)
    return near and variable.shape == (length,) and variable.is_clock


def _waveforms(variable: Variable, notes: list[str], by_path: bool) -> list[Waveform]:
    matrix, turned = upright(np.squeeze(variable.load()), repr(variable.path))
    notes += turned
    count, fs = matrix.shape[1], stated_rate(variable.facts)
    if count == 1:
        return [Waveform(replace(variable.label, name=variable.path) if by_path else variable.label, matrix[:, 0], fs)]
    names, units = (_texts(variable.facts, keys) for keys in (_NAMES, _UNITS))
    if names and len(names) != count:
        notes.append(f"Left out its {len(names)} channel names, since {variable.path!r} has {count} columns.")
    names = names if len(names) == count else [""] * count
    units = units if len(units) == count else [variable.label.unit] * count
    return [Waveform(Label.parse(*label), column, fs) for *label, column in zip(names, units, matrix.T, strict=True)]


def _key(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()


def _fact(facts: Mapping[str, Any], keys: Sequence[str]) -> Any:
    return next((value for key, value in reversed(list(facts.items())) if _key(key) in keys), None)


def _texts(facts: Mapping[str, Any], keys: Sequence[str]) -> list[str]:
    items = np.ravel(np.asarray(_fact(facts, keys), object)).tolist()
    texts = [item.decode(errors="replace") if isinstance(item, bytes) else item for item in items]
    return [text.strip() for text in texts] if all(isinstance(text, str) for text in texts) else []
