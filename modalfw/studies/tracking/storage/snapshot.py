"""A monitor as JSON and arrays, and back. Only the classes named here can be built, so a file can run no code."""

from dataclasses import fields, is_dataclass
from typing import Any, NamedTuple

import numpy as np

from modalfw.studies.tracking.alerts import Absence, Episode, Episodes, Stamp
from modalfw.studies.tracking.following.follower import Follower
from modalfw.studies.tracking.following.tracks import Track
from modalfw.studies.tracking.judging.baseline import Baseline, Covariates
from modalfw.studies.tracking.judging.common_part import CommonPart
from modalfw.studies.tracking.judging.history import History
from modalfw.studies.tracking.judging.latecomers import Latecomer
from modalfw.studies.tracking.judging.limits import Limits
from modalfw.studies.tracking.judging.memory import Memory
from modalfw.studies.tracking.judging.monitor import Monitor
from modalfw.studies.tracking.judging.shapes import ShapeWatch
from modalfw.studies.tracking.judging.tally import Tally
from modalfw.studies.tracking.judging.verdicts import Recent
from modalfw.studies.tracking.judging.watch import Quantity, Watch

_PARTS = (
    Absence,
    Baseline,
    CommonPart,
    Covariates,
    Episode,
    Episodes,
    Follower,
    History,
    Latecomer,
    Limits,
    Memory,
    Monitor,
    Quantity,
)
_CLASSES: dict[str, Any] = {one.__name__: one for one in (*_PARTS, Recent, ShapeWatch, Stamp, Tally, Track, Watch)}
_CLASSES |= {"tuple": lambda *parts: parts, "dict": lambda *pairs: dict(pairs)}


class Snapshot(NamedTuple):
    tree: Any  # in JSON types; an object is {class: its arguments}, and an array {"array": its key}
    arrays: dict[str, np.ndarray]

    @classmethod
    def of(cls, monitor: Monitor) -> "Snapshot":
        arrays: dict[str, np.ndarray] = {}

        def plain(value: Any) -> Any:
            if value is None or isinstance(value, str | int | float):
                return value
            if isinstance(value, list):
                return list(map(plain, value))
            if isinstance(value, np.ndarray):
                arrays[key := str(len(arrays))] = np.array(value, order="C")
                return {"array": key}
            if is_dataclass(value):
                return {type(value).__name__: [plain(getattr(value, part.name)) for part in fields(value) if part.init]}
            return {type(value).__name__: plain(list(map(list, value.items()) if isinstance(value, dict) else value))}

        return cls(plain(monitor), arrays)

    def monitor(self) -> Monitor:
        """A new one each time."""

        def built(value: Any) -> Any:
            if isinstance(value, list):
                return list(map(built, value))
            if not isinstance(value, dict):
                return value
            ((name, parts),) = value.items()
            return self.arrays[parts].copy() if name == "array" else _CLASSES[name](*built(parts))

        return built(self.tree)
