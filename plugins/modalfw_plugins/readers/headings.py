"""What the rows above a table's samples say: names, units, the start and the rate."""

import re

from modalfw.tables import DATE, SECONDS, FoundRate, Label, plain, quantity_of
from modalfw_plugins.readers.cells import EMPTY_CELLS, Row, is_number

_STARTS = {"start", "started", "starting", "starttime", "startdate", "startzeit", "begin", "beginn", "t"}
_BESIDE_A_START = {"date", "time", "datetime", "timestamp", "datum", "zeit", "uhrzeit", "of", "at", "on", "utc"}
_BESIDE_A_START |= {"recorded", "recording", "record", "measurement", "acquisition", "test"}
_STAMP = re.compile(rf"{DATE}|\d\d?:\d\d")
_VALUE = r"\W*?(?:[(\[](\w+)[)\]]\W*?)?(\d+(?:[.,]\d+)?(?:e[+-]?\d+)?)(?![\d:]|[.,]\d)[ \t,;\"]*(\w*)"
_RATE = re.compile(rf"\W*(?:fs|sampl(?:e|ing)[ _]?(?:rate|frequency)){_VALUE}", re.IGNORECASE)
_STEP = re.compile(rf"\W*(?:dt|time[ _]?step|sampl(?:e|ing)[ _]?(?:interval|period)){_VALUE}", re.IGNORECASE)
_HERTZ = {"": 1.0, "hz": 1.0, "sps": 1.0, "khz": 1e3}


def labels_in(above: list[Row], width: int, used: int) -> list[Label]:
    """Names and units, from the rows that span the table just above the samples. `used` columns hold anything."""
    names: list[Row] = []
    units = [""] * width
    for row in reversed([row for row in above if any(row)]):
        row = [row[0].lstrip("#% "), *row[1:]]
        if len(row) == width - 1 and used == width:  # R leaves out the heading of its row numbers
            row = ["", *row]
        filled = [cell for cell in row if cell]
        if filled and not any(units) and all(map(_doubts, names)) and _is_units_row(filled):
            units = _padded(row, width)
        elif len(filled) >= max(used - 1, min(used, 2) if row[0] else 1) and not any(row[width:]):
            names.append(_padded(row, width))
        elif names:
            break
    if not names and len(set(units)) == width > 2:  # such as `sec, nanosec, x`
        names, units = [units], [""] * width
    headings = min(names, key=_doubts, default=[""] * width)
    return [Label.parse(heading, unit) for heading, unit in zip(headings, units, strict=True)]


def _doubts(row: Row) -> int:
    """Against a row's being the names: it holds numbers, or settings such as `dt = 10 ms`, or repeats itself."""
    filled = [cell for cell in row if cell]
    settings = all("=" in cell or _STAMP.search(cell) for cell in filled[1:] or filled)
    return 2 * any(map(is_number, filled)) + 2 * settings + (len(set(filled)) < len(filled))


def _is_units_row(cells: Row) -> bool:
    units = [cell for cell in cells if quantity_of(cell) or cell in EMPTY_CELLS or cell[0] + cell[-1] in ("[]", "()")]
    return 2 * len(units) > len(cells)


def _padded(row: Row, width: int) -> Row:
    return (row + [""] * width)[:width]


def start_in(lines: list[str]) -> str:
    """The date and time of the start, as written. That of an export, a calibration or the end is not taken."""
    found = []
    for line in lines:
        if stamp := _STAMP.search(line):
            words = set(Label(line[: stamp.start()]).words)
            if words <= _STARTS | _BESIDE_A_START:
                found.append((not stamp["date"], not words & _STARTS, line[stamp.start() :].strip(' \t,;"')))
    stamps = [stamp for *_, stamp in sorted(found, key=lambda one: one[:2])]
    times = [stamp for *_, stamp in sorted(found, key=lambda one: one[1]) if ":" in stamp]
    return " ".join(stamps[:1] + times[:1])


def rate_in(lines: list[str]) -> FoundRate | None:
    """From a line such as `Sample rate: 100 Hz`, or `dt = 10 ms`, which must have its unit."""
    for line in lines:
        if (match := _RATE.match(line) or _STEP.match(line)) and (number := float(match[2].replace(",", "."))):
            unit = plain(match[1] or match[3])
            if match.re is _RATE and unit in _HERTZ:
                return FoundRate(number * _HERTZ[unit])
            if match.re is _STEP and unit in SECONDS:
                return FoundRate(1 / (number * SECONDS[unit]))
    return None
