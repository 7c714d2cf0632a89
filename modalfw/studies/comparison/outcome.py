"""A comparison, and its stored form."""

import json
import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from modalfw import __version__
from modalfw.base.atomic_files import atomic_write, make_folder
from modalfw.base.errors import InputError
from modalfw.io.modes import ModeSet
from modalfw.report.replacing import Origin, check_replaceable, relative
from modalfw.studies.comparison.changes import Pair, known, pair_of
from modalfw.studies.comparison.pairing import Pairing
from modalfw.studies.comparison.points import Shared

FORMAT = 1
FILES = {"comparison.json": "comparison", "comparison.html": "comparison report"}
_FIGURES = ("frequency_hz", "frequency_std_hz", "damping_ratio", "damping_std")


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Two sets of modes, paired. Indices count each side's modes from 0, in the order of its source."""

    first: ModeSet
    second: ModeSet
    shared: Shared
    pairing: Pairing
    warnings: tuple[str, ...]

    @cached_property
    def pairs(self) -> tuple[Pair, ...]:
        return tuple(pair_of(match, self.first, self.second, self.shared) for match in self.pairing.matches)

    @property
    def mac(self) -> np.ndarray:
        """[first's modes, second's] the cross-MAC at the shared points; NaN without shapes."""
        return self.pairing.macs

    @property
    def unpaired_first(self) -> list[int]:
        return sorted({*range(len(self.first.numbers))} - {match.first for match in self.pairing.matches})

    @property
    def unpaired_second(self) -> list[int]:
        return sorted({*range(len(self.second.numbers))} - {match.second for match in self.pairing.matches})

    def to_dict(self) -> dict[str, Any]:
        """The stored form, in plain types that make strict JSON."""
        return {
            "comparison_format": FORMAT,
            "modalfw": __version__,
            "warnings": list(self.warnings),
            "matched_by": self.shared.by or None,
            "shared_points": len(self.shared.used),
            "pairs": list(map(asdict, self.pairs)),
            "unpaired_first": self.unpaired_first,
            "unpaired_second": self.unpaired_second,
            "first": _side(self.first, self.pairing.seen[0]),
            "second": _side(self.second, self.pairing.seen[1]),
            "mac": [list(map(known, row)) for row in self.mac.round(6)],
        }

    def save(self, folder: str | os.PathLike[str], overwrite: bool = False) -> None:
        """Write `comparison.json` and `comparison.html`. Those of other inputs are replaced only with `overwrite`."""
        from modalfw.studies.comparison.page import write_report

        folder, stored = Path(folder), self.to_dict()
        check_folder(folder, [one.file or one.name for one in (self.first, self.second)], overwrite)
        for side, one in (("first", self.first), ("second", self.second)):
            stored[side]["file"] = one.file and relative(one.file, folder)
        write_report(self, stored, folder / "comparison.html")
        with atomic_write(folder / "comparison.json") as file:
            file.write(json.dumps(stored, allow_nan=False).encode() + b"\n")

    def __repr__(self) -> str:
        changes = ", ".join(f"{pair.frequency_change_percent:+.2f} %" for pair in self.pairs)
        return f"<Comparison of {self.first.name!r} and {self.second.name!r}: {changes or 'no pairs'}>"


def check_folder(folder: Path, sides: Sequence[Path | str], overwrite: bool) -> None:
    """Each side is its file, or else its name."""
    for name, kind in FILES.items():
        check_replaceable(folder / name, kind, [side.resolve() for side in sides if isinstance(side, Path)])
    if not overwrite and (path := folder / "comparison.json").exists():
        earlier = Origin([])
        with suppress(ValueError, KeyError):  # a damaged one holds nothing to keep
            stored = json.loads(path.read_bytes())
            earlier = Origin([[stored[side].get("file") or stored[side]["name"]] for side in ("first", "second")])
        new = Origin([[relative(side, folder) if isinstance(side, Path) else side] for side in sides])
        if objection := earlier.objection_to(new):
            raise InputError(f"{path} {objection}, so it is kept; write elsewhere, or give --overwrite.")
    make_folder(folder)


def _side(one: ModeSet, seen: np.ndarray) -> dict[str, Any]:
    figures = {name: getattr(one, name) for name in _FIGURES}
    modes = [
        {"number": int(number)}
        | {name: None if values is None else known(values[row]) for name, values in figures.items()}
        | {"seen": bool(seen[row]), "doubts": list(one.doubts[row]) if one.doubts else []}
        for row, number in enumerate(one.numbers)
    ]
    return {"name": one.name, "modes": modes}
