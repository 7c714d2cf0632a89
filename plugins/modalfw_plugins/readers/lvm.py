"""LabVIEW's measurement text. lvm_read parses the headers, and pandas the rows, so that a bad cell is an error."""

import csv
import io
import re
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

import lvm_read
import numpy as np
import pandas as pd

from modalfw import InputError
from modalfw.io import check_size, parsed_as
from modalfw.tables import FoundRate, Label, Waveform, joined, waveform_arguments
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.text import encoding_of

_HEADER_END = b"***End_of_Header***"
_HEADINGS = re.compile(rb"X_Value[^\r\n]*")
_SEGMENT = re.compile(rb"[\r\n](?=(?:Packet_Notes|Notes|Test_\w+|UUT_\S+|Channels)[\t,;]|\*\*\*Start_Special)")
_BYTES_PER_VALUE = 7  # LabVIEW writes six decimals
_ROUNDING = 5e-7  # derived: half of the sixth decimal
_USUAL_RATES = np.outer(np.outer([1, 3], 2.0 ** np.arange(-4, 17)), 10.0 ** np.arange(6)).ravel()


class _Piece(NamedTuple):
    """One channel in one segment."""

    label: Label
    values: np.ndarray
    times: np.ndarray | None
    step: float
    x0: float
    stamp: datetime | None


class LvmReader(PickingReader):
    def read(self, path: Path) -> dict[str, Any]:
        check_size(path.stat().st_size / _BYTES_PER_VALUE)
        content = path.read_bytes()
        if b"LabVIEW Measurement" not in content[:1024]:
            raise InputError("It lacks the header of an LVM file; if it is a plain table, rename it to .txt.")
        with parsed_as("an LVM file"):
            segments = [_pieces(header, rows) for header, rows in _segments(content)]
        del content
        channels: dict[tuple[int, str], list[_Piece]] = {}
        for segment in segments:
            for position, piece in enumerate(segment):
                channels.setdefault((position, piece.label.name), []).append(piece)
        waveforms = [_waveform(pieces) for pieces in channels.values() if any(len(p.values) for p in pieces)]
        arguments = waveform_arguments(waveforms, self.wanted)
        stamp = next((piece.stamp for segment in segments for piece in segment), None)
        return arguments | {"start_time": stamp and stamp.isoformat()}


def _segments(content: bytes) -> Iterator[tuple[dict[Any, Any], memoryview]]:
    """Each segment's header, as lvm_read gives it, and its rows."""
    start = content.index(_HEADER_END)
    top = _lines(content[:start], encoding := encoding_of(content))
    separator = next((line[9] for line in top if line.startswith("Separator")), "\t")
    top = [separator.join(line.split(separator)[:2]) if not line.startswith("Decimal") else line[:19] for line in top]
    while headings := _HEADINGS.search(content, start):
        following = _SEGMENT.search(content, headings.end())
        lines = [*top, "", *_lines(content[start : headings.end()], encoding)]
        start = following.start() if following else len(content)
        header = lvm_read.read_lines([f"{line}\n" for line in lines], separator)
        yield header | {"Separator": separator, "Headings": lines[-1]}, memoryview(content)[headings.end() : start]


def _lines(text: bytes, encoding: str) -> list[str]:
    lines = text.decode(encoding, errors="replace").removeprefix("\ufeff").splitlines()
    return [line.strip(" ") for line in lines if line.strip(" \t,;")]


def _pieces(header: dict[Any, Any], rows: memoryview) -> list[_Piece]:
    segment, separator = header[0], header["Separator"]
    x_columns = header.get("X_Columns", "One")
    stride = 2 if x_columns == "Multi" else 1
    columns = range(1, stride * segment["Channels"] + 1, stride)
    headings = [*header["Headings"].split(separator), *[""] * columns[-1]]
    if dimensions := set(segment.get("X_Dimension", ())) - {"Time", ""}:
        raise InputError(f"Its channels run over {dimensions.pop()}, so it holds no time history.")
    try:
        table = pd.read_csv(
            io.BytesIO(f"{separator.join(map(str, range(columns[-1] + 1)))}\n".encode() + rows),
            sep=separator,
            decimal=header["Decimal_Separator"],
            usecols=range(columns[-1] + 1),  # without the comments
            index_col=False,
            dtype=float,
            quoting=csv.QUOTE_NONE,
            encoding_errors="replace",
        ).to_numpy()
    except ValueError as error:
        raise InputError(f"Its rows hold something other than numbers ({str(error)[:100]}).") from error
    table = table[~np.isnan(table).all(1)]

    def stated(key: str, column: int, default: Any) -> Any:
        return next(iter(segment.get(key, ())[column - 1 :]), default)

    pieces = []
    for column in columns:
        length = np.flatnonzero(~np.isnan(table[:, column])).max(initial=-1) + 1  # a slower channel ends early
        step = stated("Delta_X", column, np.nan)
        own_times = x_columns == "Multi" or (x_columns == "One" and step == stated("Delta_X", 1, np.nan))
        times = table[:length, column - 1 if x_columns == "Multi" else 0] if own_times else None
        label = Label.parse(headings[column].strip(), stated("Y_Unit_Label", column, ""))
        stamp = _stamp(stated("Date", column, ""), stated("Time", column, ""))
        pieces.append(_Piece(label, table[:length, column], times, step, stated("X0", column, 0.0), stamp))
    return pieces


def _stamp(date: str, time: str) -> datetime | None:
    try:
        return datetime.fromisoformat(f"{date.replace('/', '-')}T{time}")
    except ValueError:
        return None


def _waveform(pieces: list[_Piece]) -> Waveform:
    first = pieces[0]
    if all(piece.times is not None for piece in pieces):
        times = np.concatenate([piece.times for piece in pieces if piece.times is not None])
        if len(times) > 1 and (np.diff(times) > 0).all() and (first.step != 1 or times[1] - times[0] != 1):
            return Waveform.stamped(first.label, np.concatenate([piece.values for piece in pieces]), times)
    if any(piece.step != first.step for piece in pieces[1:]):
        raise InputError(f"The time step of {first.label.name!r} changes between segments; split the file there.")
    if not 0 < first.step != 1:  # LabVIEW writes 1 for an array that has no timing
        return Waveform(first.label, np.concatenate([piece.values for piece in pieces]))
    fs, notes = _unrounded(first.step)
    placed, end = [], 0
    for piece in pieces:
        elapsed = piece.x0 - first.x0
        if not elapsed and piece.stamp and first.stamp:
            elapsed = (piece.stamp - first.stamp).total_seconds()
        start = round(np.nan_to_num(elapsed) * fs)
        start = start if start > end + 2 + 2e-3 * end else end  # the step is rounded, and stamps jitter
        placed.append((start, piece.values))
        end = start + len(piece.values)
    return Waveform(first.label, joined(placed), fs, offset_s=np.nan_to_num(first.x0), notes=notes)


def _unrounded(step: float) -> tuple[float, tuple[str, ...]]:
    """The rate of a step with six decimals, such as 1024 Hz for 0.000977: the nearest usual one that rounds to it."""
    if step != round(step, 6):
        return 1 / step, ()
    nearest = _USUAL_RATES[np.abs(1 / _USUAL_RATES - step).argmin()]
    fs = FoundRate(
        nearest if abs(1 / nearest - step) <= 1.001 * _ROUNDING else 1 / step, inferred=step < 1e3 * _ROUNDING
    )
    doubtful = fs.inferred or abs(fs * step - 1) > 1e-9
    return fs, (f"Delta_X is rounded to {step:.6f} s; took {fs:g} Hz, which --fs may correct.",) * doubtful
