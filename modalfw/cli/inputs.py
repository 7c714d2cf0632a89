"""The records that a command was given."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from modalfw.cli.output import EXPECTED_ERRORS, complain, counted, say
from modalfw.errors import InputError
from modalfw.reading import read, read_geometry
from modalfw.record import Record, checked_rate
from modalfw.registry import installed_plugins


class Inputs:
    """Files, and the files in folders, each once. Going through them reads one at a time and reports each bad one."""

    def __init__(
        self, paths: list[Path], fs: float | None, geometry: Path | None, options: dict[str, dict[str, Any]]
    ) -> None:
        self._fs = None if fs is None else checked_rate(fs)
        self._geometry = geometry and read_geometry(geometry)
        self._geometry_file = geometry and geometry.resolve()
        self._options = options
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
        return read(file, fs=self._fs, geometry=self._geometry, options=self._options.get(file.suffix.lower()))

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
        files = [file for file in files if file.resolve() != self._geometry_file]
        records = [file for file in files if file.suffix.lower() in suffixes]
        if not records:
            raise InputError(f"The folder holds no {' or '.join(sorted(suffixes))} file.")
        if others := [file for file in files if file.suffix.lower() not in suffixes]:
            say(
                f"{folder}: passed over {counted(len(others), 'file')} with no reader, such as {others[0].name}.",
                aside=True,
            )
        return records
