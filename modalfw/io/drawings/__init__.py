"""Geometries as people keep them: a hand-written file, a pyOMA2 workbook, UFF, or arrays."""

import os
from collections.abc import Mapping
from importlib import import_module
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError
from modalfw.data.geometry import Geometry
from modalfw.io.drawings.drawing import Drawing as Drawing
from modalfw.io.drawings.written import from_mapping
from modalfw.io.file_errors import about, check_file

GeometrySource = str | os.PathLike[str] | Mapping[str, Any] | Geometry | Drawing

SUFFIXES = {".toml": "written", ".json": "written", ".npz": "written", ".xlsx": "workbook", ".xlsm": "workbook"}
SUFFIXES |= {".uff": "universal", ".unv": "universal"}


def read_geometry(source: GeometrySource) -> Drawing:
    """A geometry that can be put on any number of records."""
    if isinstance(source, Drawing):
        return source
    if isinstance(source, Geometry | Mapping):
        return from_mapping(vars(source) if isinstance(source, Geometry) else source)
    if not isinstance(source, str | os.PathLike):
        raise InputError(f"A geometry is a file, a mapping or a record's geometry, not a {type(source).__name__}.")
    path = Path(source)
    with about(path):
        check_file(path)
        if path.suffix.lower() not in SUFFIXES:
            raise InputError(f"A geometry file ends in one of {', '.join(SUFFIXES)}.")
        return import_module(f"{__name__}.{SUFFIXES[path.suffix.lower()]}").from_file(path)
