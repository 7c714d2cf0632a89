"""`tracking.json`: a line for each record, between the baseline and the settings.

An addition writes only the file's end. That is first written whole to a journal, so a stop at any moment loses nothing.
"""

import json
import os
from collections.abc import Mapping, Sequence
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError
from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.storage.settled import INDEX, Settled

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking

RUN_FORMAT = 1
STATE, _JOURNAL = "tracking.json", ".journal"


def head_line(baseline: int | None, covariates: Sequence[str]) -> str:
    """All but the records that decides their verdicts."""
    return (
        json.dumps({"run_format": RUN_FORMAT, "baseline": baseline, "covariates": covariates})[:-1] + ', "records": ['
    )


def write_state(run: "Tracking", folder: Path, baseline: int | None) -> np.ndarray:
    """The file must start with the run's settled records. Returns where each record starts, and the last one ends."""
    head, settled = head_line(baseline, run.covariates), run.settled
    lines = _lines([one.to_dict() for one in run.latest], bool(settled))
    rest = json.dumps({"settings": run.settings, "geometry": run.drawing}, allow_nan=False)[1:].encode()
    text = b"".join([*lines, b'\n], "replaced": [', *_lines([one.to_dict() for one in run.replaced])])
    text += b"".join([b'\n], "unreadable": [', *_lines(run.faults), b"\n], ", rest, b"\n"])
    offsets = settled.offsets if settled else np.array([len(head)])
    if settled:
        with atomic_write(folder / _JOURNAL) as file:
            file.write(b"%d\n" % offsets[-1] + text)
            _flush(file)
        finish_writing(folder)
    else:
        (folder / INDEX).unlink(missing_ok=True)
        with atomic_write(folder / STATE) as file:
            file.write(head.encode() + text)
    return np.r_[offsets, offsets[-1] + np.cumsum([len(line) for line in lines], dtype=np.int64)]


def finish_writing(folder: Path) -> None:
    """Apply the journal, if there is one. The caller holds the lock."""
    if (journal := _journal(folder)) and (folder / STATE).exists():
        with (folder / STATE).open("r+b") as file:
            file.seek(journal[0])
            file.write(journal[1])
            file.truncate()
            _flush(file)
    (folder / _JOURNAL).unlink(missing_ok=True)


def read_state(folder: Path, locked: bool = False) -> dict[str, Any]:
    """The fields of a `Tracking`. Unless the caller holds the lock, they do not depend on the folder afterwards."""
    path = folder / STATE
    try:
        source = path if locked else _content(folder)
        settled = Settled.read(folder, source)
        with BytesIO(source) if isinstance(source, bytes) else source.open("rb") as file:
            file.seek(settled.offsets[-1] if settled else 0)
            stored = json.loads((settled.head.encode() if settled else b"") + file.read().lstrip(b","))
        if stored["run_format"] != RUN_FORMAT:
            raise ValueError(f"it has format {stored['run_format']}, and this modalfw reads {RUN_FORMAT}")
        settings = dict(stored["settings"])
        return {
            "latest": tuple(map(Observation.from_dict, stored["records"])),
            "chosen_baseline": stored["baseline"],
            # The first release had one cleaner, and did not name it.
            "settings": {"cleaner": "standard"} | settings if "decomposer" in settings else settings,
            "replaced": tuple(map(Observation.from_dict, stored.get("replaced", ()))),
            "covariates": tuple(stored.get("covariates", ())),
            "drawing": stored.get("geometry"),
            "faults": tuple(stored.get("unreadable", ())),
            "settled": settled,
        }
    except KeyError as error:
        raise InputError(f"{path} is not a monitoring run: it lacks {error}.") from error
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"Cannot read the run {path}: {getattr(error, 'strerror', None) or error}") from error


def _content(folder: Path) -> bytes:
    """As it is, or as it will be once the journal is applied."""
    path = folder / STATE
    while True:
        written, journal, content = path.stat().st_mtime_ns, _journal(folder), path.read_bytes()
        if journal:
            return content[: journal[0]] + journal[1]
        if written == path.stat().st_mtime_ns and not _journal(folder):
            return content


def _journal(folder: Path) -> tuple[int, bytes] | None:
    try:
        offset, _, text = (folder / _JOURNAL).read_bytes().partition(b"\n")
    except FileNotFoundError:
        return None
    return int(offset), text


def _lines(items: Sequence[Mapping[str, Any]], continued: bool = False) -> list[bytes]:
    encoded = map(json.JSONEncoder(allow_nan=False).encode, items)
    return [f"{',' * (continued or place > 0)}\n{text}".encode() for place, text in enumerate(encoded)]


def _flush(file: Any) -> None:
    file.flush()
    os.fsync(file.fileno())
