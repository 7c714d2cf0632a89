"""The project's own record format."""

from pathlib import Path
from typing import Any

from modalfw import InputError
from modalfw.dsp import read_only
from modalfw.io import GEOMETRY_FIELDS, load_arrays
from modalfw_plugins.readers.splitting import Pieces, split_npz

_FIELDS = (
    "acceleration",
    "fs",
    *GEOMETRY_FIELDS,
    "channel_names",
    "units",
    "places",
    "ground_channels",
    "start_time",
    "possible_start_times",
    "temperature",
)


class NpzReader:
    def split(self, path: Path, rows: int) -> Pieces:
        return split_npz(path, rows)

    def read(self, path: Path) -> dict[str, Any]:
        arrays, others = load_arrays(path, _FIELDS)
        if "acceleration" not in arrays:
            raise InputError(f"It has no array 'acceleration', only {', '.join([*arrays, *others]) or 'nothing'}.")
        read_only(arrays["acceleration"])
        warnings = [f"Left out arrays that are no part of a record: {', '.join(others)}."] if others else []
        return {**arrays, "warnings": warnings}
