"""Parquet tables: one row a sample, one column a channel."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
from pyarrow import parquet

from modalfw import InputError
from modalfw.io import check_size, parsed_as
from modalfw.tables import Label, table_arguments
from modalfw_plugins.readers.base import PickingReader
from modalfw_plugins.readers.splitting import Pieces, split_parquet
from modalfw_plugins.readers.variables import stated_rate

_PANDAS_INDEX = "__index_level_0__"


class ParquetReader(PickingReader):
    def split(self, path: Path, rows: int) -> Pieces:
        return split_parquet(path, rows)

    def read(self, path: Path) -> dict[str, Any]:
        with parsed_as("a Parquet file"), pa.OSFile(str(path)) as stream:  # closed even if its footer is bad
            file = parquet.ParquetFile(stream)
            groups = [file.metadata.row_group(index) for index in range(file.num_row_groups)]
            check_size(sum(group.column(index).num_values for group in groups for index in range(group.num_columns)))
            table = file.read()
            facts = _text(table.schema.metadata)
            facts |= json.loads(facts.get("PANDAS_ATTRS", "{}"))
        if not table.num_rows:
            raise InputError("It has no rows.")
        columns: list[Any] = []
        labels: list[Label] = []
        for field, column in zip(table.schema, table.columns, strict=True):
            if pa.types.is_nested(field.type):
                raise InputError(f"Column {field.name!r} holds lists or structs; give each channel its own column.")
            about = _text(field.metadata)
            label = Label.parse(field.name, about.get("unit") or about.get("units", ""))
            column = column.cast(pa.float64()) if pa.types.is_decimal(field.type) else column
            if field.name != _PANDAS_INDEX:
                columns, labels = [*columns, column], [*labels, label]
            elif not pa.types.is_integer(field.type):  # row numbers say nothing, but seconds and dates do
                columns, labels = [column, *columns], [Label(), *labels]
        return {"fs": stated_rate(facts)} | table_arguments(columns, labels, self.wanted)


def _text(metadata: dict[bytes, bytes] | None) -> dict[str, Any]:
    return {key.decode(errors="replace"): value.decode(errors="replace") for key, value in (metadata or {}).items()}
