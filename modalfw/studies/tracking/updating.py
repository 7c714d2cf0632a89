"""Bringing a run's folder up to date with files, doing only what is new."""

import os
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from hashlib import blake2b
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError, ModalError
from modalfw.data.provenance import describe_record
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.studies.tracking.observation import Observation, check_same_sensors, fingerprint
from modalfw.studies.tracking.run import STATE, Tracking, analysis_settings, check_same_settings

_CHECKPOINT_S = 60.0

Item = Record | Result | InputError  # one record of a file, or why it cannot be read


class Update:
    """An observation's `origin` names its file, and holds the file's `stamp` once all of that has been taken in.

    `settings` must be the same for a whole run. `reading` is whatever else changes what a file gives.
    """

    def __init__(
        self, folder: Path, files: Sequence[Path], baseline: int | None, settings: Mapping[str, Any], reading: str
    ) -> None:
        earlier = Tracking.load(folder) if (folder / STATE).exists() else Tracking()
        self._folder, self._reading, self._baseline = folder, reading, baseline or earlier.kept_baseline
        self._names = [self._name(file) for file in files]
        self._files: dict[str | None, list[Observation]] = {}
        self._places: dict[tuple[str | None, str, str | None], int] = {}
        for place, observation in enumerate(earlier.observations):
            self._files.setdefault(observation.origin.get("file"), []).append(observation)
            self._places[_slot(observation)] = place
        try:
            check_same_settings(earlier.settings, settings)
            self._settings = {**settings, **earlier.settings}
        except InputError as error:
            if not self._files.keys() <= set(self._names):
                raise InputError(f"{error} To change them, give all of its records again, or another --out.") from None
            self._files, self._settings = {}, dict(settings)
        self._held = {one.origin.get("fingerprint"): name for name, held in self._files.items() for one in held}
        self._saved = time.monotonic()
        self.added: list[Observation] = []

    def is_current(self, file: Path) -> bool:
        held = self._files.get(self._name(file))
        return bool(held and file.is_file() and held[-1].origin.get("stamp") == self._stamp(file))

    def take(
        self, file: Path, items: Iterable[Item], identify: Callable[[Record], Result], fail: Callable[[Exception], None]
    ) -> None:
        """Take in a file's records. One that has changed replaces the old one with its name and start time."""
        name, stamp, whole = self._name(file), self._stamp(file), True
        held = self._files.setdefault(name, [])
        slots = {_slot(one): index for index, one in enumerate(held)}
        for item in items:
            if isinstance(item, InputError):
                fail(item)
                whole = False
                continue
            source = describe_record(item) if isinstance(item, Record) else item.source
            if fingerprint(source) in self._held and not self._may_differ(name, source):
                continue
            try:
                new = self._observed(identify(item) if isinstance(item, Record) else item, name)
            except ModalError as error:
                fail(error if source["name"] == file.stem else type(error)(f"In {source['name']}: {error}"))
                whole = False
                continue
            if (slot := slots.get(_slot(new))) is None:
                held.append(new)
            else:
                held[slot] = new
            self._held[new.origin["fingerprint"]] = name
            self.added.append(new)
            if time.monotonic() - self._saved > _CHECKPOINT_S:
                self.checkpoint()
        if whole and held:
            held[-1] = replace(held[-1], origin={**held[-1].origin, "stamp": stamp})

    def run(self) -> Tracking:
        """In the order of the files if they are all of the run's, and otherwise with the new records last."""
        held = {name: observations for name, observations in self._files.items() if observations}
        if held.keys() <= set(self._names):
            ordered = [one for name in self._names for one in held.get(name, ())]
        else:
            ordered = sorted(
                (one for observations in held.values() for one in observations),
                key=lambda one: self._places.get(_slot(one), len(self._places)),
            )
        return Tracking(tuple(ordered), self._baseline, self._settings)

    def checkpoint(self) -> None:
        """Keep the work so far, without fixing a baseline on a part of the records."""
        if self.added:
            self.run().save_state(self._folder, self._baseline)
        self._saved = time.monotonic()

    def _may_differ(self, name: str, source: Mapping[str, Any]) -> bool:
        """A file that is one record and has been written again is redone, however like the old one it looks."""
        return self._held[fingerprint(source)] == name and not self._settings.get("window")

    def _observed(self, result: Result, name: str) -> Observation:
        own = analysis_settings(result.produced_by)
        check_same_settings(self._settings, own)
        new = Observation.of(result)
        check_same_sensors(next((held[0] for held in self._files.values() if held), new), new)
        self._settings = own | self._settings
        return replace(new, origin={**new.origin, "file": name})

    def _name(self, file: Path) -> str:
        return Path(os.path.relpath(file.resolve(), self._folder.resolve())).as_posix()

    def _stamp(self, file: Path) -> str | None:
        if not file.is_file():
            return None
        status = file.stat()
        return blake2b(f"{status.st_size} {status.st_mtime_ns} {self._reading}".encode(), digest_size=8).hexdigest()


def _slot(observation: Observation) -> tuple[str | None, str, str | None]:
    return observation.origin.get("file"), observation.name, observation.start_time
