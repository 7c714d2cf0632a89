"""Opening the user's files, so that whatever is wrong with one becomes a line that names it."""

import errno
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modalfw.base.errors import InputError, ModalError, PluginError, describe

_NO_MEMORY = re.compile(r"(cannot|unable to|can.t) allocate|allocation failed|out of memory|bad_alloc", re.IGNORECASE)


def check_file(path: Path) -> None:
    if not path.is_file():
        raise InputError("It is not a plain file." if path.exists() else "There is no such file.")
    with path.open("rb") as file:
        if not file.read(1):
            raise InputError("The file is empty.")


@contextmanager
def about(path: Path) -> Iterator[None]:
    """Start each error's message with the file."""
    try:
        yield
    except (InputError, PluginError) as error:
        raise type(error)(f"{path}: {error}") from error
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}.") from error


def raise_lack_of_memory(error: BaseException | None) -> None:
    """Libraries wrap it in errors of their own, and a sound file would then be called damaged."""
    while error:
        if (
            isinstance(error, MemoryError)
            or getattr(error, "errno", 0) == errno.ENOMEM
            or _NO_MEMORY.search(str(error))
        ):
            raise MemoryError from error
        error = error.__context__


@contextmanager
def parsed_as(form: str) -> Iterator[None]:
    """Around calls of a format's library, which raises all kinds of errors for a damaged file."""
    try:
        yield
    except (ModalError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise_lack_of_memory(error)
        raise InputError(f"It is damaged, or not {form} ({describe(error)[:120]}).") from error
