"""A run's folder: its files, and the lock that lets one process at a time change them."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from filelock import FileLock, Timeout

from modalfw.base.atomic_files import atomic_write, make_folder, remove_abandoned
from modalfw.base.errors import InputError
from modalfw.report.replacing import check_replaceable, is_own
from modalfw.studies.tracking.observation import Observation

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking

RUN_FORMAT = 1
STATE, TRACKS, ALERTS, REPORT = "tracking.json", "tracks.csv", "alerts.json", "tracks.html"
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
        yield
    finally:
        lock.release()


def check_folder(folder: Path, report: bool | None) -> None:
    for name, kind in FILES.items():
        if name != REPORT or report:
            check_replaceable(folder / name, kind)
    if (folder / TRACKS).exists() and not (folder / STATE).exists():
        raise InputError(f"{folder / TRACKS} is all that is left of a run without its {STATE}; move it away first.")


def write_run(run: "Tracking", folder: Path, report: bool | None) -> None:
    """With `report` None, an earlier report is written again. None is left that is of an earlier state."""
    from modalfw.report.export import write_table

    table, had_report = run.to_dataframe(), is_own(folder / REPORT, FILES[REPORT])
    if had_report:
        (folder / REPORT).unlink()
    write_state(run, folder, run.kept_baseline)
    write_table(table, folder / TRACKS)
    with atomic_write(folder / ALERTS) as file:
        file.write(json.dumps([asdict(alert) for alert in run.alerts], indent=1, allow_nan=False).encode() + b"\n")
    if had_report if report is None else report:
        run.report(folder / REPORT)


def write_state(run: "Tracking", folder: Path, baseline: int | None) -> None:
    """`tracking.json` alone: a line for each record."""
    head = {"run_format": RUN_FORMAT, "baseline": baseline, "settings": run.settings}
    with atomic_write(folder / STATE) as file:
        file.write(json.dumps(head, allow_nan=False)[:-1].encode())
        for key, observations in (("records", run.observations), ("replaced", run.replaced)):
            lines = (b"\n" + json.dumps(one.to_dict(), allow_nan=False).encode() for one in observations)
            file.write(f', "{key}": ['.encode() + b",".join(lines) + b"\n]")
        file.write(b"}\n")


def read_state(folder: Path) -> dict[str, Any]:
    """The fields of a `Tracking`."""
    path = folder / STATE
    try:
        stored = json.loads(path.read_bytes())
        if stored["run_format"] != RUN_FORMAT:
            raise ValueError(f"it has format {stored['run_format']}, and this modalfw reads {RUN_FORMAT}")
        settings = dict(stored["settings"])
        return {
            "observations": tuple(map(Observation.from_dict, stored["records"])),
            "chosen_baseline": stored["baseline"],
            # The first release had one cleaner, and did not name it.
            "settings": {"cleaner": "standard"} | settings if "decomposer" in settings else settings,
            "replaced": tuple(map(Observation.from_dict, stored.get("replaced", ()))),
        }
    except KeyError as error:
        raise InputError(f"{path} is not a monitoring run: it lacks {error}.") from error
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read the run {path}: {getattr(error, 'strerror', None) or error}") from error
