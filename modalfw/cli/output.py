"""What the commands print, and how they end. All of it is plain text, so a user's names are never read as markup."""

import errno
import os
import sys
from collections.abc import Iterable, Sequence

import typer

from modalfw.base.errors import ModalError, cause_of

SOME_FAILED, UNUSABLE = 1, 2
EXPECTED_ERRORS = (ModalError, OSError, MemoryError)


def say(*lines: str, aside: bool = False) -> None:
    """Print lines, on stderr if they are `aside`. A reader that leaves, such as `head`, does not stop the work."""
    stream = sys.stderr if aside else sys.stdout
    text = "".join(f"{_printable(line)}\n" for line in lines)
    try:
        stream.write(text.encode(stream.encoding or "utf-8", "backslashreplace").decode(stream.encoding or "utf-8"))
        stream.flush()
    except OSError as error:
        if error.errno not in (errno.EPIPE, errno.EINVAL):  # the latter is a broken pipe on Windows
            raise
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())


def warn(message: str) -> None:
    say(f"Warning: {message}", aside=True)


def complain(error: BaseException, subject: object = None) -> None:
    """One line with the cause, after the `subject` unless the error already starts with it."""
    cause = cause_of(error)
    if subject is not None and not cause.startswith(f"{subject}: "):
        cause = f"{subject}: {cause}"
    say(f"Error: {cause}", aside=True)


def finish(done: int, failed: int) -> None:
    """Exit with the documented status if any record failed."""
    if failed:
        raise typer.Exit(SOME_FAILED if done else UNUSABLE)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]], align: str = ">") -> list[str]:
    cells = [headings, *rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [
        "".join(f"  {cell:{align}{width}}" for cell, width in zip(row, widths, strict=True)).rstrip() for row in cells
    ]


def figure(value: float | None, form: str, factor: float = 1.0) -> str:
    return "-" if value is None else format(factor * value, form)


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def _printable(line: str) -> str:
    return line if line.isprintable() else "".join(c if c.isprintable() else repr(c)[1:-1] for c in line)
