"""MATLAB's files."""

import math
import warnings
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from scipy.io import matlab

from modalfw import InputError, Setup
from modalfw.limits import check_size
from modalfw.opening import parsed_as
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.variables import Variable, variable_arguments

_HDF5_VERSION = 2


class MatReader(PickingReader):
    known_options = ("variable",)

    def read(self, path: Path) -> dict[str, Any]:
        with parsed_as("a MAT file"), warnings.catch_warnings():
            warnings.simplefilter("ignore")
            if matlab.matfile_version(str(path))[0] == _HDF5_VERSION:
                from modalfw_plugins.readers.hdf5 import Hdf5Reader

                return Hdf5Reader(Setup(options=self.options)).read(path)
            # The sizes of a struct's fields are not listed, so the file's size stands in for them.
            check_size(max(sum(math.prod(shape) for _, shape, _ in matlab.whosmat(path)), path.stat().st_size / 8))
            content = matlab.loadmat(path, simplify_cells=True)
        variables = list(_variables(content, "", {}))
        if not variables and "__function_workspace__" in content:
            raise InputError("It holds a MATLAB table or object, which only MATLAB reads; save plain arrays.")
        return variable_arguments(variables, self.wanted, self.options.get("variable"), ".mat")


def _variables(struct: Mapping[str, Any], prefix: str, inherited: Mapping[str, Any]) -> Iterator[Variable]:
    members = {name: value for name, value in struct.items() if not name.startswith("__")}
    for name, value in list(members.items()):  # the items of cell and struct arrays, unless they are text
        many = isinstance(value, list) or (isinstance(value, np.ndarray) and value.dtype == object)
        if many and not all(isinstance(item, str) for item in value):
            del members[name]
            members |= {f"{name}{number}": item for number, item in enumerate(value, 1)}
    facts = {**inherited} | {name: value for name, value in members.items() if not isinstance(value, Mapping)}
    for name, value in members.items():
        if isinstance(value, Mapping):
            yield from _variables(value, f"{prefix}{name}/", facts)
        elif isinstance(value, np.ndarray) and value.dtype.kind in "fiu":
            yield Variable(prefix + name, value.shape, partial(np.asarray, value), facts)
