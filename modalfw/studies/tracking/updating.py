"""Bringing a run's folder up to date with files: doing only what is new, and losing nothing.

An observation's `origin` holds the `marks` of the file's content that it came from, and, once all of that content has
been taken in, the number of `records` that it gave. A record leaves the series only for one that takes its place. If
no file holds it any more, it then stays in the run as `replaced`.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError, ModalError
from modalfw.base.threads import limited_threads
from modalfw.data.provenance import describe_record
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.pipeline.input_marks import content_digest
from modalfw.report.replacing import relative
from modalfw.studies.measurements import is_stored
from modalfw.studies.tracking.file_source import FileSource
from modalfw.studies.tracking.folder import STATE, check_folder, write_run, write_state
from modalfw.studies.tracking.ledger import Ledger, slot_of
from modalfw.studies.tracking.observation import Observation, check_same_sensors, identity_of, is_upgrade
from modalfw.studies.tracking.ordering import with_dates_settled
from modalfw.studies.tracking.run import Tracking, analysis_settings, check_same_settings

_CHECKPOINT_S = 60.0

Marks = Mapping[str, Any]


class Update:
    """The caller holds the folder's lock. `fail` is told of each file or window that cannot be used."""

    def __init__(
        self,
        folder: Path,
        files: Sequence[Path],
        source: FileSource,
        baseline: int | None,
        report: bool,
        fail: Callable[[Path, Exception], None],
    ) -> None:
        check_folder(folder, report)
        self._earlier = earlier = Tracking.load(folder) if (folder / STATE).exists() else Tracking()
        self._folder, self._source, self._report, self._fail = folder, source, report, fail
        self._files = {relative(file, folder): file for file in files}
        self._marks, self._prefix_digest = cache(source.marks), cache(content_digest)
        self._baseline, self._replaced = baseline or earlier.kept_baseline, list(earlier.replaced)
        self._failed: set[Path] = set()
        self._saved = time.monotonic()
        self.added: list[Observation] = []
        self.upgraded = 0  # records of another version that were identified again
        self.undated_rewrites: list[str] = []  # records that may be new measurements, yet replace old ones

        settings = {} if all(map(is_stored, files)) else source.settings
        try:
            check_same_settings(earlier.settings, settings)
            self._change, self._settings = None, {**settings, **earlier.settings}
            self._ledger = Ledger(earlier.observations)
        except InputError as error:  # the run is made anew, and replaces the old one only when it is whole
            self._change, self._settings, self._ledger = str(error), settings, Ledger()
            self._baseline = baseline or _baseline_in_windows(earlier, source.window)
            self._check_remade(list(self._files), finished=False)

    def take_all(self, advance: Callable[[int], None]) -> None:
        """`advance` is called with 1 after each file, and with 0 after each record."""
        try:
            for name in self._files:
                self._take_if_new(name, advance)
                advance(1)
            if len(self._replaced) > len(self._earlier.replaced):  # a copy that was passed over may hold one of them
                for name in self._files:
                    self._take_if_new(name, advance)
        except KeyboardInterrupt:
            self._checkpoint()
            raise

    def save(self) -> Tracking | None:
        """None, with nothing written, if no file could be used."""
        if self._change:
            self._check_remade([name for name, file in self._files.items() if file not in self._failed], finished=True)
        if not self._ledger.first() or not (
            self.added or self._source.window or {*self._files.values()} - self._failed
        ):
            return None
        run = self._run(with_dates_settled(self._in_order()))
        with limited_threads(self._source.threads or 1):
            write_run(run, self._folder, self._report)
        return run

    def _take_if_new(self, name: str, advance: Callable[[int], None]) -> None:
        file = self._files[name]
        try:
            if file not in self._failed and not self._is_current(self._marks(file)):
                self._take(name, advance)
        except Exception as error:  # whatever one record does, the rest go on
            self._failed.add(file)
            self._fail(file, error)

    def _is_current(self, marks: Marks) -> bool:
        """Whether the run has all that this content gives, under whatever name."""
        held = [one for one in self._ledger.having("sha256", marks["sha256"]) if _same_settings(one, marks)]
        return bool(held) and all(one.origin.get("records") == len(held) for one in held)

    def _take(self, name: str, advance: Callable[[int], None]) -> None:
        file = self._files[name]
        marks = {"file": name, **self._marks(file)}
        old = list(dict.fromkeys(self._ledger.having("file", name) + self._ledger.having("sha256", marks["sha256"])))
        obsolete = {one: None for one in old if self._holds(name, one) and not _same_settings(one, marks)}
        taken: list[Observation] = []
        whole = True
        for item in self._source.items(file):
            try:
                if isinstance(item, InputError):
                    raise item
                new, instead = self._observed(item, marks, obsolete)
            except ModalError as error:
                self._failed.add(file)
                self._fail(file, error)
                continue
            if new is None:  # another file gave it, and may yet change
                whole = False
                continue
            if instead and not taken and self._is_rewritten(instead, new):
                obsolete |= dict.fromkeys(_later_windows(instead, old))
            instead = instead or (None if taken else next(iter(obsolete), None))
            if instead and not _is_same(instead, new):
                self._retire(instead, name)
            self._ledger.put(new, instead, taken[-1] if taken else None)
            taken.append(new)
            advance(0)
            if time.monotonic() - self._saved > _CHECKPOINT_S:
                self._checkpoint()
        for one in filter(self._ledger.__contains__, obsolete if taken else ()):
            self._retire(one, None if file in self._failed else name)
            self._ledger.remove(one)
        for one in filter(self._ledger.__contains__, taken if whole and file not in self._failed else ()):
            self._ledger.put(replace(one, origin={**one.origin, "records": len(taken)}), one)

    def _observed(
        self, item: Record | Result, marks: Marks, obsolete: Mapping[Observation, None]
    ) -> tuple[Observation | None, Observation | None]:
        """What the run should hold for this record, and in the place of which. Nothing, if it is another's copy."""
        source = describe_record(item) if isinstance(item, Record) else item.source
        identity, name = identity_of(item), marks["file"]
        start = source["start_time"], source.get("possible_start_times", ())

        def is_candidate(one: Observation) -> bool:
            """Within one file, only a start time shows that a window has moved."""
            return one.origin.get("file") != name or one.name == source["name"] or any(start)

        instead = next(filter(is_candidate, self._ledger.twins(identity)), None)
        is_copy = instead and instead.origin.get("file") != name and instead not in obsolete
        if instead and is_copy and not is_upgrade(instead, identity):
            return None, None
        is_unchanged = instead and instead.origin.get("content") == identity["content"] and isinstance(item, Record)
        if instead and is_unchanged and _same_settings(instead, marks):
            return replace(instead, origin={**identity, **marks}), instead
        slots = self._ledger.having("slot", slot_of(name, source["name"], *start))
        instead = instead or next(iter(slots), None) or self._undated_namesake(name, source["name"])
        try:
            result = self._source.identify(item) if isinstance(item, Record) else item
            own, new = analysis_settings(result.produced_by), Observation.of(result, {**identity, **marks})
            check_same_settings(self._settings, own)
            check_same_sensors(self._ledger.first() or new, new)
        except ModalError as error:
            raise type(error)(f"In {source['name']}: {error}") if self._source.window else error from None
        self._settings = own | self._settings
        if instead and _is_same(instead, new) and is_upgrade(instead, identity):
            self.upgraded += 1
        else:
            self.added.append(new)
        return new, instead

    def _undated_namesake(self, file: str, name: str) -> Observation | None:
        """A record of the first release whose date that release could not read."""
        for one in self._ledger.having("slot", slot_of(file, name, None)):
            if "sha256" not in one.origin:
                return one
        return None

    def _holds(self, name: str | None, one: Observation) -> bool:
        """Whether this input has the content that gave the record, or has only grown since."""
        if name not in self._files or "sha256" not in one.origin:
            return False
        file, digest = self._files[name], one.origin["sha256"]
        marks, size = self._marks(file), one.origin["bytes"]
        return marks["sha256"] == digest or (marks["bytes"] > size and self._prefix_digest(file, size) == digest)

    @staticmethod
    def _is_rewritten(first: Observation, new: Observation) -> bool:
        """Whether a file's other windows go with its `first`. Dated ones may be of a longer file, and then stay."""
        return not _is_same(first, new) and not (new.start_time and _same_settings(first, new.origin))

    def _retire(self, one: Observation, name: str | None) -> None:
        """Keep a record that leaves the series, unless the input `name` can give it again."""
        if not self._holds(name, one):
            self._replaced.append(one)
            if not (one.start_time or one.possible_start_times):
                self.undated_rewrites.append(one.name)

    def _check_remade(self, names: list[str], finished: bool) -> None:
        """Refuse new settings unless these inputs give every record again. Until `finished`, some cannot be judged."""
        digests, usable = {self._marks(self._files[name])["sha256"] for name in names} - {None}, set(names)
        lost = []
        for one in self._earlier.observations:
            file = one.origin.get("file")
            is_held = one.origin.get("sha256") in digests or (file in usable and self._holds(file, one))
            if not (is_held or self._ledger.twins(one.origin) or not (finished or "sha256" in one.origin)):
                lost.append(one)
        if lost:
            raise InputError(
                f"{self._change} To change them, every record must be made again, and {len(lost)} of "
                f"{len(self._earlier.observations)} cannot: the file of {lost[0].name} is not given, is gone, has "
                "changed or fails. Keep the settings for now, or give another --out."
            )

    def _in_order(self) -> list[Observation]:
        """That of the files if they are all of the run's, and otherwise with the new records last."""
        observations, places = self._ledger.in_order(), {name: place for place, name in enumerate(self._files)}
        if all(one.origin.get("file") in places for one in observations):
            observations.sort(key=lambda one: places[one.origin["file"]])
        return observations

    def _run(self, observations: list[Observation]) -> Tracking:
        replaced = (one for one in self._replaced if not self._ledger.having("content", one.origin.get("content")))
        return Tracking(tuple(observations), self._baseline, self._settings, tuple(replaced))

    def _checkpoint(self) -> None:
        """Keep the work so far, without fixing a baseline on a part of the records."""
        if (self.added or self.upgraded) and not self._change:
            write_state(self._run(self._in_order()), self._folder, self._baseline)
        self._saved = time.monotonic()


def _same_settings(one: Observation, marks: Marks) -> bool:
    return one.origin.get("settings_digest") == marks["settings_digest"]


def _is_same(old: Observation, new: Observation) -> bool:
    """Whether both are of one measurement. The first release kept only the fingerprint."""
    key = "content" if old.origin.get("content") else "fingerprint"
    return old.origin.get(key) == new.origin.get(key)


def _later_windows(first: Observation, held: list[Observation]) -> list[Observation]:
    """Those cut from the same version of a file: up to where their names begin again."""
    later = held[held.index(first) + 1 :] if first in held and "@" in first.name else []
    return list(takewhile(lambda one: one.name != first.name, later))


def _baseline_in_windows(earlier: Tracking, window: float | None) -> int | None:
    """The run's baseline in records of another length, so that it takes in no later ones."""
    kept, was = earlier.kept_baseline, earlier.settings.get("window")
    if not (kept and was):
        return kept
    if window:
        return max(int(kept * was / window), 1)
    return len({one.origin.get("file") for one in earlier.observations[:kept]})
