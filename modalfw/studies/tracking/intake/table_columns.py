"""What the columns of a table of frequencies hold, by their headings."""

import re
from collections.abc import Sequence
from itertools import groupby
from math import isfinite
from typing import NamedTuple

from modalfw.studies.tracking.intake.table_cells import Row, number_in
from modalfw.tables.labels import Label

_FREQUENCY = {"f", "fn", "freq", "frequency", "frequencies", "frequenz", "eigenfrequency", "hz", "mode"}
_DAMPING = {"damping", "damp", "zeta", "xi", "ζ", "ξ"}
_SPREAD = {"std", "sd", "sigma", "uncertainty"}
_OTHER = {"expected", "baseline", "sampling", "sample", "rate", "fs", "mac", "mpc", "shape", "amplitude", "cov", "grid"}
_WHEN = {"date", "datum", "day", "month", "week", "start"}
_LEVELS = {"rms", "peak", "max", "level", "std"}
_NAME = {"record", "name", "file", "test", "run", "id"}
_FILLERS = _FREQUENCY | _DAMPING | _SPREAD | {"ratio", "natural", "percent", "pct"}


class Column(NamedTuple):
    role: str  # one of FIGURES, or mode, time, name, temperature or other
    mode: str  # what tells its mode from the others, such as `2`
    heading: str

    @classmethod
    def of(cls, heading: str) -> "Column":
        label, tokens = Label.parse(heading), re.findall(r"[^\W\d_]+|\d+", heading.casefold())
        words, mode = set(tokens), " ".join(token for token in tokens if token not in _FILLERS)
        if tokens in (["mode"], ["mode", "number"], ["mode", "id"], ["mode", "no"]):
            role = "mode"
        elif label.quantity in ("temperature", "acceleration"):
            role = "temperature" if label.quantity == "temperature" else "other"
        elif words & _OTHER:
            role = "other"
        elif words & _DAMPING:
            role = "damping_std" if words & _SPREAD else "damping_ratio"
        elif words & _FREQUENCY and (label.quantity != "load" or "hz" in words):
            role = "frequency_std_hz" if words & _SPREAD else "frequency_hz"
        else:
            is_time = label.is_time and "end" not in words
            role = "time" if is_time or (words and words <= _WHEN) else "name" if words & _NAME else "other"
        return cls(role, mode, heading)


def holds_frequencies(headings: Row, rows: Sequence[Row]) -> bool:
    """Whether some columns are headed as frequencies and hold no swinging signal, and no other is a vibration."""
    if not any(re.search(r"(?i)f|hz|mode", heading) for heading in headings):
        return False
    columns = [Column.of(heading.strip()) for heading in headings]
    found, is_long = 0, any(column.role == "mode" for column in columns)
    for index, column in enumerate(columns):
        values = [value for row in rows if len(row) > index and isfinite(value := number_in(row[index]))]
        swings = sum(1 for _ in groupby(value < 0 for value in values)) > max(len(values) / 8, 2)
        if column.role == "frequency_hz" and values and max(values) > 0:
            if min(values) < 0 and len({value for value in values if value < 0}) > 1:
                return False
            found += 1
        elif column.role == "other" and not is_long:
            label = Label.parse(column.heading)
            found -= swings or (label.quantity == "acceleration" and not _LEVELS.intersection(label.words))
        elif column.role == "time" and len(values) > 2 and 0 < values[2] - values[1] < 0.5 and values[1] < 1e4:
            return False  # a record's seconds
    is_headed = not any(isfinite(number_in(heading)) for heading in headings)
    return found > 0 and is_headed
