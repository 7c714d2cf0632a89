"""Where each input's outputs go, so that none replaces an input, another input's result, or a user's own file."""

import json
import os
from collections import Counter
from collections.abc import Collection, Iterator
from itertools import count
from pathlib import Path

from modalfw.cli.output import warn


class OutputNames:
    def __init__(self, out: Path, files: list[Path], protected: Collection[Path | None]) -> None:
        self._out, self._protected = out, protected
        self._wanted = Counter(name.casefold() for file in files for name in _plain_names(file))
        self._taken: set[str] = set()

    def result(self, name: str) -> Path:
        return self._out / f"{name}.json"

    def responses(self, name: str) -> Path:
        return self._out / "responses" / f"{name}.npz"

    def source(self, file: Path) -> str:
        """The input as its result names it: relative to the output folder."""
        return Path(os.path.relpath(file.resolve(), self._out.resolve())).as_posix()

    def claim(self, file: Path) -> str:
        """The file's stem if that is free; otherwise with its suffix, its folder, or a number."""
        name = next(name for name in self._candidates(file) if self._is_free(name, file))
        if name != file.stem:
            warn(f"{file}: the name {file.stem}.json is taken by another file, so its result is {name}.json.")
        self._taken.add(name.casefold())
        return name

    def _candidates(self, file: Path) -> Iterator[str]:
        yield from (name for name in _plain_names(file) if self._wanted[name.casefold()] == 1)
        yield from (
            f"{file.stem}-{number}" for number in count(1) if f"{file.stem}-{number}".casefold() not in self._wanted
        )

    def _is_free(self, name: str, file: Path) -> bool:
        result = self.result(name)
        if name.casefold() in self._taken or any(
            path.resolve() in self._protected for path in (result, self.responses(name))
        ):
            return False
        if not result.exists():
            return True
        try:
            earlier = (self._out.resolve() / json.loads(result.read_bytes())["source"]["file"]).resolve()
        except (OSError, ValueError, KeyError, TypeError):  # not a result of this command
            return False
        return earlier == file.resolve()


def _plain_names(file: Path) -> list[str]:
    return list(dict.fromkeys([file.stem, file.name, f"{file.resolve().parent.name}-{file.stem}"]))
