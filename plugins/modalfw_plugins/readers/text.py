"""A text file as UTF-8, however it is encoded or compressed."""

import bz2
import gzip
import io
import lzma
import zipfile
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from charset_normalizer import from_bytes

from modalfw import InputError
from modalfw.io import parsed_as

_BLOCK = 1 << 20  # no line has as many characters
_ENCODINGS = [
    "utf_8",
    "utf_16",
    "cp1252",
    "utf_16_le",
]  # the first that fits; a heading's few letters cannot tell more apart
_SAMPLE = 1 << 16


def encoding_of(head: bytes) -> str:
    end = min(len(head), _SAMPLE)
    while 2 < end < len(head) and head[end - 1] > 127:  # not within a letter
        end -= 2
    matches = from_bytes(head[:end], cp_isolation=_ENCODINGS, threshold=2, preemptive_behaviour=False)
    return min((match.encoding for match in matches), key=_ENCODINGS.index, default=_ENCODINGS[0])


def _only_member(file: IO[bytes]) -> IO[bytes]:
    archive = zipfile.ZipFile(file)
    names = [name for name in archive.namelist() if not name.endswith("/") and not name.startswith("__MACOSX")]
    if len(names) != 1:
        raise InputError(f"It is an archive of {len(names)} files; unpack it first.")
    return archive.open(names[0])


_UNPACKERS: dict[str, Any] = {".gz": gzip.open, ".bz2": bz2.open, ".xz": lzma.open, ".zip": _only_member}


class TextFile:
    def __init__(self, path: Path) -> None:
        self.path, self._unpacker = path, _UNPACKERS.get(path.suffix.lower())
        self.size = float(path.stat().st_size)  # in bytes, and then in characters, judged by what has been read
        with self._opened() as (_, unpacked):
            self.head = unpacked.read(_BLOCK)
        self.encoding = encoding_of(self.head)

    @property
    def is_plain(self) -> bool:
        """Whether its numbers and line ends lie on the disk as ASCII."""
        return not self._unpacker and not self.encoding.startswith("utf_16")

    def blocks(self) -> Generator[str, None, None]:
        """Whole lines, which end in line feeds."""
        with self._opened() as (file, unpacked), io.TextIOWrapper(unpacked, self.encoding, errors="replace") as text:
            done, stored = 0, self.path.stat().st_size
            while block := text.read(_BLOCK // 4) + (rest := text.readline(_BLOCK)):
                done += len(block)
                self.size = done * stored / file.tell()
                yield block.removeprefix("\ufeff")
                if len(rest) == _BLOCK:
                    raise InputError("It has a line of over a million characters, which is no row of samples.")

    @contextmanager
    def _opened(self) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
        with self.path.open("rb") as file, parsed_as(f"a {self.path.suffix} file"):
            yield file, self._unpacker(file) if self._unpacker else file
