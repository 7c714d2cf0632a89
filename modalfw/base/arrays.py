"""Turning what users pass (lists, arrays, data frames, tensors) into checked, read-only arrays."""

from typing import Any

import numpy as np

from modalfw.base.errors import InputError


def real_array(name: str, value: Any) -> np.ndarray:
    """A copy of `value` as float32 (if it was) or float64. Masked entries become NaN.

    A read-only array that owns its memory needs no copy, which is how readers hand over large records.
    """
    sealed = type(value) is np.ndarray and value.flags.owndata and not value.flags.writeable
    if sealed and value.flags.c_contiguous and value.dtype in (np.float32, np.float64):
        return value
    try:
        array = np.asarray(_on_host(value))
        if array.dtype.kind in "cmM":
            raise TypeError
        array = np.array(array, np.float32 if array.dtype == np.float32 else np.float64, order="C")
    except (TypeError, ValueError, RuntimeError):
        raise InputError(f"{name} must be a rectangular array of real numbers.") from None
    if np.ma.isMaskedArray(value):
        array[np.ma.getmaskarray(value)] = np.nan
    return array


def _on_host(value: Any) -> Any:
    """A torch tensor as NumPy takes it, from any device and precision, and a data frame with NaN for what it lacks."""
    if hasattr(value, "detach") and hasattr(value, "is_floating_point"):
        value = value.detach().cpu()
        return value.float() if value.is_floating_point() and value.element_size() < 4 else value
    if hasattr(value, "iloc") and np.asarray(value.iloc[:0]).dtype == object:
        return value.astype("Float64").to_numpy(float, na_value=np.nan)
    return value


def _coordinates(value: Any) -> Any:
    """Of a data frame with the columns x, y and z, just those and in that order."""
    keys = {str(key).strip().lower(): key for key in getattr(value, "columns", ())}
    return value[[keys[axis] for axis in "xyz"]] if keys.keys() >= set("xyz") else value


def table(name: str, value: Any, columns: int, rows: int | None = None) -> np.ndarray:
    """`value` as a finite float64 array of shape [rows, columns]."""
    array = real_array(name, _coordinates(value)).astype(float, copy=False)
    if array.size == 0:
        array = array.reshape(0, columns)
    if array.ndim != 2 or array.shape[1] != columns or rows not in (None, len(array)):
        raise InputError(
            f"{name} must have shape [{'n' if rows is None else rows}, {columns}], not {list(array.shape)}."
        )
    if not np.isfinite(array).all():
        raise InputError(f"{name} holds a value that is not finite in row {np.argwhere(~np.isfinite(array))[0, 0]}.")
    return array


def indices(name: str, array: np.ndarray) -> np.ndarray:
    """`array` as integers."""
    whole = np.isfinite(array) & (array == np.round(array))
    if not whole.all():
        raise InputError(f"{name} must hold whole node numbers, not {array[~whole][0]}.")
    return array.astype(np.int64)


def read_only(array: np.ndarray) -> np.ndarray:
    array.setflags(write=False)
    return array


def checked_rate(fs: Any) -> float:
    if fs is None:
        raise InputError("The sampling rate is unknown; give it with --fs (fs= in Python).")
    rate = real_array("fs", fs)
    if rate.size != 1 or not 0 < rate.item() < np.inf:
        raise InputError(
            f"fs must be one positive sampling rate in Hz, not {np.array2string(rate.ravel(), threshold=3)}."
        )
    return float(rate.item())
