"""A table of frequencies from another tool: a row for each record, or one for each record and mode."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cache, cached_property
from hashlib import blake2b
from math import isfinite, nan
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.units import in_celsius
from modalfw.studies.tracking.intake.table_cells import HEAD_ROWS, Row, file_rows, frame_rows, number_in
from modalfw.studies.tracking.intake.table_columns import Column, holds_frequencies
from modalfw.studies.tracking.observation import FIGURES, Observation, moment_of
from modalfw.tables.choice import listed
from modalfw.tables.dates import DATE, start_times
from modalfw.tables.labels import Label, loosely

_UNIX_TIMES = 1e8, 5e9  # seconds: 1973 to 2128

_SUMMARIES = {"mean", "average", "median", "min", "max", "std", "total", "count"}


class FrequencyTable:
    def __init__(self, name: str, rows: Sequence[Row], temperature: str | None, day_first: bool | None) -> None:
        """The first of the `rows` holds the headings."""
        self._name, self._day_first = name, day_first
        self._columns = [Column.of(heading.strip()) for heading in rows[0]]
        self._at: defaultdict[str, list[int]] = defaultdict(list)
        for index, column in enumerate(self._columns):
            self._at[column.role].append(index)
        blank = [""] * len(self._columns)
        self._rows = [
            row if len(row) >= len(blank) else [*row, *blank] for row in rows[1:] if any(row) and row != rows[0]
        ]
        if not self._at["time"] and self._columns[0].role == "other" and re.search(DATE, self._rows[0][0]):
            self._at["time"] = [0]
        self._rows = [row for row in self._rows if not self._is_remark(row)]
        self._contents: set[str] = set()
        has_commas = any("," in row[index] for row in self._rows[:HEAD_ROWS] for index in self._at["frequency_hz"])
        self._grouping = "." if has_commas else ","
        self._keys = self._at["time"] + self._at["name"]
        self._percent = set(filter(self._is_percent, self._at["damping_ratio"]))
        further = (index for index in self._at["other"] + self._at["temperature"] if self._columns[index].heading)
        self.further = {loosely(self._columns[index].heading): index for index in further}
        self._thermometers = [self.column(temperature)] if temperature else self._at["temperature"]

    def column(self, name: str) -> int:
        if loosely(name) not in self.further:
            raise InputError(
                f"The table has no column {name!r}; its further ones are {listed([*self.further]) or 'none'}."
            )
        return self.further[loosely(name)]

    def observations(self, lacks: Callable[[list[str]], list[bool]], origin: dict[str, Any]) -> Iterator[Observation]:
        """Those whose `content` a run `lacks`: their cells, and their place unless the cells date or name them."""
        groups, repeats, contents = list(self._grouped()), Counter[str](), []
        for number, rows in groups:
            repeats[text := "\n".join(["\t".join(row) for row in rows])] += 1
            contents.append(_digest(f"{text} {repeats[text] if self._keys else number}"))
        self._contents = set(contents)
        # All are made first, so that a bad cell lets none in.
        new = zip(groups, contents, lacks(contents), strict=True)
        return iter(
            [self._observation(*group, origin | {"content": content}) for group, content, lacked in new if lacked]
        )

    def has(self, one: Observation) -> bool:
        """Whether it is one of the `observations`, new or not."""
        return one.origin.get("content") in self._contents

    def _observation(self, number: int, rows: list[Row], origin: dict[str, Any]) -> Observation:
        first, modes = rows[0], [mode for row in rows for mode in self._modes(number, row)]
        modes.sort(key=lambda mode: mode[1][0])
        degrees = [
            float(in_celsius(np.array(value), Label.parse(self._columns[index].heading).unit))
            for index in self._thermometers
            if isfinite(value := number_in(first[index]))
        ]
        when = " ".join(first[index].strip() for index in self._at["time"]).strip()
        times = _readings(when)
        times = (times[not self._day_first],) if len(times) == 2 and self._day_first is not None else times
        name = next((first[index].strip() for index in self._at["name"]), "") or when
        fingerprint = _digest(f"{times[0]} {[figures[0] for _, figures in modes]}") if times else None
        readings = {name: number_in(first[index], self._grouping) for name, index in self.further.items()}
        return Observation(
            name if name and (times or self._is_long) else f"{name or self._name}, row {number}",
            times[0] if len(times) == 1 else None,
            sum(degrees) / len(degrees) if degrees else None,
            (),
            np.array([figures for _, figures in modes]).reshape(-1, len(FIGURES)),
            np.zeros((len(modes), 0)),
            np.zeros((len(modes), 0)),
            origin={**origin, "fingerprint": fingerprint, "table": True, "version": None},
            possible_start_times=times if len(times) == 2 else (),
            labels=tuple(label for label, _ in modes) if any(label for label, _ in modes) else (),
            covariates={name: value for name, value in readings.items() if isfinite(value)},
        )

    @property
    def _is_long(self) -> bool:
        """Whether each mode has a row of its own."""
        return len(self._at["frequency_hz"]) == 1 and bool(self._at["mode"] or self._at["name"])

    def _grouped(self) -> Iterator[tuple[int, list[Row]]]:
        """Each record's first row, from 1, and its rows."""
        if self._is_long and not self._keys:
            raise InputError("The table has a row for each mode, but no column with each record's time or name.")
        if len(self._at["frequency_hz"]) > 1 or not self._keys:
            yield from ((number, [row]) for number, row in enumerate(self._rows, 1))
            return
        groups: dict[tuple[str, ...], list[tuple[int, Row]]] = {}
        for number, row in enumerate(self._rows, 1):
            groups.setdefault(tuple([row[index] for index in self._keys]), []).append((number, row))
        for key, group in groups.items():
            if self._is_long or _readings(" ".join(key).strip()):
                yield group[0][0], [row for _, row in group]
            else:  # such as a month, which many records share
                yield from ((number, [row]) for number, row in group)

    def _modes(self, number: int, row: Row) -> Iterator[tuple[str | None, list[float]]]:
        """Each mode's label and FIGURES. A frequency of 0 or less is a tool's mark for a mode that it did not find."""
        for label, cells in self._layout:
            if (hz := number_in(row[cells[0]])) > 0 and isfinite(hz):
                figures = [hz, *(nan if index is None else number_in(row[index]) for index in cells[1:]), nan]
                if cells[2] in self._percent:
                    figures[2:4] = figures[2] / 100, figures[3] / 100
                own = row[self._at["mode"][0]].strip() if self._at["mode"] else ""
                yield label or own.removesuffix(".0") or None, figures
            elif re.search(r"\d", row[cells[0]]) and not hz <= 0 and "#" not in row[cells[0]]:
                heading = self._columns[cells[0]].heading
                raise InputError(f"Row {number} has {row[cells[0]][:40]!r} under {heading!r}, which is no frequency.")

    @cached_property
    def _layout(self) -> list[tuple[str | None, list[Any]]]:
        """For each mode its label, and the columns of its first four FIGURES."""
        own = {(column.role, column.mode): index for index, column in enumerate(self._columns)}
        modes = {index: self._columns[index].mode for index in self._at["frequency_hz"]}
        uses = Counter(modes.values())
        return [
            (
                (mode or None) if uses[mode] == 1 else f"column {index + 1}",
                [index, *(own.get((role, mode)) for role in FIGURES[1:4])],
            )
            for index, mode in modes.items()
        ]

    def _is_remark(self, row: Row) -> bool:
        """A row of units or of words alone, or one that sums up the others."""
        if not any(row[1:]) and not self._at["name"] and not re.search(r"\d|^(?i:nan?|-)$", row[0]):
            return True
        unit = row[self._at["frequency_hz"][0]].strip("[]() ")
        return row[0].strip(" :").casefold() in _SUMMARIES or unit.casefold() == "hz"

    def _is_percent(self, index: int) -> bool:
        """No structure that is monitored has a fifth of critical damping."""
        values = sorted(filter(isfinite, (number_in(row[index]) for row in self._rows[:1000])))
        return "%" in self._columns[index].heading or (bool(values) and values[len(values) // 2] > 0.2)


def read_table(
    source: Any, covariates: Sequence[str], temperature: str | None, day_first: bool | None
) -> FrequencyTable | None:
    """Of a path or a data frame. None if that is no such table, as with a record."""
    name, rows_of = (source.stem, file_rows(source)) if isinstance(source, Path) else ("table", frame_rows(source))
    head = rows_of(HEAD_ROWS) if rows_of else []
    for start, row in enumerate(head):
        if rows_of and holds_frequencies(row, head[start + 1 :]):
            table = FrequencyTable(name, rows_of(None)[start:], temperature, day_first)
            for covariate in covariates:
                table.column(covariate)
            return table
    return None


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def _readings(when: str) -> tuple[str, ...]:
    """In ISO 8601: none, one, or day first and month first."""
    if _UNIX_TIMES[0] < (seconds := number_in(when)) < _UNIX_TIMES[1]:
        return (f"{np.datetime64(round(seconds), 's')}+00:00",)
    if moment_of(when) and not when.isdigit():
        return (when.replace(" ", "T", 1),)
    if not (date := re.search(DATE, when)):
        return ()
    clock = "".join(time[len("2000-01-01") :] for time in _start_times(f"2000-01-01 {when[date.end() :]}"))
    return tuple(day + clock for day in _start_times(date[0]))


_start_times = cache(start_times)  # days and times of day repeat
