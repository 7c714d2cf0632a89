"""The early records of a stored run, which an addition need neither read nor judge again.

The hidden file `.index` holds the monitor as it was after them, where each lies in `tracking.json`, and digests to find
it by. It only saves time: if it is missing, stale or of another version, the run is read whole and it is made again.
"""

import json
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from hashlib import blake2b
from io import BytesIO
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from modalfw import __version__
from modalfw.base.atomic_files import atomic_write
from modalfw.studies.tracking.judging.tally import Tally
from modalfw.studies.tracking.observation import KEYS, Observation
from modalfw.studies.tracking.storage.snapshot import Snapshot

INDEX = ".index"
_MADE_BY = [__version__, 3]  # raise the number with any change to the monitor
_CHECKED = 1 << 16  # bytes at each end of a file's start

Mark = list[int]  # a length in bytes, and the checksum of a file up to there


def mark_of(file: BinaryIO, length: int) -> Mark:
    checksum = 0
    for start in (0, max(length - _CHECKED, 0)):
        file.seek(start)
        checksum = zlib.crc32(file.read(min(length, _CHECKED)), checksum)
    return [length, checksum]


def starts_with(path: Path, mark: Mark) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return mark_of(file, mark[0]) == mark


def digests(values: Iterable[Any]) -> np.ndarray:
    joined = b"".join(blake2b(ascii(value).encode(), digest_size=8).digest() for value in values)
    return np.frombuffer(joined, np.int64)


def keys_of(observations: Sequence[Observation]) -> np.ndarray:
    """[KEYS, records]"""
    return np.array([digests(one.key(name) for one in observations) for name in KEYS])


@dataclass(frozen=True, eq=False)
class Settled:
    source: Path | bytes  # `tracking.json`, or its content if it may change while this is in use
    head: str  # its first line
    offsets: np.ndarray  # [records + 1] in it
    keys: np.ndarray  # [KEYS, records]
    snapshot: Snapshot
    state_mark: Mark
    tracks_mark: Mark  # of the rows of `tracks.csv` that are final
    _fetched: dict[int, Observation] = field(default_factory=dict, init=False)

    @classmethod
    def read(cls, folder: Path, source: Path | bytes) -> "Settled | None":
        try:
            arrays = load((folder / INDEX).read_bytes())
            stored = json.loads(arrays.pop("json").tobytes())
            if stored["made_by"] != _MADE_BY:
                return None
            offsets, keys = arrays.pop("offsets"), arrays.pop("keys")
            found = cls(source, stored["head"], offsets, keys, Snapshot(stored["monitor"], arrays), *stored["marks"])
            with found.opened() as file:
                return found if mark_of(file, found.state_mark[0]) == found.state_mark and found.tally else None
        except (OSError, SafetensorError, ValueError, KeyError, TypeError):
            return None

    def write(self, folder: Path) -> None:
        marks = [self.state_mark, self.tracks_mark]
        text = json.dumps({"made_by": _MADE_BY, "head": self.head, "marks": marks, "monitor": self.snapshot.tree})
        own = {"json": np.frombuffer(text.encode(), np.uint8), "offsets": self.offsets, "keys": self.keys}
        with atomic_write(folder / INDEX) as file:
            file.write(save(self.snapshot.arrays | own))

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, position: int) -> Observation:
        return self.between(position, position + 1)[0]

    def between(self, start: int, stop: int) -> list[Observation]:
        if missing := [position for position in range(start, stop) if position not in self._fetched]:
            with self.opened() as file:
                file.seek(self.offsets[missing[0]])
                text = file.read(self.offsets[missing[-1] + 1] - self.offsets[missing[0]])
            for position, stored in enumerate(json.loads(b"[" + text.lstrip(b",") + b"]"), missing[0]):
                self._fetched.setdefault(position, Observation.from_dict(stored))
        return [self._fetched[position] for position in range(start, stop)]

    def opened(self) -> BinaryIO:
        return BytesIO(self.source) if isinstance(self.source, bytes) else self.source.open("rb")

    @cached_property
    def tally(self) -> Tally:
        return self.snapshot.monitor().tally

    def column(self, key: str) -> np.ndarray:
        return self.keys[KEYS.index(key)]

    def matches(self, key: str, value: Any) -> np.ndarray:
        """[records] of booleans."""
        return self.column(key) == digests([value])[0]
