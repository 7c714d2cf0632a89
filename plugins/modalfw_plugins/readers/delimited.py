"""CSV and other delimited text: one row a sample, one column a channel."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from modalfw import InputError
from modalfw.io import check_size
from modalfw.tables import table_arguments
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.layout import EMPTY_CELLS, HEAD_BYTES, Layout, find_layout, is_number
from modalfw_plugins.readers.splitting import Pieces, split_text

_BAD_CELL = re.compile(r"column #(\d+).*invalid value '(.*)'", re.DOTALL)
_RAGGED = re.compile(r"Expected \d+ columns")
_SPACE, _BLOCK_BYTES = ord(" "), 1 << 20


class DelimitedReader(PickingReader):
    def split(self, path: Path, rows: int) -> Pieces:
        with path.open("rb") as file:
            layout = find_layout(file.read(HEAD_BYTES))
        return split_text(path, rows, layout.start, len(layout.labels))

    def read(self, path: Path) -> dict[str, Any]:
        with pa.OSFile(str(path)) as file:
            layout = find_layout(file.read(HEAD_BYTES))
            check_size(file.size() / layout.bytes_per_row * len(layout.labels))
            try:
                table, warnings = _parse(file, layout)
            except pa.ArrowInvalid as error:
                raise InputError(_cause(str(error), layout)) from error
        columns = [
            _numbers_if_all(column, layout.decimal_mark) if numeric is None else column
            for column, numeric in zip(table.columns, layout.numeric, strict=True)
        ]
        return table_arguments(columns, layout.labels, self.wanted, warnings=layout.notes + warnings)


def _parse(file: pa.OSFile, layout: Layout) -> tuple[pa.Table, list[str]]:
    def body() -> pa.NativeFile:
        stream = file.get_stream(layout.start, file.size() - layout.start)
        return _single_spaced(stream) if layout.delimiter == " " else stream

    try:
        return _table(body(), layout), []
    except pa.ArrowInvalid as error:
        if not _RAGGED.search(str(error)):
            raise

    # Rows of another width: remarks and a last row that was cut short are passed over, but no samples in between.
    text = body().read(file.size()).decode(errors="replace").rstrip("\r\n")
    ragged: list[Any] = []

    def set_aside(row: Any) -> str:
        ragged.append(row)
        return "skip"

    table = _table(pa.BufferReader(text.encode()), layout, set_aside)
    notes: list[str] = []
    for row in ragged:
        if row.text.startswith("#") or not any(is_number(cell.strip()) for cell in row.text.split(layout.delimiter)):
            continue
        if notes or not text.endswith(row.text):
            raise InputError(
                f"The row {row.text[:60]!r} has {row.actual_columns} cells, and the others have {row.expected_columns}."
            )
        notes.append(f"Left out the incomplete last row, {row.text[:60]!r}.")
    return table, notes


def _single_spaced(stream: pa.NativeFile) -> pa.NativeFile:
    """Columns that are aligned with blanks, as Arrow takes them: one space between cells and none around a row."""
    joined, rest = pa.BufferOutputStream(), b""
    while (block := stream.read(_BLOCK_BYTES)) or rest:
        text = rest + block
        end = max(text.rfind(b"\n"), text.rfind(b"\r")) + 1 if block else len(text)
        codes, rest = np.frombuffer(text[:end].replace(b"\t", b" "), np.uint8), text[end:]
        codes = codes[(codes != _SPACE) | np.r_[False, codes[:-1] > _SPACE][: len(codes)]]
        joined.write(codes[(codes != _SPACE) | np.r_[codes[1:] > _SPACE, False][: len(codes)]])
    return pa.BufferReader(joined.getvalue())


def _table(body: pa.NativeFile, layout: Layout, on_ragged: Callable[[Any], str] | None = None) -> pa.Table:
    types = {str(index): pa.float64() if numeric else pa.string() for index, numeric in enumerate(layout.numeric)}
    return csv.read_csv(
        body,
        csv.ReadOptions(column_names=list(types), use_threads=on_ragged is None),
        # In a single column, an empty line is an empty cell.
        csv.ParseOptions(delimiter=layout.delimiter, ignore_empty_lines=len(types) > 1, invalid_row_handler=on_ragged),
        csv.ConvertOptions(
            column_types=types, null_values=EMPTY_CELLS, strings_can_be_null=True, decimal_point=layout.decimal_mark
        ),
    )


def _numbers_if_all(text: pa.ChunkedArray, decimal_mark: str) -> pa.ChunkedArray:
    """A column that starts empty may be a sensor that came on late, or remarks."""
    import pyarrow.compute as pc

    try:
        return pc.replace_substring(pc.ascii_trim_whitespace(text), decimal_mark, ".").cast(pa.float64())
    except pa.ArrowInvalid:
        return text


def _cause(message: str, layout: Layout) -> str:
    if not (match := _BAD_CELL.search(message)):
        return f"It is not a table of numbers in UTF-8 text ({message[:100]!r})."
    column = layout.labels[int(match[1])].name or int(match[1]) + 1
    return (
        f"Column {column!r} holds {match[2][:40]!r}, which is not a number such as -1{layout.decimal_mark}25; "
        "mend the cell, or empty it to mark a gap."
    )
