"""The work on one record, which is the same in the command's own process and on a worker."""

import hashlib
import io
import json
from collections.abc import Mapping
from dataclasses import dataclass, field, fields, is_dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from modalfw.base.errors import cause_of
from modalfw.base.threads import limited_threads, threads_for
from modalfw.data.result import Result
from modalfw.fleet.brief import Brief
from modalfw.io.read import Reading
from modalfw.pipeline.engine import Engine
from modalfw.report.outputs import output_path, write_outputs

RESPONSES = "responses"


@dataclass(frozen=True)
class Task:
    index: int  # among the inputs
    path: str  # absolute, since a worker has another working folder
    source: str  # the input as its result names it
    settings_digest: str
    name: str  # of its outputs
    outputs: tuple[str, ...]  # the kinds to write beside the result
    size: int  # bytes
    stored: bytes | None = None  # a result that still holds, and only lacks these outputs


@dataclass
class Outcome:
    task: Task
    result: bytes | None = None  # None if the record failed, or its stored result still holds
    brief: Brief | None = None
    outputs: dict[str, bytes] = field(default_factory=dict)  # by kind
    error: str | None = None


@dataclass(frozen=True)
class Job:
    engine: Engine
    reading: Reading
    threads: int | None

    def start(self, with_shapes: bool = False) -> None:
        for kind in self.engine.stages:
            if with_shapes or kind in ("decomposer", "estimator"):
                self.engine.stages[kind]

    def settings_digest(self, suffix: str) -> str:
        """Of all that decides the result of a file with this suffix, apart from its content."""
        made, suffix = self.engine.produced_by, suffix.lower()
        reader = self.engine.registry.offers["reader"].get(suffix)
        settings = {
            "modalfw": made["versions"]["modalfw"],
            "plugins": made["plugins"],
            "engine": {key: value for key, value in made["settings"].items() if key != "device"},
            "reader": reader and [reader.provider, reader.version, self.reading.options.get(suffix)],
            "reading": _plain(self.reading.arguments),
        }
        return hashlib.sha256(json.dumps(settings, sort_keys=True).encode()).hexdigest()[:16]

    def run(self, task: Task) -> Outcome:
        outcome = Outcome(task)
        try:
            self._fill(outcome)
        except (Exception, SystemExit) as error:  # whatever one record does, the rest go on
            outcome.error = cause_of(error).removeprefix(f"{task.path}: ")
        return outcome

    def _fill(self, outcome: Outcome) -> None:
        task, path = outcome.task, Path(outcome.task.path)
        digest = content_digest(path)  # first: a file that changes while it is read is then redone next time
        record = self.reading.read(path, self.engine.registry)
        if not task.stored:
            self.start(with_shapes=bool(record.geometry))  # this may load torch, whose threads are limited next
        with limited_threads(self.threads or threads_for(record.acceleration.size)):
            if task.stored:
                result = replace(Result.from_dict(json.loads(task.stored)), record=record)
            else:
                result = self.engine.identify(record)
                marks = {"file": task.source, "sha256": digest, "settings_digest": task.settings_digest}
                result = replace(result, source={**result.source, **marks})
            stored = result.to_dict()
            if not task.stored:
                outcome.result = json.dumps(stored, allow_nan=False).encode() + b"\n"
            outcome.brief = Brief.of(stored)
            for kind in task.outputs:
                outcome.outputs[kind] = _responses(result) if kind == RESPONSES else _output(result, kind)


def content_digest(path: Path) -> str | None:
    """None for a file that cannot be read; its reader then says why."""
    try:
        if not path.is_file():
            return None
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        return None


def _output(result: Result, kind: str) -> bytes:
    with TemporaryDirectory() as folder:
        beside = Path(folder, "result.json")
        write_outputs(result, beside, [kind])
        return output_path(beside, kind).read_bytes()


def _responses(result: Result) -> bytes:
    archive, frequencies = io.BytesIO(), [mode.frequency_hz for mode in result.modes]
    np.savez(archive, responses=result.responses(), fs=result.source["fs"], frequency_hz=frequencies)
    return archive.getvalue()


def _plain(value: Any) -> Any:
    """In JSON types. A mapping keeps its order, which in a geometry may be that of the channels."""
    if isinstance(value, Mapping):
        return _plain(list(value.items()))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if is_dataclass(value):
        return _plain([getattr(value, part.name) for part in fields(value)])
    return value if isinstance(value, str | int | float | None) else repr(value)
