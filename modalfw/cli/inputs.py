"""The records that a command was given."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from modalfw.base.arrays import checked_rate
from modalfw.base.errors import InputError
from modalfw.cli.output import EXPECTED_ERRORS, complain, counted, say
from modalfw.data.record import Record
from modalfw.fleet.summary import is_summary
from modalfw.io.read import Reading, read_geometry, reader_suffix
from modalfw.registry import installed_plugins


class Inputs:
    """Files, and the files in folders, each once. Going through them reads one at a time and reports each bad one."""

    def __init__(
        self,
        paths: list[Path],
        fs: float | None,
        geometry: Path | None,
        options: dict[str, dict[str, Any]],
        channels: list[str] | None = None,
        ground: list[str] | None = None,
    ) -> None:
        arguments = {"fs": None if fs is None else checked_rate(fs), "geometry": geometry and read_geometry(geometry)}
        self.reading = Reading(arguments | {"channels": channels or None, "ground": ground or None}, options)
        self._geometry_file = geometry and geometry.resolve()
        self.failed: set[Path] = set()
        unique: dict[Path, Path] = {}
        for path in paths:
            try:
                for file in self._records_in(path) if path.is_dir() else [path]:
                    unique.setdefault(file.resolve(), file)
            except (*EXPECTED_ERRORS, RuntimeError) as error:  # RuntimeError: a loop of links
                self.fail(path, error)
        self.files = list(unique.values())
        self.protected = {*unique, self._geometry_file}  # what no output may replace

    def read(self, file: Path) -> Record:
        return self.reading.read(file)

    def fail(self, path: Path, error: BaseException) -> None:
        if path not in self.failed:
            self.failed.add(path)
            complain(error, path)

    def __len__(self) -> int:
        return len(self.files)

    def __iter__(self) -> Iterator[Record]:
        """The readable records, named by their paths."""
        for file in self.files:
            try:
                yield self.read(file).replace(name=str(file))
            except EXPECTED_ERRORS as error:
                self.fail(file, error)

    def _records_in(self, folder: Path) -> list[Path]:
        suffixes = installed_plugins().offers["reader"]
        files = sorted(file for file in folder.iterdir() if not file.name.startswith(".") and not file.is_dir())
        files = [file for file in files if file.resolve() != self._geometry_file and not is_summary(file)]
        records = [file for file in files if reader_suffix(file) and not _is_prose(file)]
        if not records:
            raise InputError(f"The folder holds no record: no {', '.join(sorted(suffixes))} file.")
        if others := sorted({*files} - {*records}):
            say(
                f"{folder}: passed over {counted(len(others), 'file')} with no reader, such as {others[0].name}.",
                aside=True,
            )
        return records


def _is_prose(file: Path) -> bool:
    """Whether this is a note beside the records: a `.txt` file in which digits are few."""
    if file.suffix.lower() != ".txt" or not file.is_file() or not os.access(file, os.R_OK):
        return False
    with file.open("rb") as opened:
        text = b"".join(opened.read(1 << 16).replace(b"\0", b"").split())  # UTF-16 pads each digit with a zero
    return len(text.translate(None, b"0123456789")) >= 0.7 * len(text)
