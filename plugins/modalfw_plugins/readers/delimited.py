"""CSV and other delimited text: one row a sample, one column a channel."""

import re
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from itertools import islice, zip_longest
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from pyarrow import csv

from modalfw import InputError
from modalfw.io import check_size
from modalfw.tables import Wanted, table_arguments
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.cells import EMPTY_CELLS, cells_of, is_number
from modalfw_plugins.readers.headings import rate_in, start_in
from modalfw_plugins.readers.layout import Layout, delimiter_of, find_layout
from modalfw_plugins.readers.splitting import Pieces
from modalfw_plugins.readers.text import TextFile

_BAD_CELL = re.compile(r"column #(\d+).*invalid value '(.*)'", re.DOTALL)
_RAGGED = re.compile(r"Expected \d+ columns")
_SPACE = ord(" ")
_TAIL_BYTES, _TAIL_LINES = 1 << 18, 1000  # chosen: the longest footer
_USUAL_VALUE = 8  # characters, for the size of a file whose rows do not tell


class DelimitedReader(PickingReader):
    unpacks = True

    def split(self, path: Path, rows: int) -> Pieces:
        """Each piece starts with the file's header."""
        file = TextFile(path)
        layout = _layout(file)
        check_size(min(rows * len(layout.labels), file.size / 2))
        every = (line for block in file.blocks() for line in block.removesuffix("\n").split("\n"))
        header = list(islice(every, len(layout.above)))
        lines = filter(str.strip, every) if len(layout.labels) > 1 else every  # in a single column, that is a gap
        while piece := list(islice(lines, rows)):
            yield len(piece), "\n".join(header + piece + [""] * (len(piece) == rows)).encode("utf-8-sig")

    def read(self, path: Path) -> dict[str, Any]:
        return text_arguments(path, self.wanted)

    def cells(self, path: Path) -> Iterator[pa.Table]:
        file, delimiter = TextFile(path), ""
        for block in file.blocks():
            check_size(file.size / _USUAL_VALUE)
            delimiter = delimiter or delimiter_of(block.split("\n"))
            yield _cells(block.replace("\u2212", "-"), delimiter)


def _cells(block: str, delimiter: str) -> pa.Table:
    import pyarrow.compute as pc

    try:
        text = _single_spaced(block.encode()) if delimiter == " " else block.encode()
        names = [f"f{index}" for index in range(len(cells_of(block.partition("\n")[0], delimiter)) or 1)]
        as_text = csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string()))
        reading = csv.ReadOptions(column_names=names, use_threads=False, block_size=len(text) + 1)
        table = csv.read_csv(pa.BufferReader(text), reading, csv.ParseOptions(delimiter=delimiter), as_text)
        padded = any(blank in block for blank in " \t\xa0" if blank != delimiter)
        columns = list(map(pc.utf8_trim_whitespace, table.columns)) if padded else table.columns
    except pa.ArrowInvalid:  # rows differ in length
        rows = [cells_of(line, delimiter) for line in block.split("\n")]
        columns = [pa.array(column, pa.string()) for column in zip_longest(*rows, fillvalue="")]
    table = pa.table({f"f{index}": column for index, column in enumerate(columns)})
    return table.filter(pc.not_equal(pc.binary_join_element_wise(*columns, ""), "")) if columns else table


def text_arguments(path: Path, wanted: Wanted) -> dict[str, Any]:
    file = TextFile(path)
    layout = _layout(file)
    check_size(file.size / layout.characters_per_value)
    try:
        table, notes = _parse(file, layout)
    except pa.ArrowInvalid as error:
        raise InputError(_cause(str(error), layout)) from error
    columns = [
        _numbers_if_all(column, layout.decimal_mark) if numeric is None else column
        for column, numeric in zip(table.columns, layout.form.numeric, strict=True)
    ]
    found = table_arguments(columns, layout.labels, wanted, start=start_in(layout.above), warnings=layout.notes + notes)
    return found | {"fs": found.get("fs") or rate_in(layout.above)}


def _layout(file: TextFile) -> Layout:
    with closing(file.blocks()) as blocks:
        try:
            return find_layout(next(blocks, ""))
        except InputError:
            check_size(file.size / _USUAL_VALUE)
            raise


def _parse(file: TextFile, layout: Layout) -> tuple[pa.Table, list[str]]:
    """Arrow reads the file itself if it can, and else a tidied copy in memory."""
    if file.is_plain:
        with pa.OSFile(str(file.path)) as source:
            start = sum(map(len, file.head.splitlines(keepends=True)[: len(layout.above)]))
            end, notes = _end_of_samples(source, start, layout, file.encoding)
            if layout.delimiter != " ":
                with suppress(pa.ArrowInvalid):
                    return _table(source.get_stream(start, end - start), layout), notes
    text, notes = _tidied(file, layout)
    end, footer = _end_of_samples(pa.BufferReader(text), 0, layout, "utf_8")
    try:
        return _table(pa.BufferReader(text[:end]), layout), notes + footer
    except pa.ArrowInvalid as error:
        if not _RAGGED.search(str(error)):
            raise

    ragged: list[Any] = []

    def set_aside(row: Any) -> str:
        """A remark is passed over, but never a row that may hold samples."""
        first = next((cell.strip(' "') for cell in row.text.split(layout.delimiter) if cell.strip(' "')), "")
        leads = layout.form.numeric[0] or layout.form.stamped
        numbers = any(is_number(cell.strip()) for cell in row.text.split(layout.delimiter))
        if numbers and not first.startswith("#") and not (leads and first[0].isalpha() and not is_number(first)):
            ragged.append(row)
        return "skip"

    table = _table(pa.BufferReader(text[:end]), layout, set_aside)
    for row in ragged:
        raise InputError(
            f"The row {row.text[:60]!r} has {row.actual_columns} cells, and the others have {row.expected_columns}."
        )
    return table, notes + footer


def _end_of_samples(source: pa.NativeFile, start: int, layout: Layout, encoding: str) -> tuple[int, list[str]]:
    size = source.size()
    offset = max(start, size - _TAIL_BYTES)
    raw = source.read_at(size - offset, offset).splitlines(keepends=True)
    raw = raw[offset > start :] or raw  # the first may be part of a line
    lines = [line.decode(encoding, errors="replace") for line in raw[-_TAIL_LINES:]]
    if not (count := layout.footer(lines)):
        return size, []
    if count == len(lines):
        check_size(size / _USUAL_VALUE)
        raise InputError(
            f"It ends in much that is no row of samples, such as {lines[-1].strip()[:30]!r}; cut that off."
        )
    note = f"Left out what follows the samples, from {lines[-count].strip()[:60]!r} on."
    return size - sum(map(len, raw[-count:])), [note]


def _tidied(file: TextFile, layout: Layout) -> tuple[pa.Buffer, list[str]]:
    """The rows in UTF-8, without repeats of the header."""
    worded = {line: max(filter(str.isalpha, line)) for line in layout.above if any(map(str.isalpha, line))}
    repeats, tidy = dict.fromkeys(worded, 0), pa.BufferOutputStream()
    for number, block in enumerate(file.blocks()):
        check_size(file.size / layout.characters_per_value)
        block = "\n" + (block if number else block.split("\n", len(layout.above))[-1]).replace("\u2212", "-")
        for line, letter in worded.items():
            if letter in block:  # far quicker to look for than the line
                block, found = re.subn(f"\n{re.escape(line)}(?=\n)", "", block)
                repeats[line] += found
        tidy.write(_single_spaced(block[1:].encode()) if layout.delimiter == " " else block[1:].encode())
    most = max(repeats.values(), default=0)
    return tidy.getvalue(), [f"Passed over {most} repeats of the header among the samples."] if most else []


def _single_spaced(text: bytes) -> np.ndarray:
    """Columns that are aligned with blanks, as Arrow takes them: one space between cells and none around a row."""
    codes = np.frombuffer(text.replace(b"\t", b" "), np.uint8)
    codes = codes[(codes != _SPACE) | np.r_[False, codes[:-1] > _SPACE][: len(codes)]]
    return codes[(codes != _SPACE) | np.r_[codes[1:] > _SPACE, False][: len(codes)]]


def _table(body: pa.NativeFile, layout: Layout, on_ragged: Callable[[Any], str] | None = None) -> pa.Table:
    types = {str(index): pa.float64() if numeric else pa.string() for index, numeric in enumerate(layout.form.numeric)}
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
        return f"It is not a table of numbers ({message[:100]!r})."
    column = layout.labels[int(match[1])].name or int(match[1]) + 1
    return (
        f"Column {column!r} holds {match[2][:40]!r}, which is not a number such as -1{layout.decimal_mark}25; "
        "mend the cell, or empty it to mark a gap."
    )
