"""The work on one record, which is the same in the command's own process and on a worker."""

import json
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from modalfw.base.errors import cause_of
from modalfw.base.threads import limited_threads, threads_for
from modalfw.data.result import Result
from modalfw.fleet.brief import Brief
from modalfw.io.read import Reading, reader_suffix
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.input_marks import joint_digest
from modalfw.report.outputs import Outputs, result_bytes
from modalfw.report.replacing import as_source


@dataclass(frozen=True)
class Task:
    index: int  # among the inputs
    paths: list[str]  # the record's file, or those to join; absolute, since a worker has another working folder
    sources: list[str]  # the same, as its result names them
    settings_digest: str
    name: str  # of its outputs
    outputs: tuple[str, ...]  # the kinds that were asked for
    size: int  # bytes
    stored: bytes | None = None  # a result that still holds, and only lacks these outputs
    present: tuple[str, ...] = ()  # the kinds that an earlier result left, which must follow this one


@dataclass
class Outcome:
    task: Task
    result: bytes | None = None  # None if the record failed, or its stored result still holds
    brief: Brief | None = None
    outputs: Outputs = field(default_factory=lambda: Outputs({}))
    error: str | None = None
    removed: list[Path] = field(default_factory=list)  # what no longer held, and could not be made again


def reader_marks(reading: Reading, file: Path) -> dict[str, Any]:
    """What a result's `source` must say, so that its record can be read again in the same way."""
    options = reading.options.get(reader := reader_suffix(file) or "")
    return {"reader_options": {reader: options}} if options else {}


@dataclass(frozen=True)
class Job:
    engine: Engine
    reading: Reading
    threads: int | None

    def start(self, with_shapes: bool = False) -> None:
        for kind in self.engine.stages:
            if with_shapes or kind in ("decomposer", "estimator"):
                self.engine.stages[kind]

    def run(self, task: Task) -> Outcome:
        outcome = Outcome(task)
        try:
            self._fill(outcome)
        except (Exception, SystemExit) as error:  # whatever one record does, the rest go on
            outcome.error = cause_of(error) if task.paths[1:] else cause_of(error).removeprefix(f"{task.paths[0]}: ")
        return outcome

    def _fill(self, outcome: Outcome) -> None:
        task, paths = outcome.task, list(map(Path, outcome.task.paths))
        digest = joint_digest(paths)  # first: a file that changes while it is read is then redone next time
        record = self.reading.read(paths, self.engine.registry)
        if not task.stored:
            self.start(with_shapes=bool(record.geometry))  # this may load torch, whose threads are limited next
        with limited_threads(self.threads or threads_for(record.acceleration.size)):
            if task.stored:
                result = replace(Result.from_dict(json.loads(task.stored)), record=record)
            else:
                result = self.engine.identify(record)
                marks = as_source(task.sources) | {"sha256": digest, "settings_digest": task.settings_digest}
                marks |= reader_marks(self.reading, paths[0])
                result = replace(result, source={**result.source, **marks})
            stored = result.to_dict()
            if not task.stored:
                outcome.result = result_bytes(stored)
            outcome.brief = Brief.of(stored)
            outcome.outputs = Outputs.of(result, task.outputs, task.present)
