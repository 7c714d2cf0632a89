"""How a delimited text file is laid out. Its samples are the longest run of rows of one form."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, pairwise

from modalfw import InputError
from modalfw.tables import Label
from modalfw_plugins.readers.cells import EMPTY_CELLS, Row, cells_of, is_number
from modalfw_plugins.readers.headings import labels_in

_HEAD_LINES, _LONG_HEAD_LINES = 400, 5000  # chosen: the first are enough unless the rows below them differ
_WIDEST_ROW = 1 << 16  # characters; the most channels that a record takes need fewer
_FOOTER_ROWS = 20  # chosen: the most that may look like samples below a footer's first line
_DELIMITERS = "\t;|, "  # the rarer in other roles, the earlier
_GROUPED, _HUNDREDS = re.compile(r"-?[1-9]\d{0,2}[.,]\d{3}"), re.compile(r"-?[1-9]\d\d")
_DATA_LIKE = re.compile(r"[-+\u2212]?[.,]?\d|#[A-Z/0]+[!?]")
_INTEGER = re.compile(r"\d+")
_COMMA_NUMBER = re.compile(r"[+-]?\d+(,\d+)?(e[+-]?\d+)?", re.IGNORECASE)


@dataclass(frozen=True)
class Form:
    """What a row of samples looks like."""

    numeric: list[bool | None]  # one a column; False for text, which includes timestamps; None if empty so far
    stamped: bool  # the first column is text that starts with a digit

    def fits(self, row: Row, strictly: bool = False) -> bool:
        """A row of numbers with a bad cell fits, though not strictly, so that the cell is reported."""
        if len(row) != len(self.numeric) or (self.stamped and row[0] and not _DATA_LIKE.match(row[0])):
            return False
        if not strictly and is_number(row[0]):
            return True
        cells = [cell for cell, wanted in zip(row, self.numeric, strict=True) if wanted and cell not in EMPTY_CELLS]
        numbers = sum(map(is_number, cells))
        return numbers > 0 and (numbers == len(cells) or (not strictly and bool(_DATA_LIKE.match(row[0]))))


@dataclass(frozen=True)
class Layout:
    delimiter: str
    decimal_mark: str
    labels: list[Label]  # one a column; blank without a header
    form: Form
    above: list[str]  # the lines before the samples
    characters_per_value: float
    notes: list[str]

    def footer(self, lines: list[str]) -> int:
        """How many of a file's last lines lie below its samples: summaries, remarks, or a row that was cut short."""
        count, samples, seen = 0, 0, False
        for number, line in enumerate(reversed(lines), 1):
            row = cells_of(line, self.delimiter) if len(line) <= _WIDEST_ROW else ["?"]
            if all(cell in EMPTY_CELLS for cell in row):
                continue
            if self.form.fits(row, strictly=not seen and not line.endswith(("\n", "\r"))):
                if (samples := samples + 1) > min(_FOOTER_ROWS, len(lines) // 2):
                    break
            elif not samples or not (_DATA_LIKE.match(row[0]) or line[0] == "#" or line.rstrip("\r\n") in self.above):
                count = number
            seen = True
        return count


def find_layout(head: str) -> Layout:
    """From a file's first lines."""
    lines = head.removesuffix("\n").split("\n")
    if len(lines) <= 2 * _HEAD_LINES:
        return _layout_of(lines[:_HEAD_LINES], len(lines) > _HEAD_LINES)
    with suppress(InputError):
        layout, probes = _layout_of(lines[:_HEAD_LINES], True), lines[:: len(lines) // 16]
        if 2 * sum(layout.form.fits(cells_of(line, layout.delimiter)) for line in probes) > len(probes):
            return layout
    return _layout_of(lines[:_LONG_HEAD_LINES], len(lines) > _LONG_HEAD_LINES)


def _layout_of(lines: list[str], goes_on: bool) -> Layout:
    if any(len(line) > _WIDEST_ROW and line.count(".") > _WIDEST_ROW / 64 for line in lines[:9]):
        raise InputError("Its rows are far too long to be samples; transpose it, to one row a sample.")
    lines = [line[:_WIDEST_ROW] for line in lines]
    delimiter = delimiter_of(lines)
    rows = [cells_of(line, delimiter) for line in lines]
    width, samples = _commonest_rows(rows)
    if not samples:
        raise InputError("It holds no vibration record: it has no rows of numbers.")
    numeric = [_is_numeric(column) for column in zip(*samples, strict=True)]
    stamped = not numeric[0] and 2 * sum(bool(_DATA_LIKE.match(row[0])) for row in samples) > len(samples)
    form = Form(numeric, stamped)
    first = _first_sample(rows, form, goes_on)
    for column in zip(*samples, strict=True):
        _check_marks(column)
    cells = [cell for row in rows[first:] for cell in row]
    commas = sum(is_number(cell) for cell in cells if "," in cell)
    commas = commas > 0 and commas > sum(is_number(cell) for cell in cells if "." in cell)
    if delimiter == " ":  # headings that hold blanks are set apart by more than one
        for index, line in enumerate(lines[:first]):
            if len(rows[index]) != width == len(headings := re.split(r"\s{2,}|\t", line.strip("#% \t"))):
                rows[index] = headings
    labels = labels_in(rows[:first], width, used=sum(map(any, zip(*samples, strict=True))))
    above = [line.strip() for line in lines[:first] if line.strip()]
    unused = above[-1:] if not any(label.name for label in labels) else []
    notes = [f"Took no names from {line[:60]!r}, which does not fit its {width} columns." for line in unused]
    passed = [index for index, row in enumerate(rows[:first]) if len(row) == width < 2 * sum(map(is_number, row))]
    if passed and rows[passed[-1]] != [label.name for label in labels]:
        notes.append(f"Passed over rows of numbers above the samples, down to {lines[passed[-1]][:60]!r}.")
    length = float(sorted(map(len, lines[first:]))[(len(lines) - first) // 2] + 1)
    return Layout(delimiter, "," if commas else ".", labels, form, lines[:first], length / width, notes)


def _commonest_rows(rows: list[Row]) -> tuple[int, list[Row]]:
    """The usual width of the rows that hold numbers, and those rows."""
    rows = [row for row in rows if any(map(is_number, row))]
    width = Counter(map(len, reversed(rows[-50:]))).most_common(1)[0][0] if rows else 0
    return width, [row for row in rows if len(row) == width]


def delimiter_of(lines: list[str]) -> str:
    filled = [line for line in lines if line.strip()]
    last = filled[-50:]
    for delimiter in _DELIMITERS:
        width, rows = _commonest_rows([cells_of(line, delimiter) for line in last])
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


def _check_marks(column: tuple[str, ...]) -> None:
    """Among values such as 784, 1,245 is rather a thousand than a fraction."""
    marked = (cell for cell in column if "." in cell or "," in cell)
    grouped = (example := next(marked, "")) and all(map(_GROUPED.fullmatch, chain([example], marked)))
    if grouped and sum(bool(_HUNDREDS.fullmatch(cell)) for cell in column) > len(column) / 20:
        raise InputError(f"Numbers such as {example!r} seem to have a mark for thousands; save the file without it.")


def _is_numeric(column: tuple[str, ...]) -> bool | None:
    filled = [cell for cell in column if cell not in EMPTY_CELLS][-50:]
    return 2 * sum(map(is_number, filled)) >= len(filled) if filled else None


def _first_sample(rows: list[Row], form: Form, goes_on: bool) -> int:
    """Of the longest table. Another one begins under each new header."""
    tables: list[list[int]] = [[]]
    for index, row in enumerate(rows):
        if form.fits(row):
            tables[-1].append(index)
            continue
        amid_samples = len(tables[-1]) > _FOOTER_ROWS and index == tables[-1][-1] + 1
        if tables[-1] and not amid_samples and _is_header(row, len(form.numeric)) and row not in rows[:index]:
            tables.append([])
    table = tables[-1] if goes_on and len(tables[-1]) > _FOOTER_ROWS else max(tables, key=len)
    filled, longest = [index for index, row in enumerate(rows) if any(row)], set(table)
    for position, (index, following) in enumerate(pairwise(filled)):
        if index in longest and following in longest:
            above = rows[filled[position - 1]] if position else []
            numbered = len(above) != len(form.numeric) and _numbers_its_columns(rows[index], rows[following])
            return following if numbered else index
    raise InputError("It has fewer than two rows of numbers.")


def _is_header(row: Row, width: int) -> bool:
    words = [cell for cell in row if cell not in EMPTY_CELLS]
    return len(row) == width and len(set(words)) > max(1, width // 2) and not any(map(_DATA_LIKE.match, words))


def _numbers_its_columns(row: Row, following: Row) -> bool:
    """Whether the row is a header such as `0,1,2`: rising whole numbers over fractions."""
    cells = [cell for cell in row if is_number(cell)]
    if len(cells) < 2 or not all(map(_INTEGER.fullmatch, cells)):
        return False
    rising = all(int(left) < int(right) for left, right in pairwise(cells))
    return rising and not any(cell.lstrip("+-").isdigit() for cell in following[1:])
