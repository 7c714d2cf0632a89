"""Excel workbooks. The sheet that holds the samples is read as delimited text would be."""

import csv
import warnings
import zipfile
from contextlib import closing
from dataclasses import dataclass
from datetime import datetime, timedelta
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import openpyxl

from modalfw import InputError, option
from modalfw.io import check_size, parsed_as
from modalfw.tables import listed
from modalfw_plugins.readers.base import Options, PickingReader
from modalfw_plugins.readers.delimited import text_arguments

_BYTES_PER_CELL = 40  # of XML, for a number of ten digits
_FEWEST_ROWS, _HEAD_ROWS = 128, 400  # chosen: with numbers, among a sheet's first rows; a list of sensors has fewer
_GEOMETRY_SHEETS = {"sensors coordinates", "points coordinates"}


@dataclass(frozen=True)
class SheetOptions(Options):
    sheet: str | int | None = option(None, "The name of the sheet that holds the record.")


class WorkbookReader(PickingReader):
    declared = SheetOptions

    def read(self, path: Path) -> dict[str, Any]:
        with TemporaryDirectory() as folder:
            with parsed_as("an Excel workbook"), warnings.catch_warnings(action="ignore"):
                with zipfile.ZipFile(path) as archive:
                    check_size(sum(member.file_size for member in archive.infolist()) / _BYTES_PER_CELL)
                book = openpyxl.load_workbook(path, read_only=True, data_only=True)
                with closing(book), Path(folder, "sheet.csv").open("w", encoding="utf-8-sig", newline="") as file:
                    sheet = _chosen(book, self.options.sheet, path.suffix.lower())
                    width = max(map(len, islice(sheet.values, _HEAD_ROWS)), default=0)
                    rows = sheet.iter_rows(max_col=width, values_only=True)
                    csv.writer(file, delimiter=";").writerows(map(_text, row) for row in rows)
            return text_arguments(Path(folder, "sheet.csv"), self.wanted)


def _chosen(book: Any, name: str | int | None, suffix: str) -> Any:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    for sheet in sheets.values():
        sheet.reset_dimensions()  # some writers state them wrongly
    if name is not None:
        if str(name) not in sheets:
            raise InputError(f"It has no sheet {name!r}, only {listed(list(sheets))}.")
        return sheets[str(name)]
    if _GEOMETRY_SHEETS & {title.strip().casefold() for title in sheets}:
        raise InputError("It holds no vibration record, but a geometry; give it with --geometry.")
    long = [title for title, sheet in sheets.items() if _rows_with_numbers(sheet) >= _FEWEST_ROWS]
    if not long:
        raise InputError(f"It holds no vibration record: no sheet starts with {_FEWEST_ROWS} rows of numbers.")
    if long[1:]:
        raise InputError(
            f"It has several sheets of numbers, {listed(long)}; choose one with --option {suffix}.sheet=NAME."
        )
    return sheets[long[0]]


def _rows_with_numbers(sheet: Any) -> int:
    rows = islice(sheet.values, _HEAD_ROWS)
    return sum(any(str(cell).lstrip("+-")[:1].isdigit() for cell in row) for row in rows)


def _text(cell: Any) -> str:
    if isinstance(cell, timedelta):
        cell = (datetime.min + cell).time()
    return "" if cell is None else " ".join(str(cell).split())
