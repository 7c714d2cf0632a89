"""How a delimited text file is laid out, judged from its first lines."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate, pairwise

from modalfw import InputError
from modalfw.tables import Label, quantity_of

HEAD_BYTES = 1 << 20
EMPTY_CELLS = ("", " ", "  ", "-", "--", "NA", "N/A", "n/a", "#N/A", "null", "NULL", "None")
_HEAD_LINES = 400
_WIDEST_ROW = 1 << 16  # bytes; the most channels that a record takes need fewer
_DELIMITERS = "\t;|, "  # the rarer in other roles, the earlier
_NUMBER = re.compile(r"[+-]?((\d+[.,]?\d*|[.,]\d+)(e[+-]?\d+)?|nan|inf|infinity)", re.IGNORECASE)
_DATA_LIKE = re.compile(r"\d|^#[A-Z]+[!?]")
_BLANK_SEPARATED = re.compile(r'"[^"]*"|[^\s(\[]\S*\s[(\[][^\s)\]]+[)\]]|\S+')
_INTEGER = re.compile(r"\d+")
_COMMA_NUMBER = re.compile(r"[+-]?\d+(,\d+)?(e[+-]?\d+)?", re.IGNORECASE)

Row = list[str]


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal_mark: str
    labels: list[Label]  # one a column; blank without a header
    numeric: list[bool | None]  # one a column; False for text, which includes timestamps; None if empty so far
    start: int  # the byte at which the samples begin
    bytes_per_row: float
    notes: list[str]


def find_layout(head: bytes) -> Layout:
    raw = head.splitlines(keepends=True)[:_HEAD_LINES]
    if len(head) == HEAD_BYTES:
        raw = raw[:-1]  # it may be cut short
    lines = [line.decode("utf-8-sig", errors="replace").rstrip("\r\n") for line in raw]
    if max(map(len, head.splitlines()[:9]), default=0) > _WIDEST_ROW and head.isascii():
        raise InputError("Its rows are far too long to be samples; transpose it, to one row a sample.")
    delimiter = _delimiter(lines)
    rows = [_cells(line, delimiter) for line in lines]
    width, samples = _commonest_rows(rows)
    if not samples:
        raise InputError("It has no rows of numbers; a record is UTF-8 text with one row a sample.")
    numeric = [_is_numeric(column) for column in zip(*samples, strict=True)]
    first = _first_sample(rows, numeric)
    cells = [cell for row in rows[first:] for cell in row]
    commas = sum(is_number(cell) for cell in cells if "," in cell)
    commas = commas > 0 and commas > sum(is_number(cell) for cell in cells if "." in cell)
    if delimiter == " ":  # headings that hold blanks are set apart by more than one
        for index, line in enumerate(lines[:first]):
            if len(rows[index]) != width == len(headings := re.split(r"\s{2,}|\t", line.strip("#% \t"))):
                rows[index] = headings
    labels = _labels(rows[:first], width, used=sum(map(any, zip(*samples, strict=True))))
    above = [line.strip() for line in lines[:first] if line.strip()]
    unused = above[-1:] if not any(label.name for label in labels) else []
    offsets = [0, *accumulate(map(len, raw))]
    return Layout(
        delimiter,
        "," if commas else ".",
        labels,
        numeric,
        offsets[first],
        (offsets[-1] - offsets[first]) / (len(raw) - first),
        [f"Took no names from {line[:60]!r}, which does not fit its {width} columns." for line in unused],
    )


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell))


def _cells(line: str, delimiter: str) -> Row:
    if delimiter == " ":  # any run of blanks; a unit in brackets stays with its name
        return [cell.strip('"') for cell in _BLANK_SEPARATED.findall(re.sub(r"^\s*([#%])\s*", r"\1", line))]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=delimiter), [])]
    except csv.Error:  # not text
        return []


def _commonest_rows(rows: list[Row]) -> tuple[int, list[Row]]:
    """The usual width of the rows that hold numbers, and those rows."""
    rows = [row for row in rows if any(map(is_number, row))]
    width = Counter(map(len, reversed(rows[-50:]))).most_common(1)[0][0] if rows else 0
    return width, [row for row in rows if len(row) == width]


def _delimiter(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()]
    last = filled[-50:]
    for delimiter in _DELIMITERS:
        width, rows = _commonest_rows([_cells(line, delimiter) for line in last])
        if width < 2 or 2 * len(rows) < len(last):
            continue
        if delimiter == "\t" and any(all(map(is_number, cell.split())) for cell in rows[0] if " " in cell):
            continue  # blanks and tabs are mixed
        if delimiter == "," and all(_COMMA_NUMBER.fullmatch(",".join(row)) for row in rows) and _one_column(filled):
            break
        return delimiter
    return ";"  # a single column


def _one_column(lines: list[str]) -> bool:
    """Rows such as `1,25` are two integers or one decimal number; only a header can tell."""
    headings = [line for line in lines if not _COMMA_NUMBER.fullmatch(line.strip())]
    if headings and headings[0] == lines[0]:
        return "," not in headings[-1]
    raise InputError(f"Rows such as {lines[-1]!r} may be one decimal number or two columns; add a header row.")


def _is_numeric(column: tuple[str, ...]) -> bool | None:
    filled = [cell for cell in column if cell not in EMPTY_CELLS][-50:]
    return 2 * sum(map(is_number, filled)) >= len(filled) if filled else None


def _first_sample(rows: list[Row], numeric: list[bool | None]) -> int:
    def is_sample(row: Row) -> bool:
        if len(row) != len(numeric):
            return False
        cells = [cell for cell, wanted in zip(row, numeric, strict=True) if wanted and cell not in EMPTY_CELLS]
        numbers = sum(map(is_number, cells))
        # A row of numbers with a bad cell is a sample too, so that the cell is reported.
        return numbers > 0 and (numbers == len(cells) or bool(_DATA_LIKE.search(row[0])))

    filled = [index for index, row in enumerate(rows) if any(row)]
    for position, (index, following) in enumerate(pairwise(filled)):
        if is_sample(rows[index]) and is_sample(rows[following]):
            above = rows[filled[position - 1]] if position else []
            numbered = len(above) != len(numeric) and _numbers_its_columns(rows[index], rows[following])
            return following if numbered else index
    raise InputError("It has fewer than two rows of numbers.")


def _numbers_its_columns(row: Row, following: Row) -> bool:
    """Whether the row is a header such as `0,1,2`: rising whole numbers over fractions."""
    cells = [cell for cell in row if is_number(cell)]
    if len(cells) < 2 or not all(map(_INTEGER.fullmatch, cells)):
        return False
    rising = all(int(left) < int(right) for left, right in pairwise(cells))
    return rising and not any(cell.lstrip("+-").isdigit() for cell in following[1:])


def _labels(above: list[Row], width: int, used: int) -> list[Label]:
    """Names and units, from the rows that span the table just above the samples."""
    names: list[Row] = []
    units = [""] * width
    for row in reversed([row for row in above if any(row)]):
        row = [row[0].lstrip("#% "), *row[1:]]
        if len(row) == width - 1 and used == width:  # R leaves out the heading of its row numbers
            row = ["", *row]
        filled = [cell for cell in row if cell]
        if filled and not any(units) and not names and _is_units_row(filled):
            units = _padded(row, width)
        elif len(filled) >= max(used - 1, min(used, 2) if row[0] else 1) and not any(row[width:]):
            names.append(_padded(row, width))
        elif names:
            break
    worded = [row for row in names if not any(map(is_number, row))]
    headings = (worded or names or [[""] * width])[0]
    return [Label.parse(heading, unit) for heading, unit in zip(headings, units, strict=True)]


def _is_units_row(cells: Row) -> bool:
    units = [cell for cell in cells if quantity_of(cell) or cell in EMPTY_CELLS or cell[0] + cell[-1] in ("[]", "()")]
    return 2 * len(units) > len(cells)


def _padded(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]
