"""The records of the studies, each with the modes that it is scored against."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from modalfw import InputError, Record, read
from modalfw.simulation import paper_truss

SCORED_MODES = 4
VERTICAL = 2


@dataclass(frozen=True)
class Case:
    record: Record
    frequency_hz: np.ndarray  # [M]
    damping_ratio: np.ndarray  # [M]
    shapes: np.ndarray  # [M, N] vertical


@dataclass(frozen=True)
class Split:
    training: list[Case]
    validation: list[Case]
    test: list[Case]

    @property
    def scored(self) -> dict[str, list[Case]]:
        """The last epoch's weights are kept, so validation chooses nothing and its records are unseen too."""
        return {"training": self.training, "unseen": self.validation + self.test}


def trusses(count: int) -> Split:
    """The records of `modalfw simulate --preset paper`, split 80/5/15."""
    cases = []
    for index in range(count):
        record, truth = paper_truss((0, index))
        modes = truth.frequency_hz, truth.damping_ratio, truth.shapes[..., VERTICAL]
        cases.append(Case(record, *(part[:SCORED_MODES] for part in modes)))
    first_unseen = round(0.8 * count)
    first_test = first_unseen + max(round(0.05 * count), 1)
    return Split(cases[:first_unseen], cases[first_unseen:first_test], cases[first_test:])


def bridge(folder: Path) -> Split:
    """The tests in the baseline state. The first of each kind of excitation validates, and the others train."""
    try:
        reference = json.loads((folder / "reference.json").read_text())
        frequencies, dampings, shapes = (
            np.array([mode[key] for mode in reference["modes"]])
            for key in ("frequency_hz", "damping_ratio", "fe_shape")
        )
        kinds = {name: test["excitation"] for name, test in reference["tests"].items() if test["state"] == "baseline"}
    except (OSError, ValueError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read the bridge's reference.json in {folder}: {error}") from error
    held_out = {kind: name for name, kind in reversed(kinds.items())}.values()
    split = Split([], [], [])
    for name in kinds:
        case = Case(read(folder / f"{name}.npz"), frequencies, dampings, shapes[..., VERTICAL])
        (split.validation if name in held_out else split.training).append(case)
    return split
