"""Plugins' objects as bytes for another process, also those defined in a notebook. The bytes never go to disk."""

import pickle
from typing import Any


def pack(value: object) -> bytes | None:
    """None for a value that cannot leave its process, such as one that holds a lock or an open file."""
    import cloudpickle

    try:
        return cloudpickle.dumps(value)
    except Exception:  # whatever the value's own pickling raises
        return None


def unpack(packed: bytes) -> Any:
    return pickle.loads(packed)
