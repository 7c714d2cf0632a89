"""The one rule for what a command may replace.

A file may go only if modalfw wrote it, it is no input, and what takes its place is of the same records and loses no
review. `--overwrite` waives the last two conditions, never the first two.
"""

import json
import os
import re
import zipfile
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError

Protected = Collection[Path | None]  # a command's inputs, resolved

_GENERATOR = rb'<meta name="generator" content="modalfw '
_SIGNATURES = {  # what stands near the start of each kind of file, since the first release
    "result": rb'\A\{\s*"format": \d+,\s*"source": \{',
    "report": _GENERATOR + rb".*: Modal identification(, reviewed)?</title>",
    "index": _GENERATOR + rb".*: Overview</title>",
    "population": _GENERATOR + rb".*: Population</title>",
    "csv": rb'\A"mode","frequency_hz","damping_ratio","frequency_std_hz"',
    "shapes-csv": rb'\A"mode","node",("node_number",)?"frequency_hz","x_m"',
    "uff": rb"\nmodalfw ",
    "run": rb'\A\{\s*"run_format"',
    "tracks": rb'\A"record","start_time","temperature","mode"',
    "alerts": rb'\A\[(\]\n|\n \{\n  "record": .*"index": )',
    "run report": _GENERATOR + rb".*: Monitoring</title>",
    "comparison": rb'\A\{\s*"comparison_format"',
    "comparison report": _GENERATOR + rb".*: Comparison</title>",
    "placement": rb'\A\{\s*"placement_format"',
    "placement report": _GENERATOR + rb".*: Sensor plan</title>",
    "placed geometry": rb"\A# Sensors placed by modalfw",
    "model": rb'\A\{\s*"plugins": \{',
    "trace": rb'\A\s*\{.*"(schemaVersion|traceEvents)"',
}
_RESPONSES = {"responses.npy", "fs.npy", "frequency_hz.npy"}
_START = 4096  # bytes


def is_own(path: Path, kind: str) -> bool:
    """Whether this is a file of that kind which modalfw wrote."""
    if not path.is_file():
        return False
    if kind == "responses":
        try:
            with zipfile.ZipFile(path) as archive:
                return set(archive.namelist()) == _RESPONSES
        except zipfile.BadZipFile:
            return False
    with path.open("rb") as file:
        return bool(re.search(_SIGNATURES[kind], file.read(_START), re.DOTALL))


def check_replaceable(path: Path, kind: str, protected: Protected = ()) -> None:
    if not path.exists():
        return
    if path.resolve() in protected:
        raise InputError(f"{path} is an input, and would be replaced; choose another --out.")
    if not is_own(path, kind):
        raise InputError(
            f"{path} was not written by modalfw for this purpose, so it is kept; move it, or write elsewhere."
        )


def free_path(wanted: Path, replaceable: Callable[[Path], bool], protected: Protected = ()) -> Path:
    """The wanted path, or if another file has it, the first of NAME-1, NAME-2 and so on that none has."""
    paths = (wanted.with_stem(f"{wanted.stem}-{number}") if number else wanted for number in count())
    return next(path for path in paths if replaceable(path) or not (path.exists() or path.resolve() in protected))


@dataclass(frozen=True)
class Origin:
    """What a result is of. Each of its records is known by any of several keys, such as its file."""

    records: list[list[str]]
    reviewed: bool = False

    @classmethod
    def of(cls, stored: Mapping[str, Any], rebase: str = "") -> "Origin":
        """From a result's stored form. `rebase` leads from the folder in question to the result's."""
        records = []
        for source in stored.get("setups") or [stored["source"]]:
            files = [os.path.normpath(Path(rebase, file)) for file in files_of(source)]
            values = json.dumps([source.get(key) for key in ("name", "samples", "checksum")])
            records += [[f"joined {file}"] for file in files] if files[1:] else [[*files, values]]
        if "setups" in stored:
            records = [[f"setup {key}" for key in keys] for keys in records]
        return cls(records, bool(stored.get("review")))

    def objection_to(self, new: "Origin") -> str | None:
        """What would be lost to `new`. A survey stays the same when setups are added, or else taken away."""
        if self.reviewed and not new.reviewed:
            return "holds an engineer's review"
        return None if self._is_among(new) or new._is_among(self) else "is of other records"

    def _is_among(self, other: "Origin") -> bool:
        known = {key for keys in other.records for key in keys}
        return all(known.intersection(keys) for keys in self.records)


def files_of(source: Mapping[str, Any]) -> list[str]:
    """The record's file, or those that were joined, relative to its result."""
    return list(source.get("files") or filter(None, [source.get("file")]))


def as_source(files: list[str]) -> dict[str, Any]:
    """The reverse of `files_of`."""
    return {"files": files} if files[1:] else {"file": files[0]} if files else {}


def relative(file: Path, folder: Path) -> str:
    """A file as stored work names it, so that both can be moved together."""
    return os.path.relpath(os.path.realpath(file), os.path.realpath(folder)).replace(os.sep, "/")
