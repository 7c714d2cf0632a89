"""HDF5 files, which include MATLAB's from version 7.3."""

from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from modalfw.io import parsed_as
from modalfw_plugins.readers.base import PickingReader, VariableOptions
from modalfw_plugins.readers.variables import Variable, own_facts, variable_arguments

_SMALL = 4096  # items in what may be a rate, a unit or a list of names
_COMPLEX = {"real", "imag"}, {"re", "im"}


class Hdf5Reader(PickingReader):
    declared = VariableOptions

    def read(self, path: Path) -> dict[str, Any]:
        with parsed_as("an HDF5 file"), h5py.File(path, "r") as file:
            variables = list(_variables(file, {}, {file.id}))
            return variable_arguments(variables, self.wanted, self.options.variable, path.suffix.lower())


def _variables(group: h5py.Group, inherited: Mapping[str, Any], seen: set[Any]) -> Iterator[Variable]:
    """Only what is stored in the file itself: links and datasets that point to other files are passed over."""
    names = [name for name in group if isinstance(group.get(name, getlink=True), h5py.HardLink)]
    members = {name: group[name] for name in sorted(names, key=_natural) if not name.startswith("#")}
    datasets = {
        name: member
        for name, member in members.items()
        if isinstance(member, h5py.Dataset) and member.size and not member.external and not member.is_virtual
    }
    facts = {**inherited, **group.attrs} | {name: _small(one) for name, one in datasets.items() if one.size <= _SMALL}
    for dataset in datasets.values():
        path, own = dataset.name.lstrip("/"), own_facts(facts, dict(dataset.attrs))
        shape = tuple(size for size in dataset.shape if size > 1)
        fields = dataset.dtype.names or ()
        for field in () if {*fields} in _COMPLEX else fields:
            if dataset.dtype[field].base.kind in "fiu":
                load = partial(dataset.fields(field).__getitem__, ())
                yield Variable(f"{path}/{field}", shape + dataset.dtype[field].shape, load, own)
        if dataset.dtype.kind in "fiu" and not _is_matlab_text(dataset):
            yield Variable(path, shape, partial(_load, dataset), own)
    for member in members.values():
        if isinstance(member, h5py.Group) and member.id not in seen:
            seen.add(member.id)
            yield from _variables(member, facts, seen)


def _natural(name: str) -> tuple[str, int, str]:
    """Sorts `ch2` before `ch10`."""
    return name.rstrip("0123456789"), len(name), name


def _load(dataset: h5py.Dataset) -> np.ndarray:
    values, facts = dataset[()], dataset.attrs
    if "_FillValue" in facts:  # these two are netCDF's
        values = np.where(values == facts["_FillValue"], np.nan, values)
    if "scale_factor" in facts or "add_offset" in facts:
        values = values * np.ravel(facts.get("scale_factor", 1.0))[0] + np.ravel(facts.get("add_offset", 0.0))[0]
    return values.T if "MATLAB_class" in facts else values  # MATLAB stores by column


def _is_matlab_text(dataset: h5py.Dataset) -> bool:
    return bool(dataset.attrs.get("MATLAB_class") in (b"char", "char"))


def _small(dataset: h5py.Dataset) -> Any:
    if _is_matlab_text(dataset):
        return ["".join(map(chr, row)).strip("\0") for row in _load(dataset).reshape(dataset.shape[-1], -1)]
    if h5py.check_ref_dtype(dataset.dtype) is h5py.Reference:  # a MATLAB cell array
        cells = [dataset.file[reference] for reference in np.ravel(dataset[()]) if reference]
        return ["".join(_small(cell)) for cell in cells if _is_matlab_text(cell) and cell.size <= _SMALL]
    return dataset[()]
