"""One run of `identify`: which records need work, and storing what comes of each."""

import json
from collections.abc import Callable, Collection, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from modalfw.base.atomic_files import atomic_write, remove_abandoned
from modalfw.base.errors import ModalError, cause_of
from modalfw.fleet.brief import Brief
from modalfw.fleet.job import RESPONSES, Job, Outcome, Task, content_digest
from modalfw.fleet.output_names import OutputNames
from modalfw.fleet.summary import Summary
from modalfw.report.outputs import check_replaceable, is_own, output_path

Runner = Callable[[Job, Iterator[Task]], Generator[Outcome, None, None]]


def one_by_one(job: Job, tasks: Iterator[Task]) -> Generator[Outcome, None, None]:
    yield from map(job.run, tasks)


class Run:
    """`protected` are the resolved paths that no output may replace."""

    def __init__(
        self,
        job: Job,
        files: list[Path],
        protected: Collection[Path | None],
        out: Path,
        outputs: tuple[str, ...],
        redo: bool,
    ) -> None:
        self.files, self.out, self.names = files, out, OutputNames(out, files, protected)
        self._job, self._protected, self._outputs, self._redo = job, protected, outputs, redo
        self._settings_digest = cache(job.settings_digest)

    def complete(self, runner: Runner, tell: Callable[[Outcome], None]) -> Path | None:
        """`tell` gets each record's outcome, once it is stored. Returns the summary of several records."""
        remove_abandoned(self.out)
        with TemporaryFile(dir=self.out) as spool:
            summary = Summary(spool, len(self.files))

            def settled(outcome: Outcome) -> None:
                task, brief = outcome.task, outcome.brief
                result = self.names.result(task.name).name if brief else None
                summary.add(task.index, self.files[task.index], result, brief, outcome.error)
                tell(outcome)

            with closing(runner(self._job, self._tasks(settled))) as outcomes:
                for outcome in outcomes:
                    self._store(outcome)
                    settled(outcome)
            return summary.save(self.out, self._protected) if len(self.files) > 1 else None

    def _tasks(self, settled: Callable[[Outcome], None]) -> Iterator[Task]:
        """The records that need work. The others are `settled` on the way."""
        for index, file in enumerate(self.files):
            try:
                task = self._task(index, file)
            except OSError as error:  # such as a name that is too long
                settled(Outcome(Task(index, str(file), "", "", "", (), 0), error=cause_of(error)))
                continue
            if task.stored and (brief := _brief_of(task.stored)) is None:
                yield replace(task, stored=None, outputs=self._outputs)
            elif task.stored and not task.outputs:
                settled(Outcome(task, brief=brief))
            else:
                yield task

    def _task(self, index: int, file: Path) -> Task:
        source, settings = self.names.source(file), self._settings_digest(file.suffix)

        def holds(marks: dict) -> bool:
            same_settings = not self._redo and marks.get("settings_digest") == settings
            return same_settings and marks.get("sha256", "") == content_digest(file)

        name, stored = self.names.claim(file, source, holds)
        outputs = tuple(kind for kind in self._outputs if not (stored and self._is_fresh(name, kind)))
        size = file.stat().st_size if file.exists() else 0
        return Task(index, str(file.absolute()), source, settings, name, outputs, size, stored)

    def path(self, name: str, kind: str) -> Path:
        return self.names.responses(name) if kind == RESPONSES else output_path(self.names.result(name), kind)

    def _is_fresh(self, name: str, kind: str) -> bool:
        """Outputs are written after their result, so an older one belongs to an earlier result."""
        path = self.path(name, kind)
        newer = path.exists() and path.stat().st_mtime_ns >= self.names.result(name).stat().st_mtime_ns
        return newer and (kind == RESPONSES or is_own(path, kind))

    def _store(self, outcome: Outcome) -> None:
        name = outcome.task.name
        try:
            if outcome.result:
                _write(self.names.result(name), outcome.result)
        except OSError as error:
            outcome.error, outcome.brief, outcome.outputs = cause_of(error), None, {}
        for kind, content in list(outcome.outputs.items()):
            try:
                if kind != RESPONSES:
                    check_replaceable(self.path(name, kind), kind)
                _write(self.path(name, kind), content)
            except (ModalError, OSError) as error:
                outcome.error = cause_of(error)
                del outcome.outputs[kind]


def _brief_of(stored: bytes) -> Brief | None:
    try:
        return Brief.of(json.loads(stored))
    except (KeyError, TypeError):  # it was edited
        return None


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
