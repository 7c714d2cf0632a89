"""Modes that another tool wrote, or that were exported: UFF 55 and 2414, and tables."""

from pathlib import Path

from modalfw.io.file_errors import about, check_file
from modalfw.io.modes.mode_set import ModeSet as ModeSet
from modalfw.io.read import reader_suffix, record_name
from modalfw.registry import installed_plugins
from modalfw.stages import Setup, Tabular

_UNIVERSAL = (".uff", ".unv", ".uf", ".bunv")


def read_modes(path: Path) -> ModeSet | None:
    """None if the file is of another kind, and so may be a record."""
    with about(path):
        check_file(path)
        if path.suffix.lower() in _UNIVERSAL:
            from modalfw.io.modes.universal import from_file

            return from_file(path)
        suffix = reader_suffix(path)
        if suffix and isinstance(reader := installed_plugins().create("reader", suffix, Setup()), Tabular):
            from modalfw.io.modes.table import from_cells

            return from_cells(record_name(path), reader.cells(path))
    return None
