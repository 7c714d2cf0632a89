"""Names of records and sensors, for work that spans several records."""

import re
from collections import Counter
from collections.abc import Sequence

import numpy as np

from modalfw.data.geometry import AXES
from modalfw.data.record import default_names


def natural_key(name: str) -> list[str | int]:
    """Sorts `run-2` before `run-10`."""
    return [int(part) if place % 2 else part for place, part in enumerate(re.split(r"(\d+)", name.casefold()))]


def distinct_names(names: Sequence[str]) -> list[str]:
    """With a number after each repeat. Names that come later leave the earlier ones as they are."""
    uses, distinct = Counter[str](), []
    for name in names:
        uses[name] += 1
        distinct.append(name if uses[name] == 1 else f"{name} ({uses[name]})")
    return distinct


def are_unnamed(channels: Sequence[str]) -> bool:
    """Whether the names only number the columns, and so say nothing of where the sensors were."""
    return list(channels) in (default_names(len(channels)), [str(column) for column in range(len(channels))])


def place_name(node: int | str, direction: np.ndarray) -> str:
    """Such as `node 12 -y`."""
    axis = int(np.abs(direction).argmax())
    if abs(direction[axis]) > 0.9999:
        return f"node {node} {'+' if direction[axis] > 0 else '-'}{AXES[axis]}"
    return f"node {node} ({', '.join(f'{round(part, 2) + 0:g}' for part in direction)})"
