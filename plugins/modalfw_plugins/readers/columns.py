"""From a table to the arguments of `Record`: which columns are channels, which is the clock, and which are neither."""

from collections import Counter
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modalfw import InputError
from modalfw.arrays import read_only
from modalfw.record import default_names
from modalfw_plugins.readers.clocks import Clock, counts_on, numeric_clock, text_clock
from modalfw_plugins.readers.labels import Label
from modalfw_plugins.readers.time_base import evenly_spaced


def record_arguments(table: pa.Table, labels: list[Label], warnings: list[str]) -> dict[str, Any]:
    """The table's columns are float64 or text, with null for an empty cell."""
    arguments: dict[str, Any] = {}
    channels: list[int] = []
    clocks: list[Clock] = []
    left_out: list[str] = []
    for index, (column, label) in enumerate(zip(table.columns, labels, strict=True)):
        title = repr(label.name) if label.name else f"column {index + 1}"
        if column.null_count == len(column) and not label.name:  # after a trailing delimiter
            continue
        if column.type != pa.float64():
            if clock := text_clock(column, title):
                clocks.append(clock)
            elif label.is_acceleration:
                raise InputError(f"Column {title} holds text such as {_example(column)!r}, not numbers.")
            else:
                left_out.append(f"{title} (text such as {_example(column)!r})")
        elif label.is_temperature:
            arguments.setdefault("temperature", column.to_numpy())
        elif counts_on(column) or (label.is_time and (label.seconds or len(label.words) == 1)):
            clocks.append(numeric_clock(column.to_numpy(), label, title, first=index == 0))
        elif label.is_other_quantity:
            left_out.append(f"{title} (another quantity)")
        else:
            channels.append(index)
    if not channels:
        raise InputError(f"It has no column of vibration{''.join(f'; not {item}' for item in left_out[:3])}.")

    samples = _stacked(table.select(channels))
    clock = _best(clocks)
    left_out += [f"{other.title} (a counter or clock)" for other in clocks if other is not clock or not other.seconds]
    if clock:
        samples, step, notes = evenly_spaced(samples, clock.ticks, clock.title)
        warnings = [*warnings, *clock.notes, *notes]
        if clock.seconds:
            arguments |= {"fs": float(f"{1 / (step * clock.seconds):.10g}"), "start_time": clock.start_time}
    else:
        samples, notes = _without_spacers(samples, table)
        warnings = [*warnings, *notes]
    if left_out:
        warnings.append(f"Not taken for vibration: {', '.join(left_out)}.")
    chosen = [labels[index] for index in channels]
    units = _common_units(samples, chosen)
    return arguments | {
        "acceleration": read_only(samples),
        "channel_names": _names(chosen),
        "units": units,
        "warnings": warnings,
    }


def _example(column: pa.ChunkedArray) -> str:
    return "".join(column.drop_null()[:1].to_pylist())[:30]


def _best(clocks: list[Clock]) -> Clock | None:
    """The finest clock with a known unit; without one, a counter that never starts over still shows missing rows."""
    usable = [clock for clock in clocks if clock.seconds or clock.rises_throughout]
    if len(usable) < 2:
        return usable[0] if usable else None
    return max(usable, key=lambda clock: (bool(clock.seconds), len(np.unique(clock.ticks[:4096]))))


def _stacked(table: pa.Table) -> np.ndarray:
    """[rows, columns], copied one block at a time so that the transposition stays in the cache."""
    samples = np.empty((table.num_rows, table.num_columns))
    start = 0
    for batch in table.to_batches():
        block = samples[start : start + batch.num_rows]
        for index, column in enumerate(batch.columns):
            block[:, index] = column.to_numpy(zero_copy_only=False)
        start += batch.num_rows
    return samples


def _without_spacers(samples: np.ndarray, table: pa.Table) -> tuple[np.ndarray, list[str]]:
    """With no clock to say, empty rows at either end and lone ones are layout; a run of them inside is a gap."""
    if not all(column.null_count for column in table.columns):
        return samples, []
    empty = np.logical_and.reduce([pc.is_null(column).to_numpy() for column in table.columns])
    filled = np.flatnonzero(~empty)
    samples, empty = (array[filled[0] : filled[-1] + 1] for array in (samples, empty))
    lone = empty & ~np.roll(empty, 1) & ~np.roll(empty, -1)
    notes = [f"Passed over {lone.sum()} lone empty rows; write NaN for a missing sample."] if lone.any() else []
    return samples[~lone], notes


def _common_units(samples: np.ndarray, labels: list[Label]) -> list[str] | None:
    """Channels in different units of acceleration are converted in place, or they would distort every shape."""
    factors = [label.metres_per_s2 for label in labels]
    if all(factors) and len(set(factors)) > 1:
        samples *= np.array(factors)
        return ["m/s²"] * len(labels)
    return [label.unit for label in labels] if any(label.unit for label in labels) else None


def _names(labels: list[Label]) -> list[str] | None:
    if not any(label.name for label in labels):
        return None
    names = [label.name or default for label, default in zip(labels, default_names(len(labels)), strict=True)]
    uses = Counter(names)
    return [name if uses[name] == 1 else f"{name} ({number})" for number, name in enumerate(names, 1)]
