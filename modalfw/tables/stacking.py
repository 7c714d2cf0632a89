"""Copying columns into one array of samples, as fast as Arrow parses them."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import accumulate
from typing import Any

import numpy as np

_BLOCK_ROWS = 8192  # copied at a time, so that the transposition stays in the cache


def stacked(columns: Sequence[Any]) -> np.ndarray:
    """[rows, columns] from NumPy or Arrow columns."""
    samples: np.ndarray = np.empty((len(columns[0]), len(columns)), float_type(columns))

    def fill(start: int, parts: Sequence[Any]) -> None:
        block = samples[start : start + len(parts[0])]
        for index, part in enumerate(parts):
            block[:, index] = part

    if any(isinstance(column, np.ndarray) for column in columns):
        arrays = list(map(np.asarray, columns))
        for start in range(0, len(samples), _BLOCK_ROWS):
            fill(start, [array[start : start + _BLOCK_ROWS] for array in arrays])
        return samples

    import pyarrow as pa

    batches = pa.table(list(columns), names=[""] * len(columns)).to_batches(8 * _BLOCK_ROWS)
    starts = accumulate((batch.num_rows for batch in batches), initial=0)
    blocks = ([column.to_numpy(zero_copy_only=False) for column in batch.columns] for batch in batches)
    if len(batches) < 8:
        list(map(fill, starts, blocks))
    else:
        with ThreadPoolExecutor(pa.cpu_count()) as pool:  # as many threads as Arrow parsed with
            list(pool.map(fill, starts, blocks))
    return samples


def dtype_of(column: Any) -> np.dtype:
    return np.asarray(column[:0]).dtype


def float_type(columns: Sequence[Any]) -> type:
    return np.float32 if all(np.can_cast(dtype_of(column), np.float32) for column in columns) else np.float64
