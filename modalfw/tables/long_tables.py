"""Tables with one row a reading, in which a column says whose reading it is."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.tables.clocks import HEAD, Clock
from modalfw.tables.labels import Label
from modalfw.tables.waveforms import Waveform

_KEY = re.compile(
    r"(sensor|accelerometer|channel|chan|ch|node|device|station|axis|tag|variable)?[\W_]*(id|name|no|number)?"
)
_FEWEST_READINGS = 8  # chosen: of a sensor, on average


def names_sensors(label: Label) -> bool:
    return bool(label.words and _KEY.fullmatch(label.name.casefold()))


def sensor_keys(candidates: Sequence[tuple[Label, Any]], clock: Clock | None) -> list[tuple[Label, Any]]:
    """Those of the columns that tell sensors apart. Text is an Arrow column, and numbers are a NumPy one."""
    keys = [(label, column) for label, column in candidates if _is_key(label, column, clock)]
    return [key for key in keys if names_sensors(key[0])] or keys[:1]


def check_unnamed_keys(columns: Mapping[str, Any], clock: Clock) -> None:
    """Numbers that come round with each stamp may be those of sensors, or of the samples in a packet."""
    ticks = clock.ticks[:HEAD]
    if (each := round(len(ticks) / (1 + np.count_nonzero(np.diff(ticks))))) < 2 or len(ticks) < _FEWEST_READINGS * each:
        return
    for title, column in columns.items():
        values = np.asarray(column[:HEAD])
        if len(np.unique(values)) == each and np.mean(values[each:] == values[:-each]) > 0.9:
            raise InputError(
                f"Its rows share their stamps, and {title} takes the same {each} values at each. Head it 'sensor' if "
                "it has one row a reading, or 'index' if it counts samples."
            )


def _is_key(label: Label, column: Any, clock: Clock | None) -> bool:
    """Sensors take turns, or share their stamps. A status that changes now and then does neither."""
    names, codes = _coded(column)
    if not 1 < len(names) <= len(codes) / _FEWEST_READINGS:
        return False
    changes, text = codes[1:] != codes[:-1], not isinstance(column, np.ndarray)
    in_turn = changes.mean() > 0.9 and np.mean(codes[len(names) :] == codes[: -len(names)]) > 0.9
    together = clock is not None and np.mean(np.diff(clock.ticks)[changes] <= 0) > 0.3
    if names_sensors(label):
        return bool(in_turn or together or (text and changes.sum() >= 2 * len(names)))
    return bool(in_turn or (together and changes.mean() > 0.3))


def _coded(column: Any) -> tuple[list[str], np.ndarray]:
    """The distinct values in the order of their first rows, and which of them each row has."""
    import pandas as pd

    codes, values = pd.factorize(
        column if isinstance(column, np.ndarray) else column.to_pandas(), use_na_sentinel=False
    )
    return [f"{value:.15g}" if isinstance(column, np.ndarray) else str(value).strip() for value in values], codes


def sensor_waveforms(
    keys: Sequence[tuple[Label, Any]], labels: Sequence[Label], samples: np.ndarray, clock: Clock | None
) -> list[Waveform]:
    """Each sensor's columns of `samples`. They start at their seconds on the clock."""
    coded = [_coded(column) for _, column in keys]
    groups = np.ravel_multi_index([codes for _, codes in coded], [len(names) for names, _ in coded])
    order, waveforms = np.argsort(groups, kind="stable"), []
    prefixes = [f"{label.name} " if isinstance(column, np.ndarray) else "" for label, column in keys]
    sensors = np.split(order, np.flatnonzero(np.diff(groups[order])) + 1)
    fewest = min(map(len, sensors))
    if not (clock and clock.seconds) and max(map(len, sensors)) > fewest + 1:
        raise InputError("It has one row a reading, but its sensors have unequal counts and no time to align them by.")
    for rows in sensors:
        sensor = " ".join(
            prefix + names[codes[rows[0]]] for prefix, (names, codes) in zip(prefixes, coded, strict=True)
        )
        own = [
            replace(label, name=f"{sensor} {label.name}") if labels[1:] else Label.parse(sensor, label.unit)
            for label in labels
        ]
        if clock and clock.seconds and len(rows) > 1:
            waveforms += Waveform.of_table(own, samples[rows], clock.ticks[rows] * clock.seconds, repr(sensor))
        else:
            waveforms += map(Waveform, own, samples[rows[:fewest]].T)
    return waveforms
