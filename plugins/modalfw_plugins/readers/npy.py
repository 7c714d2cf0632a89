"""One bare NumPy array."""

from pathlib import Path
from typing import Any

import numpy as np

from modalfw import InputError
from modalfw.io import check_size, parsed_as
from modalfw.tables import Label, matrix_arguments, table_arguments
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.splitting import Pieces, split_npy


class NpyReader(PickingReader):
    def split(self, path: Path, rows: int) -> Pieces:
        return split_npy(path, rows)

    def read(self, path: Path) -> dict[str, Any]:
        with parsed_as("an .npy file of plain numbers"):
            mapped = np.lib.format.open_memmap(path, "r")  # reads only the header, and refuses pickles
            check_size(mapped.size * len(mapped.dtype.names or [0]))
            array = np.load(path, allow_pickle=False)
        if names := array.dtype.names:
            if array.ndim != 1 or any(array[name].ndim != 1 for name in names):
                raise InputError("An array with named fields must have one row a sample and one value a field.")
            return table_arguments([array[name] for name in names], list(map(Label.parse, names)), self.wanted)
        return matrix_arguments(array, self.wanted)
