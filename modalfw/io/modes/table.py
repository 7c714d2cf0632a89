"""Modes in a table: a row for each mode; a row for each mode and point (long); or columns for each mode (wide)."""

import re
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pyarrow as pa

from modalfw.base.errors import InputError
from modalfw.io.modes.columns import Columns
from modalfw.io.modes.headings import FREQUENCIES, KEYS, Heading, ModeHeading, heading_rows, is_number
from modalfw.io.modes.mode_set import ModeSet, Sensors
from modalfw.io.modes.table_points import Values, with_shapes
from modalfw.tables.labels import Label

_HEAD_ROWS = 40  # chosen: the headings lie among these
_OWN_SHAPE = "shape:"  # starts a channel's heading in our own export
_LARGEST_RATIO = 0.2  # chosen: damping without a unit is in percent if its median is higher


def from_cells(name: str, blocks: Iterator[pa.Table]) -> ModeSet | None:
    """None, after one block, if the headings are not those of modes."""
    try:
        blocks_read = [next(blocks)]
    except (InputError, StopIteration):  # the reader of records says what is wrong
        return None
    head = [list(row.values()) for row in blocks_read[0].slice(0, _HEAD_ROWS).to_pylist()]
    if not head:
        return None
    texts, below = heading_rows(head)
    headings = list(map(Heading.of, texts))
    if not (layout := _layout(headings, head, below)):
        return None
    cells = pa.concat_tables([*blocks_read, *blocks], promote_options="default").slice(below)
    cells = pa.table([column.fill_null("") for column in cells.columns], cells.column_names)
    columns = Columns(headings + [Heading.of("")] * (cells.num_columns - len(headings)), cells)
    return layout(name, columns, head[:below])


def _layout(headings: list[Heading], head: list[list[str]], below: int) -> Callable[..., ModeSet] | None:
    unknown, roles = [one.text for one in headings if not one.role], {one.role for one in headings}
    if any(Label.parse(text).is_time for text in unknown):
        return None
    keyed, has_frequency = bool(roles & {"node", "sensor", "direction"}), bool(roles.intersection(FREQUENCIES))
    in_a_row, numbered = _figure_row(head, FREQUENCIES), any(map(is_number, unknown))
    if any(ModeHeading.of(text).names_a_mode for text in unknown) or (keyed and numbered):
        return _wide
    if in_a_row and (keyed or len({*in_a_row[1]}) > 2):
        return _wide
    if (keyed or "position" in roles) and ("mode" in roles or has_frequency or (keyed and "shape" in roles)):
        return _long
    starts = any(is_number(cell) for row in head[below : below + 1] for cell in row)
    alone = roles <= {*FREQUENCIES, "other"} or (headings[0].role in FREQUENCIES and not numbered)
    return _by_mode if has_frequency and starts and (alone or roles & {"mode", "damping"}) else None


def _by_mode(name: str, columns: Columns, above: list[list[str]]) -> ModeSet:
    columns = _filled(columns, columns.having("mode", *FREQUENCIES, "damping", ""))
    found = _figures(name, columns, np.arange(len(columns)), len(columns))
    for number, uses in Counter(found.numbers.tolist()).most_common(1):
        if uses > 1:
            raise InputError(f"It has {uses} rows for mode {number}, and no column named node or sensor.")
    texts = [heading.text for heading in columns.headings]
    channels = [index for index, text in enumerate(texts) if text.casefold().startswith(_OWN_SHAPE)] or [
        index for index in columns.having("") if texts[index] and columns.are_numbers(index).any()
    ]
    if not channels:
        return found
    names = [texts[index][len(_OWN_SHAPE) * texts[index].casefold().startswith(_OWN_SHAPE) :] for index in channels]
    return replace(found, sensors=Sensors(names, np.column_stack(list(map(columns.numbers, channels))))).at_places()


def _long(name: str, columns: Columns, above: list[list[str]]) -> ModeSet:
    if not columns.having("shape"):  # then x, y and z are the motion
        headings = [one._replace(role="shape") if one.role == "position" else one for one in columns.headings]
        columns.headings = headings
    if not (shapes := columns.having("shape")):
        raise InputError("It has no column of shapes: name them ux, uy and uz, or value.")
    if columns.having(*FREQUENCIES):
        columns = _filled(columns, shapes + columns.having("mode", *FREQUENCIES))
        labels, modes = columns.labels(columns.having("mode", *FREQUENCIES)[0], fill_down=True)
        found = _figures(name, columns, modes, len(labels))
    else:
        remarks = columns.are_remarks(shapes)
        found, modes = _from_titles(name, above, columns.rows(remarks), remarks)
        columns = _filled(columns, shapes)
    values = [Values(modes, (one := columns.headings[i]).axis, one.part, columns.numbers(i)) for i in shapes]
    return with_shapes(found, columns, values)


def _from_titles(
    name: str, above: list[list[str]], between: list[list[str]], remarks: np.ndarray
) -> tuple[ModeSet, np.ndarray]:
    """For a table after each title such as `Mode 2, 4.31 Hz`: the modes, and that of each row which is no remark."""
    rows = np.r_[np.arange(-len(above), 0), np.flatnonzero(remarks)]
    titles = zip(rows, (ModeHeading.of(" ".join(row)) for row in above + between), strict=True)
    starts = [(row, title) for row, title in titles if title.frequency_hz >= 0]
    if not starts or starts[0][0] >= 0:
        raise InputError("It gives no frequencies: add a column named frequency.")
    used, modes = np.unique(np.searchsorted([row for row, _ in starts], np.flatnonzero(~remarks)), return_inverse=True)
    return _titled(name, [starts[index - 1][1] for index in used]), modes


def _wide(name: str, columns: Columns, above: list[list[str]]) -> ModeSet:
    rows = above + columns.rows(columns.are_remarks(range(1, len(columns.headings))))
    frequencies, dampings = (_figure_row(rows, roles) for roles in (FREQUENCIES, ("damping",)))
    stated = _row_values(frequencies, len(columns.headings))
    stated = frequencies[0].in_hz(stated) if frequencies else stated
    keys: dict[tuple[str, str, int], int] = {}
    uses: Counter[object] = Counter()
    titles: list[ModeHeading] = []
    firsts, shapes = [], []
    for index, heading in enumerate(columns.headings):
        title = ModeHeading.of(heading.text)
        if heading.role in KEYS and not (title.names_a_mode or stated[index] >= 0):
            continue
        if not (title.names_a_mode or stated[index] >= 0 or is_number(heading.text)):
            if title.axis is None or not titles:
                continue
            title = title._replace(frequency_hz=titles[-1].frequency_hz)
        if title.rotation or not columns.has_cells(index):
            continue
        columns.headings = [*columns.headings[:index], heading._replace(role="shape"), *columns.headings[index + 1 :]]
        title = title._replace(frequency_hz=_wide_frequency(title, heading, stated[index], titles, bool(frequencies)))
        label = title.label, str(title.frequency_hz)
        uses[label, title.axis, title.part] += 1  # a repeated mode may have the same heading
        if (mode := keys.setdefault((*label, uses[label, title.axis, title.part]), len(keys))) == len(titles):
            titles.append(title)
            firsts.append(index)
        shapes.append((index, mode, title))
    if not shapes:
        raise InputError("It has no numbers under the headings of its modes.")
    found = _titled(name, titles)
    if dampings:
        ratios, notes = _as_ratios(dampings[0], _row_values(dampings, len(columns.headings))[firsts])
        found = replace(found, damping_ratio=ratios, notes=notes)
    if not columns.having(*KEYS) and not columns.having("shape").count(0):
        columns.headings = [columns.headings[0]._replace(role="node"), *columns.headings[1:]]
    columns = _filled(columns, [index for index, *_ in shapes])
    values = (Values(mode, title.axis, title.part, columns.numbers(index)) for index, mode, title in shapes)
    return with_shapes(found, columns, list(values))


def _wide_frequency(
    title: ModeHeading, heading: Heading, stated: float, before: Sequence[ModeHeading], has_row: bool
) -> float:
    """From the heading, the row of frequencies, or the mode's first column. A bare whole number only counts."""
    bare = is_number(heading.text) and not heading.text.isdigit() and not has_row
    earlier = (other.frequency_hz for other in reversed(before) if other.label == title.label and title.label)
    own = float(heading.text.replace(",", ".")) if bare else title.frequency_hz
    for frequency in (stated, own, next(earlier, np.nan)):
        if np.isfinite(frequency):
            return float(frequency)
    raise InputError(
        f"Column {heading.text!r} has no frequency: write it as in 'Mode 1 (3.2 Hz)', or add a row named frequency."
    )


def _titled(name: str, titles: Sequence[ModeHeading]) -> ModeSet:
    numbers = np.array([title.number or row for row, title in enumerate(titles, 1)])
    return ModeSet(name, numbers, np.array([title.frequency_hz for title in titles]), np.full(len(titles), np.nan))


def _figure_row(rows: Iterable[list[str]], roles: Sequence[str]) -> tuple[Heading, list[str]] | None:
    """A row that is a name such as `frequency` and then numbers; and its cells. A lone `F` may be a sensor."""
    for row in rows:
        row = [re.sub(r"(?i)(?<=\d) ?hz$", "", cell) for cell in row]
        filled = [cell for cell in row if cell and cell != "-"]
        if (
            len(filled) > 1
            and len(filled[0]) > 1
            and 2 * sum(map(is_number, filled)) >= len(filled)
            and (label := Heading.of(filled[0])).role in roles
        ):
            return label, [cell if is_number(cell) else "" for cell in row]
    return None


def _row_values(row: tuple[Heading, list[str]] | None, width: int) -> np.ndarray:
    cells = ((row[1] if row else []) + [""] * width)[:width]
    return np.array([cell.replace(",", ".") or "nan" for cell in cells], float)


def _filled(columns: Columns, values: Sequence[int]) -> Columns:
    if not len(columns := columns.where(~columns.are_remarks(values))):
        raise InputError("It has no rows of numbers under its headings.")
    return columns


def _figures(name: str, columns: Columns, modes: np.ndarray, count: int) -> ModeSet:
    """From columns in which each row belongs to one of `modes`. A mode's first row is enough to state a figure."""

    def by_mode(column: int | None) -> np.ndarray:
        figures = np.full(count, np.nan)
        if column is not None:
            values = columns.numbers(column)
            known = np.flatnonzero(np.isfinite(values))
            figures[modes[known]] = values[known]
            for row in known[~np.isclose(figures[modes[known]], values[known], rtol=1e-3)][:1]:
                text = columns.headings[column].text
                raise InputError(f"One of its modes has both {values[row]:g} and {figures[modes[row]]:g} as {text!r}.")
        return figures

    column = columns.having(*FREQUENCIES)[0]
    frequencies, numbers = columns.headings[column].in_hz(by_mode(column)), np.arange(1, count + 1)
    if (mode := columns.first("mode")) is not None:
        labels, rows = columns.labels(mode, fill_down=True)
        digits = [label.lower().removeprefix("mode").strip(" _").removesuffix(".0") for label in labels]
        if all(text.isdecimal() and len(text) < 10 for text in digits):
            numbers[modes] = np.array(digits, int)[rows]
    for number in numbers[np.isnan(frequencies)][:1]:
        raise InputError(f"Its mode {number} has no frequency.")
    found = ModeSet(name, numbers, frequencies, np.full(count, np.nan), by_mode(columns.first("frequency_std")))
    if (damping := columns.first("damping")) is None:
        return found
    written = by_mode(damping)
    ratios, notes = _as_ratios(columns.headings[damping], written)
    stds = by_mode(columns.first("damping_std")) * ratios / np.where(written == 0, np.nan, written)
    return replace(found, damping_ratio=ratios, damping_std=stds, notes=notes)


def _as_ratios(heading: Heading, dampings: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """A model without damping has zeros, which say nothing."""
    known = dampings > 0
    guessed = not heading.in_percent and known.any() and np.median(dampings[known]) > _LARGEST_RATIO
    notes = [f"{heading.text!r} has no unit, and was taken for percent."] if guessed else []
    return np.where(known, dampings, np.nan) / (100 if guessed or heading.in_percent else 1), notes
