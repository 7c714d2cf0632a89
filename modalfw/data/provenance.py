"""What a result keeps about its record, and telling that record from any other."""

import zlib
from collections.abc import Mapping
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.record import Record

_CHECKED_ROWS = 256


def describe_record(record: Record) -> dict[str, Any]:
    return {
        "name": record.name,
        "fs": record.fs,
        "samples": len(record.acceleration),
        "channel_names": list(record.channel_names),
        "units": record.units and list(record.units),
        "places": record.places and list(record.places),
        "ground_channels": list(record.ground_channels),
        "start_time": record.start_time,
        **({"possible_start_times": list(record.possible_start_times)} if record.possible_start_times else {}),
        "temperature": record.temperature,
        "checksum": _checksum(record),
    }


def check_record(record: Record, source: Mapping[str, Any]) -> None:
    """Refuse a record that is not the one described."""
    if not isinstance(record, Record):
        raise InputError(f"The record must be a Record, not a {type(record).__name__}; see modalfw.read.")
    given = describe_record(record)
    differences = {"channel_names": "channels", "fs": "rate", "samples": "length", "checksum": "values"}
    for key, aspect in differences.items():
        if source.get(key, given[key]) != given[key]:
            raise InputError(f"The record {record.name!r} differs in its {aspect} from the one that gave this result.")


def _checksum(record: Record) -> str:
    """Of where a few rows, spread over the record, rise and fall: quick, and the same in any float type or unit."""
    rows = record.acceleration[:: 1 + len(record.acceleration) // _CHECKED_ROWS]
    return f"{zlib.crc32(np.packbits(rows[1:] > rows[:-1]).tobytes()):08x}"
