"""A last look at a record's channels, whichever reader gave them."""

from typing import Any

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.data.record import Record
from modalfw.tables.choice import is_slow, listed, roughness
from modalfw.tables.clocks import counts_on
from modalfw.tables.columns import set_aside
from modalfw.tables.labels import Label


def screened(record: Record, picked: bool) -> Record:
    """`picked` says that the user chose the channels, so that none is doubted."""
    return record if picked else _only_vibration(record)


def _only_vibration(record: Record) -> Record:
    """A temperature or counter is emptied, so the others keep their positions. What only looks like one is named."""
    names, columns = record.channel_names, list(record.acceleration.T)
    labels = list(map(Label.parse, names, record.units or [""] * len(names)))
    kinds = ["temperature" if label.quantity == "temperature" else "" for label in labels]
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
    steps = np.array([roughness(column) for column in columns])
    usual = 0.0 if np.isnan(steps).all() else np.nanmedian(steps)
    return [index for index, column in enumerate(columns) if steps[index] < usual / 10 or is_slow(column)]
