"""The cells of a small table as text: from delimited text, a workbook's first sheet, or a data frame."""

import csv
import re
from collections.abc import Callable, Sequence
from math import nan
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError
from modalfw.base.size_limits import check_size
from modalfw.io.file_errors import parsed_as

Row = Sequence[str]
HEAD_ROWS, _HEAD_BYTES = 50, 1 << 15  # chosen: in which the headings must stand
_TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".dat")
_DELIMITERS = "\t;|,"  # the rarer in other roles, the earlier


def file_rows(path: Path) -> Callable[[int | None], list[Row]] | None:
    """What gives a file's first rows, or all of them. None if it cannot be a table of frequencies."""
    if not path.is_file():
        return None
    if path.suffix.lower() == ".xlsx":
        return lambda count: _workbook_rows(path, count)
    if path.suffix.lower() not in _TEXT_SUFFIXES:
        return None
    with path.open("rb") as file:
        head = file.read(_HEAD_BYTES)
    if not re.search(rb"(?i)freq|hz|mode|\bfn?[_ ]?\d", head.replace(b"\0", b"")):
        return None
    from charset_normalizer import from_bytes

    def rows(count: int | None) -> list[Row]:
        check_size(0 if count else path.stat().st_size / 4)
        match = from_bytes(head, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=2).best()
        text = (head if count else path.read_bytes()).decode(match.encoding if match else "utf_8", "replace")
        lines = text.removeprefix("\ufeff").splitlines()
        sample = [line for line in lines[:HEAD_ROWS] if line.strip()][-5:]
        delimiter = next((one for one in _DELIMITERS if 2 * sum(one in line for line in sample) > len(sample)), " ")
        lines = [line.strip() for line in lines] if delimiter == " " else lines
        try:
            return list(csv.reader(lines[:count], delimiter=delimiter, skipinitialspace=True))
        except csv.Error as error:
            if count:
                return []
            raise InputError(f"It is not a table: {error}.") from error

    return rows


def _workbook_rows(path: Path, count: int | None) -> list[Row]:
    from openpyxl import load_workbook

    with parsed_as("a workbook"), path.open("rb") as file:
        sheet = load_workbook(file, read_only=True, data_only=True).worksheets[0]
        return [list(map(_text, row)) for row in sheet.iter_rows(max_row=count, values_only=True)]


def frame_rows(frame: Any) -> Callable[[int | None], list[Row]]:
    if frame.index.dtype.kind == "M" or frame.index.name:
        frame = frame.reset_index(names=frame.index.name or "time")
    return lambda count: [list(map(_text, row)) for row in (frame.columns, *frame.iloc[:count].to_numpy(object))]


def number_in(cell: str, grouping: str = "") -> float:
    """NaN if there is none. A `grouping` mark or a space may stand between thousands."""
    if grouping and (whole := re.match(rf"[-+]?[1-9]\d{{0,2}}([{grouping}\s]\d{{3}})+(?!\d)", cell)):
        cell = re.sub(rf"[{grouping}\s]", "", whole[0]) + cell[whole.end() :]
    try:
        return float(cell.replace(",", ".").removesuffix("Hz").rstrip("% "))
    except ValueError:
        return nan


def _text(cell: Any) -> str:
    return "" if cell is None or str(cell) in ("nan", "NaT", "<NA>") else str(cell)
