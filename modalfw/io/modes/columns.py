"""The cells below a table's headings, as numbers and labels. Arrow does the work, since a model has millions."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from modalfw.base.errors import InputError
from modalfw.io.modes.headings import NUMBER, Heading

_EMPTY = pa.array(["", "-", "--", "na", "n/a", "#n/a", "nan", "null", "none"])
_LIKE_A_NUMBER = r"^([-+]?[.,]?\d[^\s/:-]*|\S*\d[eE]-\d+|#[A-Z/0]+[!?])$"  # so that a mistyped one is reported
_SAMPLE = 1000  # chosen: rows that show the decimal mark
_SUMMARY = r"^(# |(total|sum|mean|average|max|maximum|min|minimum):?$|(modal|effective|generali[sz]ed) mass)"
_FIGURE = r"^((natural |eigen)?freq|damping|period|zeta|omega|fn?\W+hz|fn$)"
_TITLE = r"^mode(\b|[_\d])"


class Columns:
    def __init__(self, headings: Sequence[Heading], cells: pa.Table) -> None:
        self.headings, self._cells = headings, cells

    def __len__(self) -> int:
        return self._cells.num_rows

    def having(self, *roles: str) -> list[int]:
        """The columns of these roles, in the roles' order."""
        return [index for role in roles for index, heading in enumerate(self.headings) if heading.role == role]

    def first(self, *roles: str) -> int | None:
        return next(iter(self.having(*roles)), None)

    def where(self, rows: np.ndarray) -> "Columns":
        return self if rows.all() else Columns(self.headings, self._cells.filter(rows))

    def rows(self, wanted: np.ndarray) -> list[list[str]]:
        return [list(row) for row in zip(*self._cells.filter(wanted).to_pydict().values(), strict=True)]

    def has_cells(self, column: int) -> bool:
        return bool(pc.any(pc.not_equal(self._cells[column], "")).as_py())

    def are_numbers(self, column: int) -> np.ndarray:
        cells = self._cells[column]
        try:
            return np.isfinite(cells.cast(pa.float64()).to_numpy())
        except pa.ArrowInvalid:
            return _match(cells, f"^{NUMBER} ?(%|[Hh][Zz])?$")

    def are_remarks(self, values: Sequence[int]) -> np.ndarray:
        """Rows with no number in these columns, or that start as a title, a summary or a row of frequencies does."""
        filled = np.zeros(len(self), bool)
        for column in values:
            filled |= self.are_numbers(column)
            filled[~filled] = _match(self._cells[column].filter(~filled), _LIKE_A_NUMBER)
            if filled.all():
                break
        names, rows = self.labels(0)
        starts = [_SUMMARY, _FIGURE] + [_TITLE] * (self.headings[0].role != "mode")
        return ~filled | _match(pa.array(names, pa.string()), f"(?i){'|'.join(starts)}")[rows]

    def numbers(self, column: int) -> np.ndarray:
        """NaN for an empty cell."""
        cells = self._cells[column]
        try:
            values = cells.cast(pa.float64()).to_numpy()
        except pa.ArrowInvalid:
            values = self._as_written(column)
        return np.where(np.isfinite(values), values, np.nan)

    def labels(self, column: int, fill_down: bool = False) -> tuple[list[str], np.ndarray]:
        """The different cells in order of appearance, and which of them each row has."""
        coded = self._cells[column].dictionary_encode().combine_chunks()
        names, rows = coded.dictionary.to_pylist(), coded.indices.to_numpy()
        if fill_down and "" in names[1:]:
            blank = names.index("")
            rows = rows[np.maximum.accumulate(np.where(rows != blank, np.arange(len(rows)), 0))]
            return names[:blank] + names[blank + 1 :], rows - (rows > blank)
        return names, rows

    def _as_written(self, column: int) -> np.ndarray:
        cells, heading = self._cells[column], self.headings[column].text or column + 1
        good = self.are_numbers(column)
        for cell in cells.filter(~good & ~pc.is_in(pc.utf8_lower(cells), _EMPTY).to_numpy())[:1].to_pylist():
            raise InputError(f"Column {heading!r} holds {cell[:40]!r}, which is not a number; mend the cell.")
        beside = (cells, *self._cells[:_SAMPLE].columns)
        if _match(cells, ",").any() and any(_match(other, r"^[-+]?\d+\.\d+$").any() for other in beside):
            raise InputError(f"Column {heading!r} has commas, and other numbers points; use no mark for thousands.")
        plain = pc.replace_substring(pc.utf8_rtrim(pc.if_else(good, cells, "nan"), "% HhZz"), ",", ".")
        in_percent = pc.ends_with(cells, "%").to_numpy() & (not self.headings[column].in_percent)
        return plain.cast(pa.float64()).to_numpy() / np.where(in_percent, 100, 1)


def _match(cells: pa.Array | pa.ChunkedArray, pattern: str) -> np.ndarray:
    return np.asarray(pc.match_substring_regex(cells, pattern), bool)
