"""Measurements that are already in memory: arrays, tensors, data frames and SEP 5 time series."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from modalfw.base.arrays import checked_rate, real_array
from modalfw.base.errors import InputError
from modalfw.tables.choice import Wanted
from modalfw.tables.clock_columns import numeric_clock, stamp_clock, text_clock
from modalfw.tables.clocks import Clock
from modalfw.tables.columns import table_arguments
from modalfw.tables.labels import Label
from modalfw.tables.waveforms import Waveform, waveform_arguments

_SEP5_QUANTITIES = {"a": "acceleration", "v": "velocity", "d": "length", "f": "load", "e": "load", "s": "load"}


def is_labelled(source: Any) -> bool:
    """Whether this is a data frame, a pandas series, or one or more SEP 5 series."""
    return _is_pandas(source) or _is_sep5(source)


def object_arguments(source: Any, wanted: Wanted = None) -> dict[str, Any]:
    if _is_pandas(source):
        return frame_arguments(source, wanted)
    if _is_sep5(source):
        return _sep5_arguments([source] if isinstance(source, Mapping) else source, wanted)
    return matrix_arguments(real_array("The measurement", source), wanted)


def matrix_arguments(matrix: np.ndarray, wanted: Wanted = None) -> dict[str, Any]:
    """From a bare array, which is handed over."""
    matrix, notes = upright(matrix, "the array")
    return table_arguments(matrix, [Label()] * matrix.shape[1], wanted, warnings=notes)


def upright(matrix: np.ndarray, title: str) -> tuple[np.ndarray, list[str]]:
    """As [samples, channels]: the longer side is time."""
    if matrix.ndim not in (1, 2) or not matrix.size:
        raise InputError(f"A record has the shape [samples, channels], but {title} has {list(matrix.shape)}.")
    if matrix.ndim == 1 or len(matrix) == 1:
        return matrix.reshape(-1, 1), []
    if len(matrix) >= matrix.shape[1]:
        return matrix, []
    return matrix.T, [f"Took the {len(matrix)} rows of {title} for channels, and its columns for samples."]


def frame_arguments(frame: Any, wanted: Wanted = None) -> dict[str, Any]:
    import pandas as pd

    frame = pd.DataFrame(frame)
    if frame.empty:
        raise InputError("The data frame is empty.")
    if frame.shape[1] > max(len(frame), 64):
        raise InputError(f"The data frame has {len(frame)} rows of {frame.shape[1]} columns; transpose it.")
    numbered = list(frame.columns) == list(range(frame.shape[1]))
    headings = [" ".join(map(str, key)) if isinstance(key, tuple) else str(key) for key in frame.columns]
    arguments = table_arguments(
        [_values(column) for _, column in frame.items()],
        [Label() if numbered else Label.parse(heading) for heading in headings],
        wanted,
        clocks=_index_clocks(frame.index),
    )
    return {"fs": frame.attrs.get("fs")} | arguments


def _is_pandas(source: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return pandas is not None and isinstance(source, pandas.DataFrame | pandas.Series)


def _is_sep5(source: Any) -> bool:
    return isinstance(source[0] if isinstance(source, list | tuple) and source else source, Mapping)


def _values(column: Any) -> Any:
    """A pandas column or index as a NumPy column, or an Arrow one if it has a time zone."""
    import pandas as pd
    import pyarrow as pa

    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return pa.chunked_array([pa.array(column)])
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return column.to_numpy()
    try:
        return column.to_numpy() if column.dtype.kind in "mM" else column.to_numpy(float, na_value=np.nan)
    except (TypeError, ValueError):
        return column.to_numpy(str, na_value="")


def _index_clocks(index: Any) -> list[Clock]:
    """An index is never a channel. Row numbers are no clock, unless they rise and so show missing rows."""
    import pandas as pd

    if isinstance(index, pd.MultiIndex) or (isinstance(index, pd.RangeIndex) and index.name is None):
        return []
    values, title = _values(index), "the index"
    if index.dtype.kind in "mM":
        return [stamp_clock(np.asarray(values), title, "+00:00" if getattr(index, "tz", None) else "")]
    if values.dtype.kind in "fiu":
        return [numeric_clock(values.astype(float), Label.parse(str(index.name or "")), title, first=True)]
    import pyarrow as pa

    clock = text_clock(pa.chunked_array([values.astype(str)]), title)
    return [clock] if clock else []


def _sep5_arguments(series: Sequence[Any], wanted: Wanted) -> dict[str, Any]:
    waveforms = [waveform for one in series for waveform in _sep5_waveforms(one)]
    arguments = waveform_arguments(waveforms, wanted)
    if not any(_zoned(one) for one in series) and arguments.get("start_time"):
        arguments["start_time"] = arguments["start_time"].removesuffix("+00:00")
    return arguments | ({"name": str(series[0]["name"])} if len(series) == 1 and series[0].get("name") else {})


def _sep5_waveforms(series: Any) -> list[Waveform]:
    if not isinstance(series, Mapping) or "data" not in series:
        raise InputError("A SEP 5 series is a dict with `data`, shaped (channels, samples), and `fs` or `time`.")
    name = str(series.get("name") or "")
    title = f"the series {name!r}"
    data = np.atleast_2d(real_array(f"The data of {title}", series["data"]))
    if data.ndim != 2 or len(data) > data.shape[1]:
        raise InputError(f"SEP 5 data are (channels, samples), but {title} has {data.shape}; transpose it.")

    def each(key: str, default: list[str]) -> list[str]:
        given = default if series.get(key) is None else [str(item or "") for item in np.ravel(series[key])]
        if len(given) not in (1, len(data)):
            raise InputError(f"The {key} of {title} has {len(given)} entries for {len(data)} channels.")
        return given * (len(data) // len(given))

    names = each("channel_name", [name if len(data) == 1 else ""])
    quantities = [_SEP5_QUANTITIES.get(code, "") for code in each("quantity", [""])]
    labels = list(map(Label, names, each("unit_str", [""]), quantities))
    if series.get("time") is not None and series.get("fs") is None:
        seconds = real_array(f"The time of {title}", series["time"]).ravel()
        waveforms = [Waveform.stamped(label, row, seconds) for label, row in zip(labels, data, strict=True)]
    else:
        fs = None if series.get("fs") is None else checked_rate(series["fs"])
        waveforms = [Waveform(label, row, fs) for label, row in zip(labels, data, strict=True)]
    stamp = _start(series)
    return [replace(one, start=None if stamp is None else stamp.to_datetime64()) for one in waveforms]


def _zoned(series: Mapping[str, Any]) -> bool:
    return getattr(_start(series), "tz", None) is not None


def _start(series: Mapping[str, Any]) -> Any:
    if (text := series.get("start_timestamp")) is None:
        return None
    import pandas as pd

    try:
        return pd.to_datetime(text, format=series.get("start_timestamp_format") or "ISO8601")
    except (ValueError, TypeError):
        raise InputError(f"The start_timestamp {text!r} is not ISO 8601; give its start_timestamp_format.") from None
