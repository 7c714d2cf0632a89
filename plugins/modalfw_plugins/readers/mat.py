"""MATLAB's files."""

import math
import struct
import warnings
import zlib
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from scipy.io import matlab

from modalfw import InputError, Setup
from modalfw.io import check_size, parsed_as
from modalfw_plugins.readers.base import PickingReader, VariableOptions
from modalfw_plugins.readers.variables import Variable, variable_arguments

_HDF5_VERSION = 2
_HEADER_BYTES, _MATRIX, _COMPRESSED = 128, 14, 15
_FLAGS, _COMPLEX, _PLAIN_CLASSES = 6, 0x800, range(4, 16)
_ELEMENT_TYPES = {*range(1, 8), 9, *range(12, 19)}
_OPAQUE = matlab.MatlabFunction, matlab.MatlabOpaque


class MatReader(PickingReader):
    declared = VariableOptions

    def read(self, path: Path) -> dict[str, Any]:
        with parsed_as("a MAT file"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            version = matlab.matfile_version(str(path))[0]
            if version == _HDF5_VERSION:
                from modalfw_plugins.readers.hdf5 import Hdf5Reader

                return Hdf5Reader(Setup(options=vars(self.options))).read(path)
            size = _unpacked_bytes(path) if version else 0  # for the fields of structs, which are not listed
            check_size(max(size / 8, sum(math.prod(shape) for _, shape, _ in matlab.whosmat(path))))
            content = matlab.loadmat(path, simplify_cells=True)
        variables = list(_variables(content, "", {}))
        if not variables and "__function_workspace__" in content:
            raise InputError("It holds a MATLAB table or object, which only MATLAB reads; save plain arrays.")
        return variable_arguments(variables, self.wanted, self.options.variable, ".mat")


def _unpacked_bytes(path: Path) -> int:
    with path.open("rb") as file:
        order = "<" if file.read(_HEADER_BYTES).endswith(b"IM") else ">"
        return _elements(file, path.stat().st_size, order)


def _elements(file: BinaryIO, end: int, order: str) -> int:
    """The unpacked size of the elements up to `end`. A damaged type is refused here, since it would crash SciPy."""
    total, kinds, flags = 0, [], 0
    while (start := file.tell() + 8) <= end:
        kind, size = struct.unpack(f"{order}II", file.read(8))
        if kind >> 16:  # a small element, which lies within its tag
            kind, size = kind & 0xFFFF, 0
        if kind not in _ELEMENT_TYPES or start + size > end:
            raise InputError(f"It is damaged or cut short at byte {start - 8}.")
        kinds.append(kind)
        if kinds == [_FLAGS]:
            flags = struct.unpack(f"{order}I", file.read(4))[0]
        if kind == _COMPRESSED:
            total += struct.unpack(f"{order}II", zlib.decompressobj().decompress(file.read(4096), 8))[1]
        else:
            total += _elements(file, start + size, order) if kind == _MATRIX else size
        file.seek(start + size + (0 if kind == _COMPRESSED else -size % 8))
    parts = 5 if flags & _COMPLEX else 4  # flags, shape, name, and real and imaginary values
    if flags & 0xFF in _PLAIN_CLASSES and (len(kinds) < parts or {_MATRIX, _COMPRESSED} & {*kinds}):
        raise InputError(f"It is damaged before byte {end}.")
    return total


def _variables(
    group: Mapping[str, Any], prefix: str, inherited: Mapping[str, Any], item: bool = False
) -> Iterator[Variable]:
    members = {name: value for name, value in group.items() if not name.startswith("__")}
    members = {name: value for name, value in members.items() if not isinstance(value, _OPAQUE)}
    items: dict[str, Any] = {}
    for name, value in list(members.items()):  # of cell and struct arrays, unless they are text
        many = isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object and value.ndim)
        if many and not all(isinstance(one, str) for one in value):
            del members[name]
            items |= {f"{name}{number}": one for number, one in enumerate(value, 1)}
    members |= items
    facts = {**inherited} | {name: value for name, value in members.items() if not isinstance(value, Mapping)}
    for name, value in members.items():
        if isinstance(value, Mapping):
            yield from _variables(value, f"{prefix}{name}/", facts, item or name in items)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu":
            yield Variable(prefix + name, value.shape, partial(np.asarray, value), facts, item or name in items)
