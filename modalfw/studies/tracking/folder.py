"""A run's folder: its files, and the lock that lets one process at a time change them."""

import csv
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from io import StringIO
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from filelock import FileLock, Timeout

from modalfw.base.atomic_files import atomic_write, make_folder, remove_abandoned
from modalfw.base.errors import InputError
from modalfw.report.export import as_text
from modalfw.report.replacing import check_replaceable, is_own
from modalfw.studies.tracking.judging.history import UNSETTLED
from modalfw.studies.tracking.storage.settled import Mark, Settled, keys_of, mark_of, starts_with
from modalfw.studies.tracking.storage.state_file import STATE, finish_writing, write_state

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking

TRACKS, ALERTS, REPORT = "tracks.csv", "alerts.json", "tracks.html"
FILES = {STATE: "run", TRACKS: "tracks", ALERTS: "alerts", REPORT: "run report"}


@contextmanager
def locked(folder: Path, on_wait: Callable[[], None] = lambda: None) -> Iterator[None]:
    """Waits for any other process. The system frees the lock of one that is killed."""
    lock = FileLock(make_folder(folder) / ".lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        on_wait()
        lock.acquire()
    try:
        remove_abandoned(folder)
        finish_writing(folder)
        yield
    finally:
        lock.release()


def check_folder(folder: Path, report: bool | None) -> None:
    for name, kind in FILES.items():
        if name != REPORT or report:
            check_replaceable(folder / name, kind)
    if (folder / TRACKS).exists() and not (folder / STATE).exists():
        raise InputError(f"{folder / TRACKS} is all that is left of a run without its {STATE}; move it away first.")


def write_run(run: "Tracking", folder: Path, report: bool | None) -> "Tracking":
    """With `report` None, an earlier report is written again. None is left that is of an earlier state.

    Returns the same run, which no longer reads any part of the folder that was replaced.
    """
    if (old := run.settled) and not (
        starts_with(folder / STATE, old.state_mark) and starts_with(folder / TRACKS, old.tracks_mark)
    ):
        run, old = run.whole, None
    alerts, had_report = [vars(alert) for alert in run.alerts], is_own(folder / REPORT, FILES[REPORT])
    if had_report:
        (folder / REPORT).unlink()
    offsets = write_state(run, folder, run.kept_baseline)
    with atomic_write(folder / ALERTS) as file:
        file.write(json.dumps(alerts, indent=1, allow_nan=False).encode() + b"\n")
    count, snapshot = run.analysis.checkpoint or (len(old or ()), None)
    tracks_mark = _write_tracks(run, folder / TRACKS, count - UNSETTLED)
    if snapshot and run.kept_baseline == run.baseline:
        keys = keys_of(run.latest[: count - len(old or ())])
        with (folder / STATE).open("rb") as file:
            marks = mark_of(file, int(offsets[count])), tracks_mark
        keys = np.hstack([old.keys, keys]) if old else keys
        Settled(folder / STATE, run.head, offsets[: count + 1], keys, snapshot, *marks).write(folder)
    if had_report if report is None else report:
        run.report(folder / REPORT)
    return run


def _write_tracks(run: "Tracking", path: Path, final: int) -> Mark:
    """Only the rows that were not final. Returns the mark of those before the record `final`."""
    old = run.settled
    records, columns = run.analysis.table(len(old) - UNSETTLED if old else 0)
    split = int(np.searchsorted(records, final))
    settled, rest = _as_csv(columns, slice(split), heading=not old), _as_csv(columns, slice(split, None), heading=False)
    start = old.tracks_mark[0] if old else 0
    with path.open("r+b") if old else atomic_write(path) as file:
        file.seek(start)
        file.write(settled + rest)
        file.truncate()
    with path.open("rb") as file:
        return mark_of(file, start + len(settled))


def _as_csv(columns: Mapping[str, np.ndarray], rows: slice, heading: bool) -> bytes:
    cells = []
    for column in (column[rows] for column in columns.values()):
        if column.dtype == object:
            cells.append([as_text(text or "") for text in column])
        else:
            cells.append(np.where(np.isfinite(column), column.astype(object), "").tolist())
    writer = csv.writer(text := StringIO(), quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerows([list(columns)] * heading)
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue().encode(errors="replace")
