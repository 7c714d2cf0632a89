"""Cutting a file into smaller files of its format, without loading it. Each piece comes after its number of rows."""

import io
import shutil
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO

import numpy as np

from modalfw import InputError
from modalfw.io import GEOMETRY_FIELDS, check_size, parsed_as

Pieces = Iterator[tuple[int, bytes]]


def split_npy(path: Path, rows: int) -> Pieces:
    with parsed_as("an .npy file of plain numbers"), path.open("rb") as file:
        array = _Rows(file)
        for start in range(0, array.length, rows):
            content = io.BytesIO()
            np.save(content, array.read(start, start + rows))
            yield min(rows, array.length - start), content.getvalue()


def split_npz(path: Path, rows: int) -> Pieces:
    """Arrays as long as the acceleration are cut with it. Fewer temperatures are spread evenly over the time."""
    with parsed_as("an .npz file"), zipfile.ZipFile(path) as archive, ExitStack() as stack:
        members = {member.filename.removesuffix(".npy"): member for member in archive.infolist()}
        if "acceleration" not in members:  # the reader says what it makes of the file
            check_size(sum(member.file_size for member in members.values()) / 4)
            yield rows, path.read_bytes()
            return
        arrays = {name: _Rows(stack.enter_context(archive.open(member))) for name, member in members.items()}
        length = arrays["acceleration"].length
        cut = {
            name: array.with_random_access(stack)
            for name, array in arrays.items()
            if name not in GEOMETRY_FIELDS and (array.length == length or (name == "temperature" and array.length > 1))
        }
        check_size(sum(members[name].file_size for name in members.keys() - cut.keys()) / 4)
        whole = {name: archive.read(member) for name, member in members.items() if name not in cut}
        for start in range(0, length, rows):
            stop, content = min(start + rows, length), io.BytesIO()
            with zipfile.ZipFile(content, "w") as piece:
                for name, stored in whole.items():
                    piece.writestr(members[name].filename, stored)
                for name, array in cut.items():
                    with piece.open(members[name].filename, "w", force_zip64=True) as file:
                        np.save(file, array.read(start * array.length // length, -(-stop * array.length // length)))
            yield stop - start, content.getvalue()


def split_parquet(path: Path, rows: int) -> Pieces:
    from pyarrow import OSFile, Table, concat_tables, parquet

    def written(table: Table) -> tuple[int, bytes]:
        content = io.BytesIO()
        parquet.write_table(table, content, compression="none", use_dictionary=False)
        return table.num_rows, content.getvalue()

    with parsed_as("a Parquet file"), OSFile(str(path)) as stream:
        file = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        check_size(min(rows, file.metadata.num_rows) * file.metadata.num_columns)
        waiting = file.schema_arrow.empty_table()
        for batch in file.iter_batches(rows):
            waiting = concat_tables([waiting, Table.from_batches([batch])])
            if waiting.num_rows >= rows:
                yield written(waiting.slice(0, rows))
                waiting = waiting.slice(rows)
        if waiting.num_rows:
            yield written(waiting)


def npy_header(file: IO[bytes]) -> tuple[tuple[int, ...], bool, np.dtype]:
    """The shape, whether it is stored by column, and the dtype."""
    modern = np.lib.format.read_magic(file) > (1, 0)
    return (np.lib.format.read_array_header_2_0 if modern else np.lib.format.read_array_header_1_0)(file)


class _Rows:
    """An open `.npy` file, read along its longest axis."""

    def __init__(self, file: IO[bytes]) -> None:
        shape, by_column, self._dtype = npy_header(file)
        self._file, self._start = file, file.tell()
        self._flat, self._turned = len(shape) == 1, len(shape) == 2 and shape[1] > shape[0]
        self.length = max(shape, default=0)
        self._width = int(np.prod(shape)) // max(self.length, 1)
        self._by_column = self._width > 1 and by_column != self._turned
        self._usable = len(shape) <= 2 and not self._dtype.hasobject

    def with_random_access(self, stack: ExitStack) -> "_Rows":
        """An archive can only be read forwards, so columns that lie one after the other are unpacked to disk."""
        if self._by_column:
            unpacked = stack.enter_context(TemporaryFile())  # noqa: SIM115
            shutil.copyfileobj(self._file, unpacked, 1 << 22)
            self._file, self._start = unpacked, 0
        return self

    def read(self, start: int, stop: int) -> np.ndarray:
        if not self._usable:
            raise InputError("Its samples must be a plain array of numbers with shape [samples, channels].")
        count = min(stop, self.length) - start
        check_size(count * self._width)
        if self._by_column:
            rows = np.column_stack([self._run(column * self.length + start, count) for column in range(self._width)])
        else:
            rows = self._run(start * self._width, count * self._width).reshape(count, self._width)
        return rows[:, 0] if self._flat else rows.T if self._turned else rows

    def _run(self, first: int, count: int) -> np.ndarray:
        self._file.seek(self._start + first * self._dtype.itemsize)
        return np.frombuffer(self._file.read(count * self._dtype.itemsize), self._dtype, count)
