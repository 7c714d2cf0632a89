"""One run of `identify`: which records need work, and storing and showing what comes of each."""

import json
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache
from pathlib import Path
from tempfile import TemporaryFile

from modalfw.cli.fleet.brief import Brief
from modalfw.cli.fleet.job import RESPONSES, Job, Outcome, Task, content_digest
from modalfw.cli.fleet.summary import Summary
from modalfw.cli.inputs import Inputs
from modalfw.cli.naming import OutputNames
from modalfw.cli.output import cause_of, counted, say, warn
from modalfw.cli.progress import Counter
from modalfw.errors import InputError, ModalError
from modalfw.files import atomic_write, remove_abandoned
from modalfw.outputs import check_replaceable, is_own, output_path

Runner = Callable[[Job, Iterator[Task]], Generator[Outcome, None, None]]
_MOST_SHOWN = 10  # records; a larger run shows its progress in place of their tables


def one_by_one(job: Job, tasks: Iterator[Task]) -> Generator[Outcome, None, None]:
    yield from map(job.run, tasks)


class Run:
    def __init__(self, job: Job, inputs: Inputs, out: Path, outputs: tuple[str, ...], redo: bool) -> None:
        self._job, self._inputs, self._out, self._outputs, self._redo = job, inputs, out, outputs, redo
        self._names = OutputNames(out, inputs.files, inputs.protected)
        self._settings_digest = cache(job.settings_digest)
        self._shown = len(inputs.files) <= _MOST_SHOWN
        self.done = self._kept = self._warned = 0

    def complete(self, runner: Runner) -> None:
        files = self._inputs.files
        remove_abandoned(self._out)
        with TemporaryFile(dir=self._out) as spool, Counter("records", len(files), not self._shown) as self._counter:
            self._summary = Summary(spool, len(files))
            with closing(runner(self._job, self._tasks())) as outcomes:
                for outcome in outcomes:
                    self._store(outcome)
                    self._tell(outcome)
            summary = self._summary.save(self._out, self._inputs.protected) if len(files) > 1 else None
        if len(files) > 1 or (self.done and self._inputs.failed):
            self._conclude(summary)

    def _tasks(self) -> Iterator[Task]:
        """The records that need work. The others are told on the way."""
        for index, file in enumerate(self._inputs.files):
            try:
                task = self._task(index, file)
            except OSError as error:  # such as a name that is too long
                self._tell(Outcome(Task(index, str(file), "", "", "", (), 0), error=cause_of(error)))
                continue
            if task.stored and (brief := _brief_of(task.stored)) is None:
                yield replace(task, stored=None, outputs=self._outputs)
            elif task.stored and not task.outputs:
                self._tell(Outcome(task, brief=brief))
            else:
                yield task

    def _task(self, index: int, file: Path) -> Task:
        source, settings = self._names.source(file), self._settings_digest(file.suffix)

        def holds(marks: dict) -> bool:
            same_settings = not self._redo and marks.get("settings_digest") == settings
            return same_settings and marks.get("sha256", "") == content_digest(file)

        name, stored = self._names.claim(file, source, holds)
        outputs = tuple(kind for kind in self._outputs if not (stored and self._is_fresh(name, kind)))
        size = file.stat().st_size if file.exists() else 0
        return Task(index, str(file.absolute()), source, settings, name, outputs, size, stored)

    def _path(self, name: str, kind: str) -> Path:
        return self._names.responses(name) if kind == RESPONSES else output_path(self._names.result(name), kind)

    def _is_fresh(self, name: str, kind: str) -> bool:
        """Outputs are written after their result, so an older one belongs to an earlier result."""
        path = self._path(name, kind)
        newer = path.exists() and path.stat().st_mtime_ns >= self._names.result(name).stat().st_mtime_ns
        return newer and (kind == RESPONSES or is_own(path, kind))

    def _store(self, outcome: Outcome) -> None:
        name = outcome.task.name
        try:
            if outcome.result:
                _write(self._names.result(name), outcome.result)
        except OSError as error:
            outcome.error, outcome.brief, outcome.outputs = cause_of(error), None, {}
        for kind, content in list(outcome.outputs.items()):
            try:
                if kind != RESPONSES:
                    check_replaceable(self._path(name, kind), kind)
                _write(self._path(name, kind), content)
            except (ModalError, OSError) as error:
                outcome.error = cause_of(error)
                del outcome.outputs[kind]

    def _tell(self, outcome: Outcome) -> None:
        task, brief = outcome.task, outcome.brief
        file, result = self._inputs.files[task.index], self._names.result(task.name)
        if brief and not task.stored and task.name != file.stem:
            warn(f"{file}: the name {file.stem}.json is taken by another file, so its result is {result.name}.")
        if brief and self._shown:
            say(f"{file}: {brief.headline}{', unchanged' * bool(task.stored)} -> {result}", *brief.lines())
            say(*(f"  also wrote {self._path(task.name, kind)}" for kind in outcome.outputs))
            for warning in brief.warnings:
                warn(f"{file}: {warning}")
        if outcome.error:
            self._inputs.fail(file, InputError(outcome.error))
        else:
            self.done += 1
            self._kept += bool(task.stored)
        self._warned += bool(brief and brief.warnings)
        self._summary.add(task.index, file, result.name if brief else None, brief, outcome.error)
        self._counter.advance()

    def _conclude(self, summary: Path | None) -> None:
        parts = [f"Wrote {counted(self.done - self._kept, 'result')} to {self._out}"]
        parts += [f"kept {self._kept} unchanged"] * bool(self._kept)
        parts += [f"and {len(self._inputs.failed)} failed"] * bool(self._inputs.failed)
        say(f"{', '.join(parts)}.")
        if summary:
            warnings = f", with the warnings of {counted(self._warned, 'record')}" if self._warned else ""
            say(f"The summary is {summary}{warnings}.")


def _brief_of(stored: bytes) -> Brief | None:
    try:
        return Brief.of(json.loads(stored))
    except (KeyError, TypeError):  # it was edited
        return None


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
