"""Inputs that could not be used. The run keeps them, since a monitor that cannot read its records is blind."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

from modalfw.base.errors import cause_of
from modalfw.io.read import record_name
from modalfw.studies.tracking.alerts import Alert, Episode, Stamp, digest_of

Fault = Mapping[str, Any]


class Faults:
    """Each has the `index` that the next record got. It is not new again until its file has been `mended`."""

    def __init__(self, earlier: Sequence[Fault]) -> None:
        self.all = tuple(earlier)
        self._known = {_key(fault) for fault in earlier if "mended" not in fault}

    def add(self, name: str, sha256: str | None, error: Exception, file: Path, index: int) -> None:
        cause = cause_of(error).removeprefix(f"{file}: ")
        fault = {"file": name, "name": record_name(file), "sha256": sha256, "error": cause, "index": index}
        if _key(fault) not in self._known:
            self._known.add(_key(fault))
            self.all += (fault,)

    def mend(self, name: str, sha256: str | None) -> None:
        """The file was used whole. A fault of this very content lay in an option, and is dropped."""
        if any(file == name for file, _ in self._known):
            self._known = {key for key in self._known if key[0] != name}
            kept = (fault for fault in self.all if (fault["file"], fault["sha256"]) != (name, sha256))
            self.all = tuple({**fault, "mended": True} if fault["file"] == name else fault for fault in kept)


def _key(fault: Fault) -> tuple[str, str | None]:
    """A window's error names it, and stays the same as its file grows."""
    return fault["file"], fault["error"] if f"{fault['name']}@" in fault["error"] else fault["sha256"]


def unreadable_alerts(faults: Sequence[Fault], records: int) -> Iterator[Alert]:
    """One for each run of faults with no record between them."""
    for index, group in groupby(faults, lambda fault: fault["index"]):
        own = list(group)
        first, last = (Stamp(index, fault["name"], None) for fault in (own[0], own[-1]))
        episode = Episode("blind", None, 0, first, last, first, first, len(own))
        episode.is_open, episode.detail = (
            index >= records and "mended" not in own[-1],
            "Blind: {records} could not be used",
        )
        alert = episode.alert({})
        message = f"{alert.message} {own[0]['name']}: {own[0]['error']}"
        yield replace(alert, message=message, id=digest_of(own[0]["file"], own[0]["sha256"], index))
