"""From a table to the arguments of `Record`: which columns are channels, which is the clock, and which are neither."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.base.errors import InputError
from modalfw.base.units import in_celsius
from modalfw.tables.choice import Wanted, listed, picked, quantities
from modalfw.tables.clocks import Clock, best_clock, counts_on, numeric_clock, stamp_clock, text_clock
from modalfw.tables.labels import Label, distinct_names
from modalfw.tables.time_base import evenly_spaced

_BLOCK_ROWS = 8192  # copied at a time, so that the transposition stays in the cache


def table_arguments(
    columns: Sequence[Any] | np.ndarray,
    labels: Sequence[Label],
    wanted: Wanted = None,
    *,
    clocks: Sequence[Clock] = (),
    warnings: Sequence[str] = (),
) -> dict[str, Any]:
    """`columns` is an array [rows, columns], which is handed over, or a list of NumPy or Arrow columns of one length.

    `wanted` is the user's pick of channels. `clocks` are those that the table has apart from its columns.
    """
    matrix = columns if isinstance(columns, np.ndarray) else None
    columns = list(columns if matrix is None else matrix.T)
    numbers, found, left_out = _sorted_out(columns, labels, wanted)
    values, labels = [columns[index] for index in numbers], [labels[index] for index in numbers]
    names, kinds = distinct_names(labels), quantities(labels, values)
    usual = [index for index, kind in enumerate(kinds) if not kind]
    chosen = usual if wanted is None else picked(wanted, names, usual)
    arguments, others = set_aside(names, labels, values, kinds, chosen)
    if not chosen:
        raise no_vibration([*others, *left_out])

    if matrix is not None and [numbers[index] for index in chosen] == list(range(len(columns))):
        samples = np.require(matrix, _float_type(values), ["C", "O"])
    else:
        samples = stacked([values[index] for index in chosen])
    clock = best_clock([*clocks, *found])
    left_out += [f"{other.title} (a counter or clock)" for other in found if other is not clock or not other.seconds]
    if clock:
        samples, step, notes = evenly_spaced(samples, clock.ticks, clock.title)
        notes = [*clock.notes, *notes]
        if clock.seconds:
            arguments |= {"fs": float(f"{1 / (step * clock.seconds):.10g}"), "start_time": clock.start_time}
    else:
        samples, notes = _without_spacers(samples, columns)
    if wanted is None and others + left_out:
        notes.append(f"Not taken for vibration: {listed(others + left_out)}.")
    units = [labels[index].unit for index in chosen]
    return arguments | {
        "acceleration": read_only(samples),
        "channel_names": [names[index] for index in chosen],
        "units": units if any(units) else None,
        "warnings": [*warnings, *notes],
    }


def set_aside(
    names: Sequence[str], labels: Sequence[Label], values: Sequence[Any], kinds: Sequence[str], chosen: Sequence[int]
) -> tuple[dict[str, Any], list[str]]:
    """The first temperature that has readings, as an argument of `Record`, and each column that is no vibration."""
    arguments: dict[str, Any] = {}
    others = []
    for index, kind in enumerate(kinds):
        if not kind or index in chosen:
            continue
        others.append(f"{names[index]!r} ({'a temperature' if kind == 'temperature' else 'another quantity'})")
        if kind == "temperature" and not arguments and np.isfinite(readings := np.asarray(values[index], float)).any():
            arguments["temperature"] = in_celsius(readings, labels[index].unit)
    return arguments, others


def no_vibration(others: Sequence[str]) -> InputError:
    hint = "; --channels takes a column by name" if any(item.endswith("quantity)") for item in others) else ""
    return InputError(f"It has no column of vibration{''.join(f'; not {item}' for item in others[:3])}{hint}.")


def stacked(columns: Sequence[Any]) -> np.ndarray:
    """[rows, columns] from NumPy or Arrow columns."""
    samples: np.ndarray = np.empty((len(columns[0]), len(columns)), _float_type(columns))

    def fill(start: int, parts: Sequence[Any]) -> None:
        block = samples[start : start + len(parts[0])]
        for index, part in enumerate(parts):
            block[:, index] = part

    if any(isinstance(column, np.ndarray) for column in columns):
        arrays = list(map(np.asarray, columns))
        for start in range(0, len(samples), _BLOCK_ROWS):
            fill(start, [array[start : start + _BLOCK_ROWS] for array in arrays])
        return samples

    import pyarrow as pa

    batches = pa.table(list(columns), names=[""] * len(columns)).to_batches(8 * _BLOCK_ROWS)
    starts = accumulate((batch.num_rows for batch in batches), initial=0)
    blocks = ([column.to_numpy(zero_copy_only=False) for column in batch.columns] for batch in batches)
    if len(batches) < 8:
        list(map(fill, starts, blocks))
    else:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:  # as many threads as Arrow parsed with
            list(pool.map(fill, starts, blocks))
    return samples


def _sorted_out(
    columns: Sequence[Any], labels: Sequence[Label], wanted: Wanted
) -> tuple[list[int], list[Clock], list[str]]:
    """The positions of the columns of measured numbers; the clocks; and the columns that are neither."""
    numbers: list[int] = []
    clocks: list[Clock] = []
    left_out: list[str] = []
    for index, (column, label) in enumerate(zip(columns, labels, strict=True)):
        title = repr(label.name) if label.name else f"column {index + 1}"
        if not label.name and getattr(column, "null_count", 0) == len(column):  # after a trailing delimiter
            continue
        kind, asked_for = _dtype(column).kind, label.name in (wanted or ())
        if kind in "mM":
            zone = "+00:00" if getattr(getattr(column, "type", None), "tz", None) else ""
            clocks.append(stamp_clock(np.asarray(column), title, zone))
        elif kind == "c":
            raise InputError(f"The values in {title} are complex, so it holds no time history.")
        elif kind not in "fiu":
            text = _as_text(column)
            example = "".join(text.drop_null()[:1].to_pylist())[:30]
            if 2 * text.null_count < len(text) and (clock := text_clock(text, title)):
                clocks.append(clock)
            elif asked_for or (wanted is None and label.quantity == "acceleration"):
                raise InputError(f"Column {title} holds text such as {example!r}, not numbers.")
            else:
                left_out.append(f"{title} (text such as {example!r})")
        elif asked_for or label.quantity == "temperature":
            numbers.append(index)
        elif (label.is_time and (label.seconds or len(label.words) == 1)) or counts_on(column):
            clocks.append(numeric_clock(np.asarray(column, float), label, title, first=index == 0))
        else:
            numbers.append(index)
    return numbers, clocks, left_out


def _dtype(column: Any) -> np.dtype:
    return np.asarray(column[:0]).dtype


def _float_type(columns: Sequence[Any]) -> type:
    return np.float32 if all(np.can_cast(_dtype(column), np.float32) for column in columns) else np.float64


def _as_text(column: Any) -> Any:
    import pyarrow as pa

    if isinstance(column, np.ndarray):
        return pa.chunked_array([column.astype(str)])
    return column.cast(pa.string())


def _without_spacers(samples: np.ndarray, columns: Sequence[Any]) -> tuple[np.ndarray, list[str]]:
    """With no clock to say, empty rows at either end and lone ones are layout; a run of them inside is a gap."""
    if not all(getattr(column, "null_count", 0) for column in columns):
        return samples, []
    empty = np.logical_and.reduce([np.asarray(column.is_null()) for column in columns])
    if empty.all():
        raise InputError("It has no numbers.")
    filled = np.flatnonzero(~empty)
    samples, empty = (array[filled[0] : filled[-1] + 1] for array in (samples, empty))
    lone = empty & ~np.roll(empty, 1) & ~np.roll(empty, -1)
    notes = [f"Passed over {lone.sum()} lone empty rows; write NaN for a missing sample."] if lone.any() else []
    return samples[~lone], notes
