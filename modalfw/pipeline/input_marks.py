"""Telling whether stored work still holds: by its input's content, and by all else that decided it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import fields, is_dataclass
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.io.read import Reading
from modalfw.pipeline.engine import Engine

_BLOCK = 1 << 20  # bytes


def content_digest(path: Path, length: int | None = None) -> str | None:
    """SHA-256 of a file, or of its first `length` bytes. None if it cannot be read; its reader then says why."""
    try:
        if not path.is_file():
            return None
        digest, left = hashlib.sha256(), path.stat().st_size if length is None else length
        with path.open("rb") as file:
            while block := file.read(min(left, _BLOCK)):
                digest.update(block)
                left -= len(block)
        return digest.hexdigest()
    except OSError:
        return None


def joint_digest(paths: Sequence[Path]) -> str | None:
    """Of the files of one record. That of one file is its own."""
    digests = [digest for path in paths if (digest := content_digest(path))]
    if len(digests) < len(paths):
        return None
    return hashlib.sha256(" ".join(digests).encode()).hexdigest() if digests[1:] else digests[0]


def settings_digest(engine: Engine, reading: Reading, suffixes: Sequence[str | None], **more: Any) -> str:
    """Of all that decides the result of files with these readers, apart from their content."""
    made, offers = engine.produced_by, engine.registry.offers["reader"]
    readers = [(offers[suffix], reading.options.get(suffix)) for suffix in suffixes if suffix]
    settings = {
        "modalfw": made["versions"]["modalfw"],
        "plugins": made["plugins"],
        "engine": {key: value for key, value in made["settings"].items() if key != "device"},
        "readers": [[reader.provider, reader.version, options] for reader, options in readers],
        "reading": _plain(reading.arguments),
    }
    return hashlib.sha256(json.dumps(settings | more, sort_keys=True).encode()).hexdigest()[:16]


def _plain(value: Any) -> Any:
    """In JSON types. A mapping keeps its order, which in a geometry may be that of the channels."""
    if isinstance(value, Mapping):
        return _plain(list(value.items()))
    if isinstance(value, np.ndarray | np.generic):
        return _plain(value.tolist())
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    if is_dataclass(value):
        return _plain([getattr(value, part.name) for part in fields(value)])
    return value if isinstance(value, str | int | float | None) else repr(value)
