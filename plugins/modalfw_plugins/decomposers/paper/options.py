"""The plugin's options. The defaults are the published configuration."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from modalfw import InputError

WIDTH = 128  # of the hidden layers, and the number of seeds
HEADS, HEAD_WIDTH, FEED_FORWARD = 4, 4, 256
SET2SET_STEPS, SET2SET_LAYERS = 2, 2
FIXED_SENSORS = 7  # that the variant without a GNN reads

_CHOICES = {"backend": ("torch", "dgl"), "network": ("set-transformer", "set2set", "no-gnn")}
_RANGES = {"modes": (1, 64), "samples": (64, 16384)}


@dataclass(frozen=True)
class Options:
    backend: str = "torch"
    network: str = "set-transformer"
    modes: int = 7  # P
    independence: bool = True  # train with the two independence terms
    samples: int = 2000  # of the window, which are a node's features
    rate_hz: float = 200.0  # of the window; it is low-passed at a tenth of this

    @classmethod
    def checked(cls, given: Mapping[str, Any]) -> "Options":
        known = [field.name for field in fields(cls)]
        for key in given.keys() - {*known, "untrained_seed"}:
            raise InputError(f"paper has no option {key!r}; its options are {', '.join(known)}.")
        options = cls(**{key: given[key] for key in known if key in given})
        for key, value in vars(options).items():
            if key in _CHOICES:
                valid, wanted = value in _CHOICES[key], f"one of {', '.join(_CHOICES[key])}"
            elif key in _RANGES:
                low, high = _RANGES[key]
                valid, wanted = type(value) is int and low <= value <= high, f"a whole number from {low} to {high}"
            elif key == "independence":
                valid, wanted = isinstance(value, bool), "true or false"
            else:
                valid, wanted = type(value) in (int, float) and 0 < value < 1e9, "a positive number"
            if not valid:
                raise InputError(f"paper.{key} must be {wanted}, not {value!r}.")
        return options
