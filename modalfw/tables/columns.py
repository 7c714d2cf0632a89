"""From a table to the arguments of `Record`: which columns are channels, which is the clock, and which are neither."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.base.errors import InputError
from modalfw.tables.choice import Wanted, listed, no_vibration, picked, quantities, set_aside
from modalfw.tables.clock_columns import calendar_clocks, numeric_clock, stamp_clock, text_clock
from modalfw.tables.clocks import Clock, best_clock, counts_on
from modalfw.tables.dates import start_arguments, start_times
from modalfw.tables.labels import Label, distinct_names
from modalfw.tables.long_tables import check_unnamed_keys, names_sensors, sensor_keys, sensor_waveforms
from modalfw.tables.rates import FoundRate
from modalfw.tables.stacking import dtype_of, float_type, stacked
from modalfw.tables.time_base import evenly_spaced
from modalfw.tables.waveforms import waveform_arguments


def table_arguments(
    columns: Sequence[Any] | np.ndarray,
    labels: Sequence[Label],
    wanted: Wanted = None,
    *,
    clocks: Sequence[Clock] = (),
    start: str = "",
    warnings: Sequence[str] = (),
) -> dict[str, Any]:
    """`columns` is an array [rows, columns], which is handed over, or a list of NumPy or Arrow columns of one length.

    `wanted` is the user's pick of channels. `clocks` are those that the table has apart from its columns, and `start`
    is the date and time that its heading gives, in any usual spelling.
    """
    matrix = columns if isinstance(columns, np.ndarray) else None
    columns, starts = list(columns if matrix is None else matrix.T), start_times(start)
    numbers, found, texts = _sorted_out(columns, labels, wanted)
    clock, unused = best_clock([*clocks, *dict.fromkeys(found.values())], starts)
    numeric = {index: columns[index] for index in [*numbers, *found] if dtype_of(columns[index]).kind in "fiu"}
    ids = {index: np.asarray(column) for index, column in numeric.items() if names_sensors(labels[index])}
    keys = sensor_keys([(labels[index], column) for index, column in (texts | ids).items()], clock)
    measured = [index for index in numbers if labels[index] not in [label for label, _ in keys]]
    if keys and measured:
        samples = stacked([columns[index] for index in measured])
        waveforms = sensor_waveforms(keys, [labels[index] for index in measured], samples, clock)
        note = f"It has one row a reading; made channels of each {' and '.join(repr(key.name) for key, _ in keys)}."
        arguments = waveform_arguments(waveforms, wanted, warnings=[*warnings, note])
        if clock and clock.seconds:
            return arguments | _timing(clock, starts, arguments["fs"], clock.known.min())
        return arguments | start_arguments(starts)
    if clock and wanted is None:
        check_unnamed_keys({_title(labels, i): numeric[i] for i in numeric if labels[i].quantity != "other"}, clock)

    left_out = [f"{_title(labels, index)} (text such as {_example(text)!r})" for index, text in texts.items()]
    left_out += [f"{other.title} (a counter or clock)" for other in unused if other not in clocks]
    values, labels = [columns[index] for index in numbers], [labels[index] for index in numbers]
    names, kinds = distinct_names(labels), quantities(labels, values)
    usual = [index for index, kind in enumerate(kinds) if not kind]
    chosen = usual if wanted is None else picked(wanted, names, usual)
    arguments, others = set_aside(names, labels, values, kinds, chosen)
    if not chosen:
        raise no_vibration([*others, *left_out])

    if matrix is not None and [numbers[index] for index in chosen] == list(range(len(columns))):
        samples = np.require(matrix, float_type(values), ["C", "O"])
    else:
        samples = stacked([values[index] for index in chosen])
    if clock:
        grid = evenly_spaced(samples, clock.ticks, clock.title, counted=not clock.seconds)
        samples, notes = grid.samples, [*clock.notes, *grid.notes]
    else:
        samples, notes = _without_spacers(samples, columns)
    if clock and clock.seconds:
        fs = FoundRate(1 / (grid.step * clock.seconds), grid.inferred, rows=grid.rows)
        arguments |= _timing(clock, starts, fs, grid.first)
    elif starts:
        arguments |= start_arguments(starts)
    if wanted is None and others + left_out:
        notes.append(f"Not taken for vibration: {listed(others + left_out)}.")
    units = [labels[index].unit for index in chosen]
    return arguments | {
        "acceleration": read_only(samples),
        "channel_names": [names[index] for index in chosen],
        "units": units if any(units) else None,
        "warnings": [*warnings, *notes],
    }


def _timing(clock: Clock, starts: Sequence[str], fs: Any, first: float) -> dict[str, Any]:
    """The rate and the start. `first` is the tick of the first sample, which may differ a little from its stamp."""
    earliest = clock.known.min()
    offset_s = (first - earliest * bool(clock.starts)) * (clock.seconds or 0)
    rate = FoundRate(fs, clock.assumed or fs.inferred, offset_s, fs.rows)
    return {"fs": rate} | start_arguments(clock.starts_at(earliest) or starts)


def _sorted_out(
    columns: Sequence[Any], labels: Sequence[Label], wanted: Wanted
) -> tuple[list[int], dict[int, Clock], dict[int, Any]]:
    """By their positions: the columns of measured numbers, the clocks, and the other text."""
    numbers: list[int] = []
    texts: dict[int, Any] = {}
    clocks = calendar_clocks(columns, labels)
    for index, (column, label) in enumerate(zip(columns, labels, strict=True)):
        blank = not label.name and getattr(column, "null_count", 0) == len(column)  # as after a trailing delimiter
        if blank or index in clocks:
            continue
        title, kind, asked_for = _title(labels, index), dtype_of(column).kind, label.name in (wanted or ())
        if kind in "mM":
            zone = "+00:00" if getattr(getattr(column, "type", None), "tz", None) else ""
            clocks[index] = stamp_clock(np.asarray(column), title, zone)
        elif kind == "c":
            raise InputError(f"The values in {title} are complex, so it holds no time history.")
        elif kind not in "fiu":
            text = _as_text(column)
            if 2 * text.null_count < len(text) and (clock := text_clock(text, title)):
                clocks[index] = clock
            elif asked_for or (wanted is None and label.quantity == "acceleration" and not names_sensors(label)):
                raise InputError(f"Column {title} holds text such as {_example(text)!r}, not numbers.")
            else:
                texts[index] = text
        elif asked_for or label.quantity == "temperature":
            numbers.append(index)
        elif _is_clock(label, column):
            clocks[index] = numeric_clock(np.asarray(column, float), label, title, first=index == 0)
        else:
            numbers.append(index)
    return numbers, clocks, texts


def _is_clock(label: Label, column: Any) -> bool:
    """A heading such as `ms` or `NS` needs values that count, though the fraction of a second starts over often."""
    if label.words == ["date"] or (label.is_time and (label.seconds or len(label.words) == 1)):
        return True
    return counts_on(column, restarts=1 / 3) if label.seconds else counts_on(column)


def _title(labels: Sequence[Label], index: int) -> str:
    return repr(labels[index].name) if labels[index].name else f"column {index + 1}"


def _example(text: Any) -> str:
    return "".join(text.drop_null()[:1].to_pylist())[:30]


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
