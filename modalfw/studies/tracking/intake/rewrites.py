"""What the files of one call still hold of a run's records, and what was rewritten."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cache, lru_cache
from itertools import takewhile
from pathlib import Path
from typing import Any

from modalfw.base.errors import ModalError
from modalfw.pipeline.input_marks import content_digest
from modalfw.studies.tracking.intake.file_source import FileSource
from modalfw.studies.tracking.observation import Observation

Marks = Mapping[str, Any]


class Inputs:
    def __init__(self, files: dict[str, Path], source: FileSource) -> None:
        """`files` go by their paths from the run's folder."""
        self.files, self.marks, self.table = files, cache(source.marks), lru_cache(1)(source.table)
        self._prefix_digest = cache(content_digest)

    def is_table(self, file: Path) -> bool:
        try:
            return self.table(file) is not None
        except ModalError:  # it is reported when its turn comes
            return True

    def holds(self, name: str | None, one: Observation) -> bool:
        """Whether this input has the content that gave the record, or has only grown since."""
        if name not in self.files or "sha256" not in one.origin:
            return False
        file, digest = self.files[name], one.origin["sha256"]
        marks, size = self.marks(file), one.origin["bytes"]
        return marks["sha256"] == digest or (marks["bytes"] > size and self._prefix_digest(file, size) == digest)

    def lacking(self, names: Sequence[str], observations: Sequence[Observation]) -> Iterator[Observation]:
        """Those that none of these inputs can give again."""
        digests, usable = {self.marks(self.files[name])["sha256"] for name in names} - {None}, set(names)
        for one in observations:
            file = one.origin.get("file")
            if not (one.origin.get("sha256") in digests or (file in usable and self.holds(file, one))):
                yield one


def same_settings(one: Observation, marks: Marks) -> bool:
    return one.origin.get("settings_digest") == marks["settings_digest"]


def is_same(old: Observation, new: Observation) -> bool:
    """Whether both are of one measurement. The first release kept only the fingerprint."""
    key = "content" if old.origin.get("content") else "fingerprint"
    return old.origin.get(key) == new.origin.get(key)


def is_rewritten(first: Observation, new: Observation) -> bool:
    """Whether a file's other windows go with its `first`. Dated ones may be of a longer file, and then stay."""
    return not is_same(first, new) and not (new.start_time and same_settings(first, new.origin))


def later_windows(first: Observation, held: list[Observation]) -> list[Observation]:
    """Those cut from the same version of a file: up to where their names begin again."""
    later = held[held.index(first) + 1 :] if first in held and "@" in first.name else []
    return list(takewhile(lambda one: one.name != first.name, later))
