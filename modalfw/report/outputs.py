"""A result's place in a folder: NAME.json, and the report, exports and responses that always agree with it."""

import io
import json
import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError, ModalError, cause_of
from modalfw.report.replacing import Origin, Protected, check_replaceable, is_own

if TYPE_CHECKING:
    from modalfw.data.result import Result

RESPONSES = "responses"
EXPORTS = ("csv", "shapes-csv", "uff")
_PLACES = {
    "report": "{}.html",
    "csv": "exports/{}.csv",
    "shapes-csv": "exports/shapes/{}.csv",
    "uff": "exports/{}.uff",
    RESPONSES: "responses/{}.npz",
}
_LONGEST_NAME = 60  # letters of a name that is made here, so that it fits any file system
_OPENING = b'{"format": 1, "source": {'  # of every result
_REVIEWED = b'<ul id="review"'  # in the report of a reviewed result


def output_kinds(report: bool, exports: Iterable[str] | None) -> tuple[str, ...]:
    """What `--report` and `--export` ask for."""
    asked = [name.strip().lower() for text in exports or () for name in text.split(",")]
    for name in asked:
        if name not in EXPORTS:
            raise InputError(f"There is no export format {name!r}; the choices are {', '.join(EXPORTS)}.")
    return tuple(kind for kind in _PLACES if kind in asked or (report and kind == "report"))


@dataclass
class Outputs:
    contents: dict[str, bytes]  # by kind
    error: str | None = None  # why one that was asked for is missing

    @classmethod
    def of(
        cls,
        result: "Result",
        asked: Iterable[str],
        present: Iterable[str] = (),
        stored: Path | None = None,
        folder: Path | None = None,
    ) -> "Outputs":
        """The kinds that are `asked` for, and those that are `present` as far as this result can give them.

        `stored` is the result's file, and `folder` that of the outputs if it is another. A report's links need them.
        """
        outputs, asked = cls({}), tuple(asked)
        for kind in dict.fromkeys((*asked, *present)):
            try:
                outputs.contents[kind] = _content(result, kind, stored, folder)
            except ModalError as error:
                outputs.error = cause_of(error) if kind in asked else outputs.error
        return outputs


@dataclass(frozen=True)
class Place:
    """One name in a folder stands for one result. Where only its outputs are there, a hidden note says which."""

    folder: Path
    name: str
    protected: Protected = ()

    @property
    def result(self) -> Path:
        return self.folder / f"{self.name}.json"

    def output(self, kind: str) -> Path:
        return self.folder / _PLACES[kind].format(self.name)

    def present(self) -> tuple[str, ...]:
        """The kinds of output here that modalfw wrote."""
        own = (kind for kind in _PLACES if is_own(self.output(kind), kind))
        return tuple(kind for kind in own if self.output(kind).resolve() not in self.protected)

    def holds_an_input(self) -> bool:
        paths = self.result, *map(self.output, _PLACES)
        return any(path.exists() and path.resolve() in self.protected for path in paths)

    def check(self, new: Origin, overwrite: bool = False) -> None:
        """Refuse to give this place to a result of that origin, if anything would be lost."""
        if not self._is_cut_short():
            check_replaceable(self.result, "result", self.protected)
        for path, old in () if overwrite else self._origins():
            if objection := old.objection_to(new):
                raise InputError(f"{path} {objection}, so it is kept; choose another --out, or use --overwrite.")

    def store(self, result: bytes, outputs: Outputs) -> list[str]:
        """Put a result here, once `check` has passed. Returns the kinds of output that were removed for good.

        The old outputs go first, so that a process which is killed leaves none that contradicts the result.
        """
        old = self.remove_outputs()
        _write(self.result, result)
        self.add(outputs)
        return [kind for kind in old if kind not in outputs.contents]

    def store_apart(self, origin: Origin, digest: str, outputs: Outputs) -> bool:
        """Put here only the outputs of a result that lies elsewhere. True if those of an earlier result had to go."""
        note = json.dumps({"origin": asdict(origin), "digest": digest}).encode()
        replaced = False
        if not (self._note.is_file() and self._note.read_bytes() == note):
            replaced = bool(self.remove_outputs())
            _write(self._note, note)
        self.add(outputs)
        return replaced

    def add(self, outputs: Outputs) -> None:
        """Write outputs of the result that is here. One that cannot be written becomes their error."""
        for kind, content in list(outputs.contents.items()):
            try:
                if not is_own(self.output(kind), "index"):  # which gives way to a record of that name
                    check_replaceable(self.output(kind), kind, self.protected)
                _write(self.output(kind), content)
            except (ModalError, OSError) as error:
                outputs.error = cause_of(error)
                del outputs.contents[kind]

    def remove_outputs(self) -> tuple[str, ...]:
        for kind in (kinds := self.present()):
            self.output(kind).unlink()
        self._note.unlink(missing_ok=True)
        return kinds

    def is_stale(self, kind: str) -> bool:
        """Outputs are written after their result, so an older one is of an earlier result."""
        return self.output(kind).stat().st_mtime_ns < self.result.stat().st_mtime_ns

    def has_reviewed_report(self) -> bool:
        return is_own(self.output("report"), "report") and _REVIEWED in self.output("report").read_bytes()

    @property
    def _note(self) -> Path:
        return self.folder / f".{self.name}.origin"

    def _is_cut_short(self) -> bool:
        """As by a power failure, and so early that it cannot be known as a result."""
        short = self.result.is_file() and self.result.stat().st_size < len(_OPENING)
        return short and _OPENING.startswith(self.result.read_bytes())

    def _origins(self) -> Iterable[tuple[Path, Origin]]:
        """Whose the files here are. A result that is cut short is nobody's."""
        if stored := _parsed(self.result):
            yield self.result, Origin.of(stored)
        elif (note := _parsed(self._note)) and (kinds := self.present()):
            yield self.output(kinds[0]), Origin(**note["origin"])
        if self.has_reviewed_report():  # perhaps written from Python, or by the first release, with no note
            yield self.output("report"), Origin([], reviewed=True)


def free_place(
    folder: Path, name: str, origin: Origin, taken: set[str], protected: Protected = (), overwrite: bool = False
) -> Place:
    """Under a record's name, or that with a number, where nothing would be lost. It is added to those `taken`."""
    name = re.sub(r'[\\/:*?"<>|\x00-\x1f]', "_", name[-_LONGEST_NAME:]).lstrip(".") or "record"
    for number in count():
        place = Place(folder, f"{name}-{number}" if number else name, protected)
        if place.name.casefold() not in taken:
            with suppress(InputError):
                place.check(origin, overwrite)
                taken.add(place.name.casefold())
                break
    return place


def setup_places(result: "Result", stored: Path) -> dict[str, Place]:
    """Where the setups of the merged result in that file were stored, by their names."""
    named = {setup["name"]: setup["result"] for setup in result.extra.get("setups", ()) if "result" in setup}
    files = {name: Path(os.path.normpath(stored.resolve().parent / file)) for name, file in named.items()}
    return {name: Place(file.parent, file.stem) for name, file in files.items()}


def _parsed(path: Path) -> Mapping | None:
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, ValueError):
        return None


def _content(result: "Result", kind: str, stored: Path | None, folder: Path | None) -> bytes:
    if kind == "report":
        from modalfw.report.identification import report_page

        return report_page(result, None, stored, folder)
    if kind == RESPONSES:
        import numpy as np

        archive, frequencies = io.BytesIO(), [mode.frequency_hz for mode in result.modes]
        np.savez(archive, responses=result.responses(), fs=result.source["fs"], frequency_hz=frequencies)
        return archive.getvalue()
    with TemporaryDirectory() as scratch:
        path = Path(scratch, kind)
        if kind == "uff":
            result.to_uff(path)
        else:
            result.to_csv(path, "modes" if kind == "csv" else "shapes")
        return path.read_bytes()


def result_bytes(stored: Mapping) -> bytes:
    return json.dumps(stored, allow_nan=False).encode() + b"\n"


def _write(path: Path, content: bytes) -> None:
    with atomic_write(path) as file:
        file.write(content)
