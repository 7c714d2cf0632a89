"""Opening the user's files, so that whatever is wrong with one becomes a line that names it."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from modalfw.base.errors import InputError, ModalError, PluginError, describe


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


@contextmanager
def parsed_as(form: str) -> Iterator[None]:
    """Around calls of a format's library, which raises all kinds of errors for a damaged file."""
    try:
        yield
    except (ModalError, MemoryError, ImportError):
        raise
    except Exception as error:
        raise InputError(f"It is damaged, or not {form} ({describe(error)[:120]}).") from error
