"""A last look at a record's channels, whichever reader gave them."""

import math
import re
import statistics
from typing import Any

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.tables.choice import listed, magnitudes, set_aside, slowness
from modalfw.tables.clocks import counts_on
from modalfw.tables.labels import Label

_RUN = re.compile(r"(?<![a-z])(?:run|test|trial|take|shot|setup)[ _#-]*(\d+)", re.IGNORECASE)
_SIGN_PROBES = 64  # chosen: rows; one negative value among them shows that a channel has its sign


def screened(record: Record, picked: bool) -> Record:
    """`picked` says that the user chose the channels, so that none is doubted."""
    record = _signed(record)
    if picked:
        return record
    if len({int(run[1]) for name in record.channel_names if (run := _RUN.search(name))}) > 1:
        raise InputError(
            f"Its channels are of several runs, {listed(record.channel_names)}; pick one run's with --channels."
        )
    return _only_vibration(record)


def _signed(record: Record) -> Record:
    probes = record.acceleration[:: 1 + len(record.acceleration) // _SIGN_PROBES]
    periods = {index: _lost_period(record.acceleration[:, index]) for index in np.flatnonzero(~(probes < 0).any(0))}
    if not (periods := {index: period for index, period in periods.items() if period}):
        return record
    samples = record.acceleration.astype(float)
    for index, period in periods.items():
        samples[samples[:, index] >= period / 2, index] -= period
    names = listed([f"{record.channel_names[index]!r} (modulo {period:,.10g})" for index, period in periods.items()])
    note = f"Values were logged without their sign; restored it in {names}."
    return record.replace(acceleration=read_only(samples), warnings=[*record.warnings, note])


def _lost_period(column: np.ndarray) -> float:
    """P, if negative values were logged as x + P: they then leap across the range, and with their sign they do not."""
    values = np.ascontiguousarray(column[np.isfinite(column)], float)
    if len(values) < 2 or values.min() < 0 or (top := values.max()) > 2 * np.abs(np.diff(values)).max():
        return 0.0
    values = values[(values > 0) & (values < top)]  # an unsigned channel that is clipped leaps between its limits
    if len(np.unique(values[:: 1 + len(values) // 4096])) < 3:  # a flag or a trigger
        return 0.0
    whole = not (values % 1).any()  # counts that were scaled afterwards leave P less certain, and need more leaps
    period = float(4 ** np.ceil(np.log2(top + 1) / 2) if whole else top + values.min())
    fewest = 2 if whole else len(values) / 100
    signed = np.where(values < period / 2, values, values - period)
    leaps, left = (np.count_nonzero(np.abs(np.diff(one)) > top / 2) for one in (values, signed))
    return period if signed.min() < 0 and leaps >= max(fewest, 4 * left) else 0.0


def _only_vibration(record: Record) -> Record:
    """What is no vibration is emptied, so the others keep their positions. What only looks so is named."""
    names, columns = record.channel_names, list(record.acceleration.T)
    labels = list(map(Label.parse, names, record.units or [""] * len(names)))
    kinds = ["temperature" if label.quantity == "temperature" else "" for label in labels]
    for index in magnitudes(columns):
        kinds[index] = kinds[index] or "magnitude"
    changes: dict[str, Any]
    changes, others = set_aside(names, labels, columns, kinds, ())
    counters = [index for index, column in enumerate(columns) if not kinds[index] and counts_on(column)]
    others += [f"{names[index]!r} (a counter or clock)" for index in counters]
    emptied = [index for index, kind in enumerate(kinds) if kind] + counters
    notes = []
    if emptied:
        samples = record.acceleration.copy()
        samples[:, emptied] = np.nan
        changes["acceleration"] = read_only(samples)
        notes.append(f"Not taken for vibration: {listed(others)}.")
    if record.temperature is not None:
        changes.pop("temperature", None)
    if slow := [repr(names[index]) for index in _slow(columns) if index not in emptied]:
        notes.append(
            f"Slow or held values, as in a temperature: {listed(slow)}. Leave out what is no vibration with --channels."
        )
    return record.replace(**changes, warnings=[*record.warnings, *notes]) if notes else record


def _slow(columns: list[np.ndarray]) -> list[int]:
    """Those that drift, or are far smoother than most."""
    slow, steps = zip(*map(slowness, columns), strict=True)
    usual = statistics.median([step for step in steps if not math.isnan(step)] or [0.0])
    return [index for index, step in enumerate(steps) if step < usual / 10 or slow[index]]
