"""The page on what `fit` learnt from a population."""

import os
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from modalfw.data.membership import Membership
from modalfw.data.mode import Mode
from modalfw.report.chart import BLUE, ORANGE, Axis, Chart, Points
from modalfw.report.drawing import Scene
from modalfw.report.page import write_page
from modalfw.stages import Decomposition, Lesson

PAGE = "population.html"
_LISTED, _PLOTTED, _DRAWN = 300, 500, 6  # usual members in the ranking, members in a chart, and shapes of a design
_FULL_SHADE = np.log(4)


class Entry(NamedTuple):
    name: str
    membership: Membership | None
    modes: dict[int, tuple[float, float]]  # the frequency and damping of each population mode

    @classmethod
    def of(cls, name: str, found: Decomposition, membership: Membership | None) -> "Entry":
        modes = {m.population_mode: (m.frequency_hz, m.damping_ratio) for m in found.modes if m.population_mode}
        return cls(name, membership, modes)


class Census(NamedTuple):
    """The records that `fit` was given, each judged by what it learnt."""

    entries: Sequence[Entry]
    lessons: Sequence[Lesson]  # by design

    @property
    def ranking(self) -> list[tuple[str, Membership]]:
        """The members by name, the most unusual first."""
        members = [(name, membership) for name, membership, _ in self.entries if membership]
        return sorted(members, key=lambda member: (not member[1].unusual, -member[1].score))


def write_population(census: Census, path: str | os.PathLike[str]) -> None:
    designs = defaultdict(list)
    for entry in census.entries:
        if entry.membership:
            designs[entry.membership.design].append(entry)
    ranking, lessons = census.ranking, dict(enumerate(census.lessons, 1))
    unusual = sum(membership.unusual for _, membership in ranking)
    write_page(
        path,
        "population.html",
        count=len(census.entries),
        unusual=unusual,
        ranking=ranking[: unusual + _LISTED],
        members=len(ranking),
        strangers=[entry.name for entry in census.entries if not entry.membership],
        designs=[_design(number, designs[number], lessons.get(number, Lesson())) for number in sorted(designs)],
    )


def _design(number: int, entries: list[Entry], lesson: Lesson) -> dict[str, Any]:
    rows, medians = [], {}
    for mode in sorted({mode for entry in entries for mode in entry.modes}):
        figures = np.array([entry.modes[mode] for entry in entries if mode in entry.modes])
        frequency, damping = np.quantile(figures, [0.05, 0.5, 0.95], axis=0).T
        rows.append({"number": mode, "seen": len(figures) / len(entries), "frequency": frequency, "damping": damping})
        medians[mode] = frequency[1]
    return {
        "number": number,
        "members": len(entries),
        "notes": lesson.notes,
        "rows": rows,
        "spread": _spread(entries, medians) if medians else None,
        "shapes": [_shape(lesson, mode) for mode in lesson.modes[:_DRAWN] if lesson.geometry],
    } | _stiffness(lesson)


def _spread(entries: list[Entry], medians: dict[int, float]) -> Chart:
    """Each member has its own small offset from the mode's number, so that they can be told apart."""
    offsets = np.linspace(-0.3, 0.3, len(entries))
    layers = []
    for unusual, colour, label in ((False, BLUE, "Usual"), (True, ORANGE, "Unusual")):
        chosen = [i for i, one in enumerate(entries) if one.membership and one.membership.unusual == unusual]
        marks = [
            (mode + offsets[index], 100 * (frequency / medians[mode] - 1), f"{entries[index].name}: {frequency:.4g} Hz")
            for index in chosen[:: len(chosen) // _PLOTTED + 1]
            for mode, (frequency, _) in entries[index].modes.items()
        ]
        if marks:
            x, y, notes = zip(*marks, strict=True)
            layers.append(
                Points(np.array(x), np.array(y), colour, label, "cross" if unusual else "dot", 2, notes=notes)
            )
    x_axis = Axis("Population mode", min(medians) - 0.5, max(medians) + 0.5, ticks=[(one, str(one)) for one in medians])
    y_axis = Axis.around("From the median, %", np.concatenate([layer.y for layer in layers]))
    return Chart("Each member's frequencies", x_axis, y_axis, layers)


def _shape(lesson: Lesson, mode: Mode) -> Scene:
    assert lesson.geometry
    return Scene(lesson.geometry, f"Mode {mode.population_mode}, {mode.frequency_hz:.3g} Hz", mode.shape)


def _stiffness(lesson: Lesson) -> dict[str, Any]:
    geometry, stiffness = lesson.geometry, lesson.stiffness
    if geometry is None or stiffness is None:
        return {"profile": None}
    longest = int(np.ptp(geometry.nodes, axis=0).argmax())
    along, logs = geometry.nodes[:, longest], np.log(stiffness)
    y_axis = Axis("Stiffness over the median", min(stiffness.min(), 0.8) / 1.2, max(stiffness.max(), 1.25) * 1.2, True)
    marks = Points(along, stiffness, notes=[f"Node {node}: {value:.2g}" for node, value in enumerate(stiffness)])
    return {
        "profile": Chart("Stiffness along the structure", Axis.around(f"{'xyz'[longest]}, m", along), y_axis, [marks]),
        "maps": [
            Scene(geometry, f"Where it is {word}", shading=sign * logs / _FULL_SHADE, shading_label=word.capitalize())
            for sign, word in ((-1, "softer"), (1, "stiffer"))
        ],
    }
