"""The nodes, directions and sensors that the engineer names."""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from numbers import Integral, Real
from typing import Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.geometry import unit_vector
from modalfw.data.record import default_names
from modalfw.io.drawings import Drawing
from modalfw.io.drawings.drawing import Sensor
from modalfw.tables.choice import listed


def named(wanted: Any, names: Sequence[str], noun: str) -> np.ndarray:
    """Positions in `names`. A number is a position. Text holds names, patterns and ranges: `A,deck*,4-9,C-F`."""
    positions = {name.casefold(): position for position, name in enumerate(names)}
    found: list[int] = []
    for item in [wanted] if isinstance(wanted, str) or not isinstance(wanted, Iterable) else wanted:
        if isinstance(item, Integral) and not isinstance(item, bool) and 0 <= int(item) < len(names):
            found.append(int(item))
        elif not isinstance(item, str):
            raise InputError(
                f"A {noun} is given by its name, or its position from 0 to {len(names) - 1}, not {item!r}."
            )
        elif item in names:
            found.append(names.index(item))
        else:
            for part in filter(None, map(str.strip, item.split(","))):
                if not (matches := _matches(part.casefold(), positions)):
                    raise InputError(f"There is no {noun} {part!r}; there are {listed(names) or 'none'}.")
                found += matches
    return np.unique(found).astype(int)


def _matches(text: str, positions: dict[str, int]) -> list[int]:
    if text in positions:
        return [positions[text]]
    if span := re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})", text):
        low, high = sorted(map(int, span.groups()))
        return [
            at for name, at in positions.items() if name.isdecimal() and len(name) < 10 and low <= int(name) <= high
        ]
    first, _, last = text.partition("-")
    if first in positions and last in positions:
        low, high = sorted([positions[first], positions[last]])
        return list(range(low, high + 1))
    return [at for name, at in positions.items() if fnmatchcase(name, text)]


def allowed_directions(given: Any, drawing: Drawing) -> np.ndarray | None:
    """[D,3] from axes, as in `z`, `x,y` or `xy`, and vectors, as in `1,1,0`; or else the drawing's sensors' axes."""
    if given is None:
        in_use = [sensor.direction for sensor in drawing.sensors if sensor.name not in drawing.ground]
        return np.eye(3)[np.unique(np.abs(in_use).argmax(1))] if in_use else None
    items = [given] if isinstance(given, str) or not isinstance(given, Iterable) else list(given)
    vectors = []
    for item in [items] if items and all(isinstance(item, Real) for item in items) else items:
        if isinstance(item, str) and re.fullmatch(r"([\s,]*[+-]?[xyz])+[\s,]*", item.lower()):
            vectors += [unit_vector("A sensor", axis) for axis in re.findall(r"[+-]?[xyz]", item.lower())]
        elif isinstance(item, str) and re.fullmatch(r"(\s*[+-]?(\d+\.?\d*|\.\d+)\s*,){3}", item + ","):
            vectors.append(unit_vector("A sensor", list(map(float, item.split(",")))))
        else:
            vectors.append(unit_vector("A sensor", item))
    if not vectors:
        raise InputError("No direction is allowed.")
    return np.array(vectors)[~np.tril(parallel(np.array(vectors), np.array(vectors)), -1).any(1)] + 0.0


def parallel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """[F,S] for unit vectors [F,3] and [S,3]."""
    return np.abs(first @ second.T) > 1 - 1e-6


def kept_sensors(keep: Any, drawing: Drawing) -> list[Sensor]:
    """True or `all` keeps all of the drawing's."""
    if keep is None or keep is False:
        return []
    if not drawing.sensors:
        raise InputError("The geometry has no sensors to keep.")
    names = [one.name or name for one, name in zip(drawing.sensors, default_names(len(drawing.sensors)), strict=True)]
    every = keep is True or str(keep).lower() in ("all", str(["all"]))
    rows = range(len(names)) if every else named(keep, names, "sensor")
    return [drawing.sensors[row]._replace(name=names[row]) for row in rows]


def new_names(kept: Sequence[Sensor], count: int) -> list[str]:
    """`ch1`, `ch2` and so on match any record's channels in turn. Beside other names, they would match wrong ones."""
    taken = [sensor.name for sensor in kept]
    if taken == default_names(len(taken)):
        return default_names(count)[len(taken) :]
    return [name for number in range(1, count + 1) if (name := f"new{number}") not in taken][: count - len(taken)]
