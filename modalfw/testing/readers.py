"""What a reader must do. Each check also takes a small file that the reader can read."""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.stages import Reader
from modalfw.testing.contract import Contract, require

check_reader = Contract("reader")


def _record(reader: Reader, path: Path) -> Record:
    return Record(**{"fs": 1.0, **reader.read(Path(path))})


def _record_of(reader: Reader, suffix: str, content: bytes) -> Record:
    with TemporaryDirectory() as folder:
        path = Path(folder, f"sample{suffix}")
        path.write_bytes(content)
        return _record(reader, path)


@check_reader.add
def gives_the_same_record_twice(reader: Reader, sample: Path) -> None:
    first, second = (_record(reader, sample) for _ in range(2))
    require(np.array_equal(first.acceleration, second.acceleration, equal_nan=True), "two calls gave different samples")


@check_reader.add
def leaves_the_file_alone(reader: Reader, sample: Path) -> None:
    before = Path(sample).read_bytes()
    _record(reader, sample)
    require(Path(sample).read_bytes() == before, "it changed the file")


@check_reader.add
def refuses_other_content(reader: Reader, sample: Path) -> None:
    with suppress(InputError):
        record = _record_of(reader, Path(sample).suffix, b"\xff\xfe\x00 this is no record\n" * 3)
        require(False, f"it made {record} of a file that holds none")


@check_reader.add
def reads_or_refuses_a_file_cut_short(reader: Reader, sample: Path) -> None:
    content = Path(sample).read_bytes()
    for size in (1, 20, len(content) // 2, len(content) - 3):
        with suppress(InputError):
            _record_of(reader, Path(sample).suffix, content[:size])
