"""Loading arrays from an `.npz` file, without ever unpickling."""

import zipfile
import zlib
from collections.abc import Collection
from pathlib import Path
from tokenize import TokenError

import numpy as np

from modalfw.base.errors import InputError, describe
from modalfw.base.size_limits import check_size

_DAMAGE = (zipfile.BadZipFile, zlib.error, EOFError, ValueError, RuntimeError, OSError, SyntaxError, TokenError)


def load_arrays(path: Path, wanted: Collection[str]) -> tuple[dict[str, np.ndarray], list[str]]:
    """The wanted arrays that the file holds, and the names of its others."""
    try:
        with zipfile.ZipFile(path) as archive:
            members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
            chosen = {name: member for name, member in members.items() if name in wanted}
            check_size(sum(member.file_size for member in chosen.values()) / 4)
            return {name: _load(archive, name, member) for name, member in chosen.items()}, sorted(
                members.keys() - chosen
            )
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"It is damaged, or not an .npz file ({describe(error)[:100]}).") from error


def _load(archive: zipfile.ZipFile, name: str, member: zipfile.ZipInfo) -> np.ndarray:
    with archive.open(member) as file:
        try:
            return np.lib.format.read_array(file, allow_pickle=False)
        except ValueError as error:
            if "allow_pickle" in str(error):
                raise InputError(f"Its {name} is pickled; save it as a plain array of numbers or strings.") from error
            raise
