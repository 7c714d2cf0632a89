"""One bare NumPy array."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from modalfw import InputError
from modalfw.io import check_size, parsed_as
from modalfw.tables import Label, matrix_arguments, table_arguments
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.splitting import Pieces, npy_header, split_npy


class NpyReader(PickingReader):
    def split(self, path: Path, rows: int) -> Pieces:
        return split_npy(path, rows)

    def read(self, path: Path) -> dict[str, Any]:
        with parsed_as("an .npy file of plain numbers"), path.open("rb") as file:
            shape, _, dtype = npy_header(file)
            if not dtype.hasobject and file.tell() + math.prod(shape) * dtype.itemsize > path.stat().st_size:
                raise EOFError("the file ends before its array")
            check_size(math.prod(shape) * len(dtype.names or [0]))
            array = np.load(path, allow_pickle=False)
        if names := array.dtype.names:
            if array.ndim != 1 or any(array[name].ndim != 1 for name in names):
                raise InputError("An array with named fields must have one row a sample and one value a field.")
            return table_arguments([array[name] for name in names], list(map(Label.parse, names)), self.wanted)
        return matrix_arguments(array, self.wanted)
