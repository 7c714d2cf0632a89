"""A name for each input's result, under which nothing is replaced that must be kept."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import count
from pathlib import Path
from typing import NamedTuple

from modalfw.base.errors import InputError
from modalfw.io.read import record_name
from modalfw.report.outputs import Place
from modalfw.report.replacing import Origin, Protected, as_source, files_of


class Input(NamedTuple):
    """A record's file, or the files that are joined into one."""

    label: Path  # what messages call it
    files: list[Path]

    @classmethod
    def joined(cls, files: list[Path]) -> "Input":
        """Called after the folder that holds them all."""
        if len(files) == 1:
            return cls(files[0], files)
        return cls(Path(os.path.relpath(os.path.commonpath([file.absolute() for file in files]))), files)

    @property
    def name(self) -> str:
        return (self.label.resolve().name or "joined") if self.files[1:] else record_name(self.label)


class OutputNames:
    def __init__(self, out: Path, inputs: list[Input], protected: Protected) -> None:
        self._out, self._protected = out, protected
        self._wanted = Counter(name.casefold() for one in inputs for name in _plain_names(one))
        self._taken: set[str] = set()

    def place(self, name: str) -> Place:
        return Place(self._out, name, self._protected)

    def claim(self, one: Input, sources: list[str], holds: Callable[[dict], bool]) -> tuple[str, bytes | None]:
        """The name for the input's outputs, and its stored result if that one's `source` still `holds`.

        The name is the record's if that is free; otherwise with its suffix, its folder, or a number.
        """
        for name in self._candidates(one):
            place = self.place(name)
            if name.casefold() in self._taken or place.holds_an_input():
                continue
            source, stored = stored_source(place)
            if not (files_of(source) == sources and holds(source)):
                stored, shared = None, self._wanted.get(name.casefold(), 1) > 1
                if (shared and not source) or objection(place, sources):
                    continue
            self._taken.add(name.casefold())
            return name, stored
        raise AssertionError("there is no end to the candidates")

    def _candidates(self, one: Input) -> Iterator[str]:
        yield from _plain_names(one)
        numbered = (f"{one.name}-{number}" for number in count(1))
        yield from (name for name in numbered if name.casefold() not in self._wanted)


def objection(place: Place, sources: list[str]) -> str | None:
    """Why a new result of these files may not have this place."""
    try:
        place.check(Origin.of({"source": as_source(sources)}))
    except InputError as error:
        return str(error)
    return None


def stored_source(place: Place) -> tuple[dict, bytes | None]:
    """The `source` of the result that is there, if any, and the whole of it."""
    try:
        content = place.result.read_bytes()
        return dict(json.loads(content)["source"]), content
    except (FileNotFoundError, IsADirectoryError, ValueError, KeyError, TypeError):
        return {}, None


def _plain_names(one: Input) -> list[str]:
    folder = os.path.basename(os.path.dirname(os.path.realpath(one.label)))  # noqa: PTH119, PTH120 (far quicker)
    return list(dict.fromkeys([one.name, one.label.name if len(one.files) == 1 else one.name, f"{folder}-{one.name}"]))
