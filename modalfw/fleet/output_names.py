"""Where each input's outputs go, so that none replaces an input, another input's result, or a user's own file."""

import json
import os
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from itertools import count
from pathlib import Path

_OPENING = b'{"format": 1, "source": {'  # of every result


class OutputNames:
    def __init__(self, out: Path, files: list[Path], protected: Collection[Path | None]) -> None:
        self._out, self._real_out, self._protected = out, out.resolve(), protected
        self._wanted = Counter(name.casefold() for file in files for name in _plain_names(file))
        self._taken: set[str] = set()

    def result(self, name: str) -> Path:
        return self._out / f"{name}.json"

    def responses(self, name: str) -> Path:
        return self._out / "responses" / f"{name}.npz"

    def source(self, file: Path) -> str:
        """The input as its result names it: relative to the output folder."""
        return os.path.relpath(os.path.realpath(file), self._real_out).replace(os.sep, "/")

    def claim(self, file: Path, source: str, holds: Callable[[dict], bool]) -> tuple[str, bytes | None]:
        """The name for the file's outputs, and its stored result if that one's `source` still `holds`.

        The name is the file's stem if that is free; otherwise with its suffix, its folder, or a number.
        """
        for name in self._candidates(file):
            paths = self.result(name), self.responses(name)
            if name.casefold() in self._taken or any(p.exists() and p.resolve() in self._protected for p in paths):
                continue
            owner, stored = _stored(paths[0], source, holds)
            if owner == "this" or (owner == "none" and self._wanted.get(name.casefold(), 1) == 1):
                self._taken.add(name.casefold())
                return name, stored
        raise AssertionError("there is no end to the candidates")

    def _candidates(self, file: Path) -> Iterator[str]:
        yield file.stem
        yield from _plain_names(file)[1:]
        yield from (
            f"{file.stem}-{number}" for number in count(1) if f"{file.stem}-{number}".casefold() not in self._wanted
        )


def _stored(path: Path, source: str, holds: Callable[[dict], bool]) -> tuple[str, bytes | None]:
    """Whose file this is: "none", "this" input's, or an "other"; and its content if it is a result that holds."""
    if not path.is_file():
        return "other" if path.exists() else "none", None
    content = path.read_bytes()
    try:
        fields = json.loads(content)
        if fields["source"]["file"] != source:
            return "other", None
    except ValueError:  # a result that was cut short, as by a power failure, is nobody's
        return "none" if _OPENING.startswith(content[: len(_OPENING)]) else "other", None
    except (KeyError, TypeError):
        return "other", None
    if holds(fields["source"]):
        return "this", content
    return "other" if fields.get("review") else "this", None  # an engineer's choices are never replaced


def _plain_names(file: Path) -> list[str]:
    folder = os.path.basename(os.path.dirname(os.path.realpath(file)))  # noqa: PTH119, PTH120 (far quicker)
    return list(dict.fromkeys([file.stem, file.name, f"{folder}-{file.stem}"]))
