"""A plan for a survey, and its files."""

import hashlib
import json
import math
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from modalfw import __version__
from modalfw.base.atomic_files import atomic_write, make_folder
from modalfw.base.errors import InputError
from modalfw.data.geometry import AXES, Geometry
from modalfw.io.drawings import Drawing
from modalfw.io.drawings.toml_text import as_toml, axis_name
from modalfw.report.drawing import Scene
from modalfw.report.page import write_page
from modalfw.report.replacing import check_replaceable
from modalfw.studies.placement.duration import RATE_OVER_HIGHEST, in_words

FORMAT = 1
FILES = {"placement.json": "placement", "placement.html": "placement report", "geometry.toml": "placed geometry"}
_HEADING = "# Sensors placed by modalfw. A record's channels find them by name, or else in this order.\n"
_MOST_SHOWN = 12  # shapes on the page


class PlannedMode(NamedTuple):
    frequency_hz: float | None
    damping_ratio: float  # given, or assumed
    cycles: float  # of its own, that give its damping as precisely as was asked
    least_mac: float | None  # what a result is expected to state

    @property
    def duration_s(self) -> float | None:
        return self.frequency_hz and self.cycles / self.frequency_hz


@dataclass(frozen=True, eq=False, repr=False)
class Placement:
    """`read(..., geometry=placement.drawing)` puts the sensors on a record."""

    name: str
    drawing: Drawing  # with the sensors
    kept: int  # so many of the first were there before
    modes: tuple[PlannedMode, ...]
    precision: float  # the relative standard deviation of damping that the duration is for
    allowed_directions: np.ndarray  # [D, 3]
    from_modes: bool  # it rests on given shapes, and not on the drawing alone
    warnings: tuple[str, ...]
    shown: Geometry  # the drawing that was planned on, which may be coarser
    shown_shapes: np.ndarray  # [M, N, 3] on that drawing
    inputs: tuple[Path, ...] = ()

    @property
    def sensors(self) -> list[dict[str, Any]]:
        """Each with its `name`, its `node` from 0 and `direction` [3], as `placement.json` holds them."""
        names, nodes = self.drawing.node_names, self.drawing.structure.nodes
        return [
            {
                "name": name,
                "node": node,
                "node_name": names[node] if names else str(node),
                "position": nodes[node].tolist(),
                "direction": list(direction),
                "kept": index < self.kept,
            }
            for index, (name, node, direction) in enumerate(self.drawing.sensors)
        ]

    @property
    def geometry(self) -> Geometry:
        return self.drawing.with_sensors(self.drawing.sensors)

    @property
    def duration_s(self) -> float | None:
        """None while no frequency is known."""
        durations = [math.ceil(seconds) for mode in self.modes if (seconds := mode.duration_s)]
        return max(durations, default=None)

    @property
    def cycles(self) -> int:
        """How long to record, in cycles of the lowest mode."""
        lowest = self.modes[0].frequency_hz
        ratios = [lowest / mode.frequency_hz if lowest and mode.frequency_hz else 1 for mode in self.modes]
        return math.ceil(max(mode.cycles * ratio for mode, ratio in zip(self.modes, ratios, strict=True)))

    @property
    def least_rate_hz(self) -> float | None:
        highest = self.modes[-1].frequency_hz
        return highest and RATE_OVER_HIGHEST * highest

    @property
    def advice(self) -> str:
        length = f"{self.cycles:,} cycles of the lowest mode"
        if self.duration_s:
            length = f"{in_words(self.duration_s)} ({length})"
        else:
            length += f" ({in_words(self.cycles)} at 1 Hz)"
        rate = f", at {math.ceil(self.least_rate_hz):,} Hz or more" if self.least_rate_hz else ""
        ratios = {mode.damping_ratio for mode in self.modes}
        damping = f"A damping of {100 * min(ratios):.3g} %" if len(ratios) == 1 else "Each mode's damping"
        return f"Record for {length}{rate}. {damping} is then known within {100 * self.precision:.3g} % of its value."

    @property
    def basis(self) -> str:
        modes = "mode" if len(self.modes) == 1 else f"{len(self.modes)} modes"
        along = ", ".join(map(direction_text, self.allowed_directions))
        return f"the lowest {modes} {'that were given' if self.from_modes else 'of the drawing'}, along {along}"

    def to_dict(self) -> dict[str, Any]:
        """The stored form, in plain types that make strict JSON."""
        return {
            "placement_format": FORMAT,
            "modalfw": __version__,
            "name": self.name,
            "sensors": self.sensors,
            "cycles": self.cycles,
            "duration_s": self.duration_s,
            "least_rate_hz": self.least_rate_hz,
            "precision": self.precision,
            "modes": [mode._asdict() | {"duration_s": mode.duration_s} for mode in self.modes],
            "planned_from": "modes" if self.from_modes else "drawing",
            "allowed_directions": self.allowed_directions.tolist(),
            "unobserved_directions": [
                axis for axis, seen in zip(AXES, self.shown.observed_axes, strict=True) if not seen
            ],
            "warnings": list(self.warnings),
        }

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write `FILES`. Another structure's plan, or a geometry that was edited, is replaced only with `overwrite`."""
        folder, text = Path(folder), (_HEADING + as_toml(self.drawing)).encode(errors="replace")
        digests = {"nodes": _digest(self.drawing.structure.nodes.tobytes()), "geometry": _digest(text)}
        for name, kind in FILES.items():
            check_replaceable(folder / name, kind, self.inputs)
        if not overwrite:
            _check_nothing_is_lost(folder, digests)
        make_folder(folder)
        stored, names = self.to_dict(), [sensor.name for sensor in self.drawing.sensors]
        shown = self.shown
        write_page(
            folder / "placement.html",
            "placement.html",
            plan=self,
            stored=stored,
            layout=Scene(shown, "The sensors", sensors=names),
            scenes=[
                Scene(shown, f"Mode {number}", shape, measured=shown.sensor_nodes)
                for number, shape in enumerate(self.shown_shapes[:_MOST_SHOWN], 1)
                if shape.any()
            ],
            direction_text=direction_text,
            in_words=in_words,
        )
        description = json.dumps(stored | {"digests": digests}, allow_nan=False, indent=1).encode() + b"\n"
        for name, content in (("geometry.toml", text), ("placement.json", description)):
            with atomic_write(folder / name) as file:
                file.write(content)

    def __repr__(self) -> str:
        return f"<Placement of {len(self.drawing.sensors)} sensors on {self.name!r}, for {self.basis}>"


def direction_text(direction: Any) -> str:
    return axis_name(direction) or "({:.3g}, {:.3g}, {:.3g})".format(*direction)


def _check_nothing_is_lost(folder: Path, digests: dict[str, str]) -> None:
    earlier, geometry = {}, folder / "geometry.toml"
    with suppress(OSError, ValueError, KeyError):
        earlier = json.loads((folder / "placement.json").read_bytes())["digests"]
    remedy = "so it is kept; write elsewhere, or give --overwrite."
    if earlier.get("nodes", digests["nodes"]) != digests["nodes"]:
        raise InputError(f"{folder / 'placement.json'} is of another structure, {remedy}")
    if geometry.exists() and _digest(geometry.read_bytes()) not in (earlier.get("geometry"), digests["geometry"]):
        raise InputError(f"{geometry} was edited, {remedy}")


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
