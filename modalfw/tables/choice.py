"""Which columns become channels: those that the user picks, or else those that may hold vibration."""

import re
from collections.abc import Iterable, Sequence
from functools import lru_cache
from numbers import Integral
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.units import in_celsius, quantity_of
from modalfw.tables.labels import Label, loosely

Wanted = Sequence[str | int] | None
_LISTED = 12
_KINDS = {"temperature": "a temperature", "magnitude": "the magnitude of three others"}
_PROBES, _STRETCHES = 2000, 20
_MAGNITUDE_PROBES, _MAGNITUDE_ERROR = 256, 0.03  # chosen: rows, and the misfit over the spread that rounding may leave
_NONE = np.zeros(0, int)


def wanted_channels(channels: Any) -> Wanted:
    """What the user gave, as a list."""
    if channels is None:
        return None
    items = list(channels) if isinstance(channels, Iterable) and not isinstance(channels, str) else [channels]
    if not items or not all(isinstance(item, str | Integral) and not isinstance(item, bool) for item in items):
        raise InputError(f"The channels to pick must be names or positions, not {channels!r}.")
    return [item if isinstance(item, str) else int(item) for item in items]


def picked(wanted: Sequence[str | int], names: Sequence[str], usual: Sequence[int] | None = None) -> list[int]:
    """Positions in `names`. Numbers and patterns go by the `usual` channels; a name also reaches the others."""
    usual = usual or range(len(names))
    positions = [position for item in wanted for position in _matches(item, names, usual)]
    return list(dict.fromkeys(positions))


def _matches(item: str | int, names: Sequence[str], usual: Sequence[int]) -> list[int]:
    if isinstance(item, int):
        if 0 <= item < len(usual):
            return [usual[item]]
        raise InputError(f"There is no channel at position {item}; the positions are 0 to {len(usual) - 1}.")
    if item in names:
        return [names.index(item)]
    if "," in item:
        return [position for part in item.split(",") if part for position in _matches(part.strip(), names, usual)]
    if span := re.fullmatch(r"([0-9]{1,9})(?:-([0-9]{1,9}))?", item):
        first, last = int(span[1]), int(span[2] or span[1])
        if 1 <= first <= last <= len(usual):
            return list(usual[first - 1 : last])
        raise InputError(f"There is no channel {item}; the numbers are 1 to {len(usual)}.")
    pattern = re.compile(".*".join(map(re.escape, loosely(item).split("*"))))
    found = [position for position, name in enumerate(names) if pattern.fullmatch(loosely(name))]
    if not found:
        raise InputError(f"There is no channel {item!r}; there are {listed(names)}.")
    return [position for position in found if position in usual] or found


def listed(names: Sequence[str]) -> str:
    return ", ".join(names[:_LISTED]) + (f" and {len(names) - _LISTED} more" if len(names) > _LISTED else "")


def quantities(labels: Sequence[Label], columns: Sequence[Any]) -> list[str]:
    """For each column: `temperature`, `load`, `magnitude`, `other`, or nothing if it may be vibration."""
    accelerations = sum(quantity_of(label.unit) == "acceleration" for label in labels)
    found = []
    for label, column in zip(labels, columns, strict=True):
        quantity = label.quantity
        if not quantity and label.words in (["t"], ["tmp"], ["tc"]) and is_slow(column):
            quantity = "temperature"
        elif accelerations > 1 and (quantity == "voltage" or (quantity in ("velocity", "length") and is_slow(column))):
            quantity = "other"
        found.append(quantity if quantity in ("temperature", "load", "other") else "")
    usual = [index for index, kind in enumerate(found) if not kind]
    for position in magnitudes([columns[index] for index in usual]):
        found[usual[position]] = "magnitude"
    return found


def magnitudes(columns: Sequence[Any]) -> list[int]:
    """The columns that are the length of three others that stand side by side."""
    if len(columns) < 4 or len({len(column) for column in columns}) > 1 or len(columns[0]) < _MAGNITUDE_PROBES:
        return []
    if all((np.asarray(column[:_MAGNITUDE_PROBES], float) < 0).any() for column in columns):
        return []
    length = _MAGNITUDE_PROBES // 8
    parts = [slice(first, first + length) for first in np.linspace(0, len(columns[0]) - length, 8).astype(int)]
    probes = np.array([np.concatenate([np.asarray(column[part], float) for part in parts]) for column in columns])
    found: list[int] = []
    with np.errstate(all="ignore"):
        lengths = np.sqrt(probes[:-2] ** 2 + probes[1:-1] ** 2 + probes[2:] ** 2)
        # From the last, since an axis that holds gravity is nearly the length of the other two and the magnitude.
        for index in np.flatnonzero(~(probes < 0).any(1))[::-1]:
            known = np.isfinite(probes[index])
            if known.sum() > _MAGNITUDE_PROBES / 2 and np.ptp(probes[index, known]):
                misfits = np.abs(lengths - probes[index])[:, known].mean(1) / probes[index, known].std()
                firsts = np.flatnonzero(misfits < _MAGNITUDE_ERROR)
                if any(not any(0 <= other - first < 3 for other in (index, *found)) for first in firsts):
                    found.append(int(index))
    return found


def set_aside(
    names: Sequence[str], labels: Sequence[Label], values: Sequence[Any], kinds: Sequence[str], chosen: Sequence[int]
) -> tuple[dict[str, Any], list[str]]:
    """The first temperature that has readings, as an argument of `Record`, and each column that is no vibration."""
    arguments: dict[str, Any] = {}
    others = []
    for index, kind in enumerate(kinds):
        if not kind or index in chosen:
            continue
        others.append(f"{names[index]!r} ({_KINDS.get(kind, 'another quantity')})")
        if kind == "temperature" and not arguments and np.isfinite(readings := np.asarray(values[index], float)).any():
            arguments["temperature"] = in_celsius(readings, labels[index].unit)
    return arguments, others


def no_vibration(others: Sequence[str]) -> InputError:
    hint = "; --channels takes a column by name" if any(item.endswith("quantity)") for item in others) else ""
    return InputError(f"It has no column of vibration{''.join(f'; not {item}' for item in others[:3])}{hint}.")


def is_slow(column: Any) -> bool:
    """Whether the values mostly drift, or are held between rare readings, as a temperature is."""
    return slowness(column)[0]


def slowness(column: Any) -> tuple[bool, float]:
    """`is_slow`; and the size of a step to the next sample over the spread of the values, or NaN without any."""
    probes, following = _sampled(column)
    if not len(probes):
        return False, np.nan
    steps, spread = following - probes, _variance(probes)
    size = len(probes) // _STRETCHES
    drifts = _variance(probes[: size * _STRETCHES].reshape(_STRETCHES, -1).sum(1)) > 0.75 * spread * size**2
    return bool(drifts or np.count_nonzero(steps) < 0.1 * len(steps)), float((_variance(steps) / spread) ** 0.5)


def _variance(values: np.ndarray) -> np.floating:
    centred = values - values.sum() / len(values)
    return centred @ centred / len(values)


@lru_cache(maxsize=1)
def _probed_rows(length: int) -> np.ndarray:
    """[2, probes] rows in order, and the row after each."""
    rows = np.sort(np.random.default_rng(0).integers(0, length - 1, _PROBES)) if length >= 256 else _NONE
    return np.array([rows, rows + 1])


def _sampled(column: Any) -> tuple[np.ndarray, np.ndarray]:
    """Some values from all over a long column that varies, in order and of unit size, and the value after each."""
    values = np.asarray(column)
    pairs = values[_probed_rows(len(values))].astype(float)
    if not np.isfinite(size := np.abs(pairs).max(initial=0)):
        pairs = pairs[:, np.isfinite(pairs).all(0)]
        size = np.abs(pairs).max(initial=0)
    if pairs.shape[1] < 10 * _STRETCHES or pairs[0].min() == pairs[0].max():
        return _NONE, _NONE
    probes, following = pairs / size
    return probes, following
