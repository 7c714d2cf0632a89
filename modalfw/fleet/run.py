"""One run of `identify`: which records need work, and storing what comes of each."""

import csv
import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryFile

from modalfw.base.atomic_files import remove_abandoned
from modalfw.base.errors import InputError, cause_of
from modalfw.fleet.attention import Entry
from modalfw.fleet.brief import Brief
from modalfw.fleet.index import best_link, indexes_in, save_index
from modalfw.fleet.job import Job, Outcome, Task
from modalfw.fleet.output_names import Input, OutputNames, objection, stored_source
from modalfw.fleet.summary import Summary, is_summary
from modalfw.io.read import reader_suffix
from modalfw.pipeline.input_marks import joint_digest, settings_digest
from modalfw.report.export import as_text
from modalfw.report.outputs import Outputs, Place
from modalfw.report.replacing import Protected, is_own, relative

Runner = Callable[[Job, Iterator[Task]], Generator[Outcome, None, None]]


def one_by_one(job: Job, tasks: Iterator[Task]) -> Generator[Outcome, None, None]:
    yield from map(job.run, tasks)


class Run:
    def __init__(
        self, job: Job, inputs: list[Input], protected: Protected, out: Path, outputs: tuple[str, ...], redo: bool
    ) -> None:
        self.inputs, self.out, self.names = inputs, out, OutputNames(out, inputs, protected)
        self._job, self._protected, self._outputs, self._redo = job, protected, outputs, redo
        self._settings_digest = cache(partial(settings_digest, job.engine, job.reading))
        self._summaries: dict[Path, set[str] | None] = {
            path: _listed(path) for path in out.glob("summary*.csv") if is_summary(path)
        }
        self._summaries |= indexes_in(out)
        self.entries: list[Entry] = []  # in the order of the inputs, once it is complete

    def complete(self, runner: Runner, tell: Callable[[Outcome], None]) -> tuple[Path, Path] | None:
        """`tell` gets each record's outcome, once it is stored. Several records return their summary and overview."""
        remove_abandoned(self.out)
        with TemporaryFile(dir=self.out) as spool:
            summary, entries = Summary(spool, len(self.inputs)), {}

            def settled(outcome: Outcome) -> None:
                task, brief = outcome.task, outcome.brief
                label, place = self.inputs[task.index].label, self.names.place(task.name)
                summary.add(task.index, label, place.result.name if brief else None, brief, outcome.error)
                href = best_link(place, place.result, self.out) if brief else None
                entries[task.index] = Entry.of(task.name if brief else label.name, href, brief, outcome.error)
                tell(outcome)

            with closing(runner(self._job, self._tasks(settled))) as outcomes:
                for outcome in outcomes:
                    try:
                        self._store(outcome, self.names.place(outcome.task.name))
                    except (InputError, OSError) as error:
                        outcome.error, outcome.brief, outcome.outputs = cause_of(error), None, Outputs({})
                    settled(outcome)
            if len(self.inputs) == 1:
                return None
            self.entries = [entries[index] for index in sorted(entries)]
            return summary.save(self.out, self._protected), save_index(self.entries, self.out, self._protected)

    def _tasks(self, settled: Callable[[Outcome], None]) -> Iterator[Task]:
        """The records that need work. The others are `settled` on the way."""
        for index, one in enumerate(self.inputs):
            try:
                task = self._task(index, one)
            except OSError as error:  # such as a name that is too long
                settled(Outcome(Task(index, [], [], "", "", (), 0), error=cause_of(error)))
                continue
            if task.stored and (brief := _brief_of(task.stored)) is None:
                yield replace(task, stored=None, outputs=self._outputs, present=self.names.place(task.name).present())
            elif task.stored and not (task.outputs or task.present):
                settled(Outcome(task, brief=brief))
            else:
                yield task

    def _task(self, index: int, one: Input) -> Task:
        sources = [relative(file, self.out) for file in one.files]
        settings = self._settings_digest(tuple(map(reader_suffix, one.files)))

        def holds(marks: dict) -> bool:
            same_settings = not self._redo and marks.get("settings_digest") == settings
            return same_settings and marks.get("sha256", "") == joint_digest(one.files)

        name, stored = self.names.claim(one, sources, holds)
        place = self.names.place(name)
        present = place.present()
        fresh = [kind for kind in present if stored and not (place.is_stale(kind) and self._may_refresh(place, kind))]
        asked, present = (tuple(kind for kind in kinds if kind not in fresh) for kinds in (self._outputs, present))
        size = sum(file.stat().st_size for file in one.files if file.exists())
        paths = [str(file.absolute()) for file in one.files]
        return Task(index, paths, sources, settings, name, asked, size, stored, present)

    @staticmethod
    def _may_refresh(place: Place, kind: str) -> bool:
        """Not a reviewed report beside a result without that review."""
        return kind != "report" or not place.has_reviewed_report() or b'"review": []' not in place.result.read_bytes()

    def _store(self, outcome: Outcome, place: Place) -> None:
        task = outcome.task
        if outcome.result:
            if objection(place, task.sources):
                raise InputError(f"{place.result} was written by another process meanwhile; run the command again.")
            self._remove_summaries(outcome, place)
            outcome.removed += map(place.output, place.store(outcome.result, outcome.outputs))
        elif task.stored:
            place.add(outcome.outputs)
        elif self._is_outdated(task, place):
            self._remove_summaries(outcome, place)
            outcome.removed += [*map(place.output, place.remove_outputs()), place.result]
            place.result.unlink()
        outcome.error = outcome.error or outcome.outputs.error

    @staticmethod
    def _is_outdated(task: Task, place: Place) -> bool:
        """Whether the result of an input that now fails is of other content. That of a missing file stays."""
        now, then = joint_digest(list(map(Path, task.paths))), stored_source(place)[0].get("sha256")
        return bool(now and then and now != then and not objection(place, task.sources))

    def _remove_summaries(self, outcome: Outcome, place: Place) -> None:
        """Summaries and overviews that list this record no longer hold. A run of several ends by writing its own."""
        names = {place.result.name, as_text(place.result.name), self.inputs[outcome.task.index].label.name}
        for path in [path for path, listed in self._summaries.items() if listed is None or names & listed]:
            del self._summaries[path]
            if is_summary(path) or is_own(path, "index"):  # else a record called index has taken its place
                path.unlink()
            outcome.removed += [path] * (len(self.inputs) == 1)


def _listed(summary: Path) -> set[str] | None:
    """The names of its results, and of the records that have none. None if they cannot be read."""
    with summary.open(encoding="utf-8", errors="replace", newline="") as file, suppress(csv.Error):
        return {row["result"] or Path(row["record"]).name for row in csv.DictReader(file)}
    return None


def _brief_of(stored: bytes) -> Brief | None:
    try:
        return Brief.of(json.loads(stored))
    except (KeyError, TypeError, ValueError):  # it was edited
        return None
