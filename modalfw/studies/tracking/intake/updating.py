"""Bringing a run's folder up to date with files: doing only what is new, and losing nothing.

An observation's `origin` holds the `marks` of the file's content that it came from, and, once all of that content has
been taken in, the number of `records` that it gave. A record leaves the series only for one that takes its place. If
no file holds it any more, it then stays in the run as `replaced`.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

from modalfw.base.errors import InputError, ModalError
from modalfw.base.threads import limited_threads
from modalfw.data.provenance import describe_record
from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.report.replacing import relative
from modalfw.studies.measurements import is_stored
from modalfw.studies.tracking.folder import write_run
from modalfw.studies.tracking.intake.faults import Faults
from modalfw.studies.tracking.intake.file_source import FileSource, Readings
from modalfw.studies.tracking.intake.frequency_table import FrequencyTable
from modalfw.studies.tracking.intake.rewrites import Inputs, Marks, is_rewritten, is_same, later_windows, same_settings
from modalfw.studies.tracking.observation import (
    Observation,
    check_same_sensors,
    drawing_of,
    identity_of,
    is_upgrade,
    slot_of,
)
from modalfw.studies.tracking.run import Tracking
from modalfw.studies.tracking.settings import analysis_settings, baseline_in_windows, check_same_settings
from modalfw.studies.tracking.storage.ledger import Ledger
from modalfw.studies.tracking.storage.series import in_order_of_files, with_dates
from modalfw.studies.tracking.storage.settled import Settled
from modalfw.studies.tracking.storage.state_file import write_state

_CHECKPOINT_S = 60.0


class Update:
    """The caller holds the folder's lock. `fail` is told of each file or window that cannot be used."""

    def __init__(
        self,
        folder: Path,
        earlier: Tracking,
        files: Sequence[Path],
        source: FileSource,
        baseline: int | None,
        fail: Callable[[Path, Exception], None],
    ) -> None:
        self._folder, self._earlier, self._source, self._tell = folder, earlier, source, fail
        self._inputs = Inputs({relative(file, folder): file for file in files}, source)
        self._baseline, self._replaced = baseline or earlier.kept_baseline, list(earlier.replaced)
        self._faults, self._drawing = Faults(earlier.faults), earlier.drawing
        self._failed: set[Path] = set()
        self._saved = time.monotonic()
        self.added: list[Observation] = []
        self.upgraded = 0  # records of another version that were identified again
        self.undated_rewrites: list[str] = []  # records that may be new measurements, yet replace old ones

        is_measured = any(not is_stored(file) and not self._inputs.is_table(file) for file in files)
        settings = source.settings if is_measured else {}
        try:
            check_same_settings(earlier.settings, settings)
            self._change, self._settings = None, {**settings, **earlier.settings}
            self._ledger = Ledger(earlier.latest, earlier.settled)
        except InputError as error:  # the run is made anew, and replaces the old one only when it is whole
            self._change, self._settings = str(error), settings
            self._ledger = Ledger(one for one in earlier.observations if one.is_row)
            self._baseline = baseline or baseline_in_windows(earlier, source.window)
            self._check_remade(list(self._inputs.files), finished=False)

    def take_all(self, advance: Callable[[int], None]) -> None:
        """`advance` is called with 1 after each file, and with 0 after each record."""
        try:
            for name in self._inputs.files:
                self._take_if_new(name, advance)
                advance(1)
            if len(self._replaced) > len(self._earlier.replaced):  # a copy that was passed over may hold one of them
                for name in self._inputs.files:
                    self._take_if_new(name, advance)
        except KeyboardInterrupt:
            self._checkpoint()
            raise

    @property
    def is_of_use(self) -> bool:
        """Whether any file could be used."""
        return bool(len(self._ledger) and (self._has_read_any or self._source.window))

    @property
    def _has_read_any(self) -> bool:
        return bool(self.added or self.upgraded or {*self._inputs.files.values()} - self._failed)

    def save(self, report: bool) -> Tracking | None:
        """None, with nothing written, if no file could be used and that is no news."""
        if self._change:
            usable = [name for name, file in self._inputs.files.items() if file not in self._failed]
            self._check_remade(usable, finished=True)
        if not len(self._ledger) or not (self.is_of_use or self._faults.all != self._earlier.faults):
            return None
        with limited_threads(self._source.threads or 1):
            return write_run(
                self._run(*with_dates(*in_order_of_files(self._ledger, self._inputs.files))), self._folder, report
            )

    def _fail(self, name: str, error: Exception) -> None:
        file = self._inputs.files[name]
        self._failed.add(file)
        self._tell(file, error)
        if file.exists() and not self._change:
            self._faults.add(name, self._inputs.marks(file)["sha256"], error, file, len(self._ledger))

    def _take_if_new(self, name: str, advance: Callable[[int], None]) -> None:
        file = self._inputs.files[name]
        try:
            if file not in self._failed and not self._is_current(self._inputs.marks(file)):
                if table := self._inputs.table(file):
                    self._take_table(name, table)
                else:
                    self._take(name, advance)
            if file not in self._failed:
                self._faults.mend(name, self._inputs.marks(file)["sha256"])
        except Exception as error:  # whatever one record does, the rest go on
            self._fail(name, error)

    def _is_current(self, marks: Marks) -> bool:
        """Whether the run has all that this content gives, under whatever name."""
        held = [one for one in self._ledger.having("sha256", marks["sha256"]) if same_settings(one, marks)]
        return bool(held) and all(one.origin.get("records") == len(held) for one in held)

    def _take_table(self, name: str, table: FrequencyTable) -> None:
        for new in table.observations(self._ledger.lacks, {"file": name}):
            twins = self._ledger.twins(new.origin)
            # Only an earlier version of the table is replaced: two of its rows may have one time.
            olds = [one for one in twins or self._ledger.having("slot", new.key("slot")) if not table.has(one)]
            if not twins:
                self.added.append(new)
                if olds:
                    self._retire(olds[0], None)
            if olds or not twins:
                self._ledger.put(new, next(iter(olds), None))

    def _take(self, name: str, advance: Callable[[int], None]) -> None:
        file = self._inputs.files[name]
        marks = {"file": name, **self._inputs.marks(file)}

        def held(but_settings: str | None = None) -> list[Observation]:
            found = (self._ledger.having(key, marks[key], but_settings) for key in ("file", "sha256"))
            return list(dict.fromkeys(chain(*found)))

        others = (one for one in held(marks["settings_digest"]) if not same_settings(one, marks))
        obsolete = {one: None for one in others if self._inputs.holds(name, one)}
        taken: list[Observation] = []
        whole = True
        for item in self._source.items(file):
            try:
                if isinstance(item, InputError):
                    raise item
                new, instead = self._observed(*self._source.parted(item), marks, obsolete)
            except ModalError as error:
                self._fail(name, error)
                continue
            if new is None:  # another file gave it, and may yet change
                whole = False
                continue
            if instead and not taken and is_rewritten(instead, new):
                obsolete |= dict.fromkeys(later_windows(instead, held()))
            instead = instead or (None if taken else next(iter(obsolete), None))
            if instead and not is_same(instead, new):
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
        self, item: Record | Result, readings: Readings, marks: Marks, obsolete: Mapping[Observation, None]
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
        if instead and is_unchanged and same_settings(instead, marks):
            return replace(instead, origin={**identity, **marks}), instead
        slots = self._ledger.having("slot", slot_of(name, source["name"], *start))
        instead = instead or next(iter(slots), None) or self._undated_namesake(name, source["name"])
        try:
            result = self._source.identify(item) if isinstance(item, Record) else item
            own, new = analysis_settings(result.produced_by), Observation.of(result, {**identity, **marks}, readings)
            check_same_settings(self._settings, own)
            check_same_sensors(self._ledger.measured(), new)
        except ModalError as error:
            raise type(error)(f"In {source['name']}: {error}") if self._source.window else error from None
        self._settings = own | self._settings
        if not self._drawing or (isinstance(item, Record) and self._source.reading.arguments.get("geometry")):
            self._drawing = drawing_of(result)
        if instead and is_same(instead, new) and is_upgrade(instead, identity):
            self.upgraded += 1
        else:
            self.added.append(new)
        return new, instead

    def _undated_namesake(self, file: str, name: str) -> Observation | None:
        """A record of the first release whose date that release could not read."""
        return next(
            (one for one in self._ledger.having("slot", slot_of(file, name, None)) if "sha256" not in one.origin), None
        )

    def _retire(self, one: Observation, name: str | None) -> None:
        """Keep a record that leaves the series, unless the input `name` can give it again."""
        if not self._inputs.holds(name, one):
            self._replaced.append(one)
            if not (one.start_time or one.possible_start_times):
                self.undated_rewrites.append(one.name)

    def _check_remade(self, names: list[str], finished: bool) -> None:
        """Refuse new settings unless these inputs give every record again. Until `finished`, some cannot be judged."""
        lost = [
            one
            for one in self._inputs.lacking(names, self._earlier.observations)
            if not self._ledger.twins(one.origin) and (finished or "sha256" in one.origin)
        ]
        if lost:
            raise InputError(
                f"{self._change} To change them, every record must be made again, and {len(lost)} of "
                f"{len(self._earlier)} cannot: the file of {lost[0].name} is not given, is gone, has "
                "changed or fails. Keep the settings for now, or give another --out."
            )

    def _run(self, latest: list[Observation], settled: Settled | None) -> Tracking:
        replaced = (one for one in self._replaced if not self._ledger.having("content", one.origin.get("content")))
        # Covariates that no file could give, as when one is mistyped, do not take the place of the run's.
        covariates = (self._source if self._has_read_any else self._earlier).covariates
        kept = covariates, self._drawing, self._faults.all, settled
        return Tracking(tuple(latest), self._baseline, self._settings, tuple(replaced), *kept)

    def _checkpoint(self) -> None:
        """Keep the work so far, without fixing a baseline on a part of the records."""
        if (self.added or self.upgraded) and not self._change:
            run = self._run(*in_order_of_files(self._ledger, self._inputs.files))
            if not run.settled:
                self._ledger.unsettle()
            write_state(run, self._folder, self._baseline)
        self._saved = time.monotonic()
