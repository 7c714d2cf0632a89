"""One record from several files, each of one sensor or one logger."""

import os
from collections import Counter
from collections.abc import Sequence
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.units import quantity_of
from modalfw.data.names import are_unnamed, distinct_names
from modalfw.data.record import Record
from modalfw.tables.choice import Wanted, listed
from modalfw.tables.dates import start_arguments
from modalfw.tables.labels import Label
from modalfw.tables.waveforms import Waveform, waveform_arguments


class Part(NamedTuple):
    path: Path
    record: Record
    offset_s: float | None  # see `FoundRate`


def joined_arguments(parts: Sequence[Part], wanted: Wanted) -> dict[str, Any]:
    records = [part.record for part in parts]
    notes = [f"{part.path.name}: {warning}" for part in parts for warning in part.record.warnings]
    starts, offsets = _starts(parts, notes)
    waveforms, ground = [], set()
    for record, names, offset_s in zip(records, _channel_names(parts), offsets, strict=True):
        ground |= {names[index] for index in record.ground_channels}
        for index, name in enumerate(names):
            unit, place = (labels[index] if labels else "" for labels in (record.units, record.places))
            label = Label(name, unit, quantity_of(unit) or "acceleration")  # a file's name says nothing of its quantity
            waveforms.append(Waveform(label, record.acceleration[:, index], record.fs, offset_s=offset_s, place=place))
    arguments = waveform_arguments(waveforms, wanted, warnings=notes) | start_arguments(starts)
    shared = os.path.commonprefix([record.name for record in records])  # noqa: RUF071
    return arguments | {
        "name": shared.rstrip("0123456789").strip(" -_.") or "joined",
        "temperature": next((record.temperature for record in records if record.temperature is not None), None),
        "ground_channels": [index for index, name in enumerate(arguments["channel_names"]) if name in ground],
    }


def _channel_names(parts: Sequence[Part]) -> list[list[str]]:
    """Channels keep their names if these tell them all apart, and else are named after their files."""
    own = [list(part.record.channel_names) for part in parts]
    if max(Counter(name for names in own for name in names).values()) == 1 and not any(map(are_unnamed, own)):
        return own
    files = [part.record.name for part in parts]
    folders = [part.path.absolute().parent.name for part in parts]
    files = distinct_names(folders if len({*files}) < len({*folders}) == len(parts) else files)
    return [
        [f"{file}/{name}" for name in names] if names[1:] else [file] for file, names in zip(files, own, strict=True)
    ]


def _starts(parts: Sequence[Part], notes: list[str]) -> tuple[list[str], list[float]]:
    """The readings of the earliest start, and the seconds at which each part begins."""
    moments = [_moments(part.record) for part in parts]
    kinds = [
        (bool(one), one[0].tzinfo is None if one else part.offset_s is None)
        for part, one in zip(parts, moments, strict=True)
    ]
    if odd := [part.path.name for part, kind in zip(parts, kinds, strict=True) if kind != kinds[0]]:
        raise InputError(
            f"Cannot align {listed(odd)} with {parts[0].path.name}: the files to join must all have dates, with or "
            "without a time zone, or all have only times."
        )
    offsets = np.array([part.offset_s or 0.0 for part in parts])
    if not moments[0]:
        if parts[0].offset_s is None and np.ptp([part.record.duration_s * parts[0].record.fs for part in parts]) > 2:
            raise InputError("The files to join have no time stamps and differ in length, so they cannot be aligned.")
        if not np.ptp(offsets):
            notes.append("The files have no dates; took them to start together.")
        return [], offsets.tolist()
    orders = [[one[0] for one in moments], [one[-1] for one in moments]]  # day first, and month first
    orders = [order for order in orders if max(order) - min(order) == min(max(one) - min(one) for one in orders)]
    offsets += [(moment - min(orders[0])).total_seconds() for moment in orders[0]]
    return list(dict.fromkeys(min(order).isoformat() for order in orders)), offsets.tolist()


def _moments(record: Record) -> list[datetime]:
    try:
        return [datetime.fromisoformat(text) for text in record.possible_start_times or [record.start_time or ""]]
    except ValueError:
        return []
