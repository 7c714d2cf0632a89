"""Nested dataclasses and named tuples as named arrays, and back by their type hints."""

import json
from collections.abc import Mapping
from dataclasses import is_dataclass
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

import numpy as np

_FORMAT = 1
_PLAIN = "plain"  # the one array that holds all else, as JSON


def as_arrays(value: Any) -> dict[str, np.ndarray]:
    arrays: dict[str, np.ndarray] = {}

    def plain(part: Any) -> Any:
        if isinstance(part, np.ndarray):
            arrays[name := f"array {len(arrays)}"] = np.ascontiguousarray(part)
            return name
        if _has_fields(type(part)):
            return {name: plain(getattr(part, name)) for name in get_type_hints(type(part))}
        if isinstance(part, dict):
            return {name: plain(item) for name, item in part.items()}
        if isinstance(part, tuple | list):
            return list(map(plain, part))
        return part.item() if isinstance(part, np.generic) else part

    text = json.dumps({"format": _FORMAT, "value": plain(value)})
    return arrays | {_PLAIN: np.frombuffer(text.encode(), np.uint8)}


def from_arrays(kind: Any, arrays: Mapping[str, np.ndarray]) -> Any:
    def built(kind: Any, part: Any) -> Any:
        origin, arguments = get_origin(kind), get_args(kind)
        if origin is UnionType:  # with None
            return None if part is None else built(arguments[0], part)
        if kind is np.ndarray or (kind is Any and isinstance(part, str)):
            return arrays[part]
        if _has_fields(kind):
            return kind(**{name: built(get_type_hints(kind)[name], item) for name, item in part.items()})
        if origin is dict:
            return {name: built(arguments[1], item) for name, item in part.items()}
        return tuple(built(arguments[0], item) for item in part) if origin is tuple else part

    stored = json.loads(arrays[_PLAIN].tobytes())
    if stored["format"] != _FORMAT:
        raise ValueError(f"it has format {stored['format']}, and this modalfw reads {_FORMAT}")
    return built(kind, stored["value"])


def _has_fields(kind: Any) -> bool:
    return is_dataclass(kind) or hasattr(kind, "_fields")
