"""Writing a file so that it is either whole or absent."""

import os
import sys
import time
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryFile
from typing import BinaryIO

from modalfw.base.errors import InputError

_PATIENCE_S = 2  # chosen: far longer than a virus scanner or a reader holds a result open


def make_folder(path: str | os.PathLike[str]) -> Path:
    """Create an output folder, and prove that it takes files before any work is spent."""
    path = Path(path)
    try:
        path.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=path).close()
    except OSError as error:
        cause = "it is a file" if isinstance(error, FileExistsError) else error.strerror
        raise InputError(f"Cannot write to the folder {path}: {cause}.") from error
    return path


def remove_abandoned(folder: Path) -> None:
    """Delete what `atomic_write` left in a process that was killed. A recent file may belong to a live one."""
    for partial in folder.glob(f".{'[0-9a-f]' * 32}.partial"):
        with suppress(OSError):
            if time.time() - partial.stat().st_mtime > 600:
                partial.unlink()


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a binary file that takes the place of `path` only if the block ends without an error."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as file:
            yield file
        _replace(partial, path)
    except OSError as error:
        error.filename, error.filename2 = os.fspath(path), None  # not the temporary name
        raise
    finally:
        partial.unlink(missing_ok=True)


def _replace(partial: Path, path: Path) -> None:
    """Windows replaces no file that a program has open."""
    deadline = time.monotonic() + _PATIENCE_S
    while True:
        try:
            partial.replace(path)
            return
        except PermissionError as error:
            if sys.platform != "win32" or not path.is_file():
                raise
            if time.monotonic() > deadline:
                raise PermissionError(error.errno, "It is open in another program, or read-only") from error
            time.sleep(0.05)
