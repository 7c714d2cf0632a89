"""The setups of a merged result, stored beside it so that its report can lead to their evidence."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from modalfw.cli.output import warn
from modalfw.report.outputs import Outputs, Place, free_place, result_bytes
from modalfw.report.replacing import Origin, Protected, as_source, relative

if TYPE_CHECKING:
    from modalfw.data.result import Result

FOLDER = "merged-setups"


class Setups:
    """Nothing is written until `store`, so a merge that is refused leaves nothing behind."""

    def __init__(self, out: Path, protected: Protected, report: bool, overwrite: bool) -> None:
        self._out, self._protected, self._overwrite = out, protected, overwrite
        self._kinds = ("report",) if report else ()
        self._taken: set[str] = set()
        self._waiting: list[tuple[Place, bytes | None, Outputs]] = []

    def add(self, result: "Result", file: Path, records: list[Path]) -> "Result":
        """The setup as the merged result names it. `file` is the input, and `records` are its record's files."""
        folder, content = self._out / FOLDER, None
        if file.suffix == ".json" and file.resolve().parent == folder.resolve():
            place = Place(folder, file.stem)
            self._taken.add(file.stem.casefold())
        else:
            result = _from(folder, result, records)
            stored = result.to_dict()
            origin, content = Origin.of(stored), result_bytes(stored)
            place = free_place(folder, result.source["name"], origin, self._taken, self._protected, self._overwrite)
        self._waiting.append((place, content, Outputs.of(result, self._kinds, place.present())))
        result = _from(self._out, result, records or [file])
        return replace(result, record=None, source={**result.source, "result": relative(place.result, self._out)})

    def store(self) -> None:
        for place, content, outputs in self._waiting:
            if content:
                place.store(content, outputs)
            else:
                place.add(outputs)
            if outputs.error:
                warn(f"{place.result}: {outputs.error}")


def _from(folder: Path, result: "Result", records: list[Path]) -> "Result":
    return replace(result, source={**result.source, **as_source([relative(file, folder) for file in records])})
