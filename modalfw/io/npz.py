"""Loading arrays from an `.npz` file, without ever unpickling."""

import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

from modalfw.base.errors import InputError
from modalfw.base.size_limits import check_size
from modalfw.io.file_errors import parsed_as


def load_arrays(path: Path, wanted: Collection[str]) -> tuple[dict[str, np.ndarray], list[str]]:
    """The wanted arrays that the file holds, and the names of its others."""
    with parsed_as("an .npz file"), zipfile.ZipFile(path) as archive:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        chosen = {name: member for name, member in members.items() if name in wanted}
        check_size(sum(member.file_size for member in chosen.values()) / 4)
        return {name: _load(archive, name, member) for name, member in chosen.items()}, sorted(members.keys() - chosen)


def _load(archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" in str(error):
                raise InputError(f"Its {name} is pickled; save it as a plain array of numbers or strings.") from error
            raise
