"""The `shared-modes` population stage."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from types import MappingProxyType

import numpy as np

from modalfw import Decomposition, Geometry, Member, Membership, Mode, Setup
from modalfw.learning import Workshop
from modalfw.stages import Lesson
from modalfw.weights import load_arrays
from modalfw_plugins.populations.elastic.drawings import unevenness
from modalfw_plugins.populations.elastic.learning import Options
from modalfw_plugins.populations.families import Family, learn_families
from modalfw_plugins.populations.judging import by_design, by_templates
from modalfw_plugins.populations.lessons import lesson_of
from modalfw_plugins.populations.storing import as_arrays, from_arrays

_STRANGER = (
    "It is like no member of the model's population: of another kind, or much changed. "
    "This is the result of its record alone."
)


class SharedModes:
    """Records of one structure share its modes, and structures of one design share an elastic model."""

    # Tuned on the yardstick's siblings and the simulator's designs, seeds 1 and 2.
    loss_weights: Mapping[str, float] = MappingProxyType(
        {"reconstruction": 1.0, "resonance": 0.6, "plain-sections": 5.0}
    )

    def __init__(self, setup: Setup) -> None:
        self.options = setup.parse(Options)
        self.families: tuple[Family, ...] = load_arrays(partial(from_arrays, tuple[Family, ...]), setup) or ()

    def learn(self, members: Sequence[Member], workshop: Workshop) -> Mapping[str, np.ndarray]:
        return as_arrays(learn_families(members, workshop, self.options))

    def revise(self, member: Member) -> tuple[Decomposition, Membership | None]:
        """A template knows a structure better than its design does."""
        found = member.found
        for judge in (by_templates, by_design):
            verdicts = [
                (one, number) for number, family in enumerate(self.families, 1) for one in judge(family, member)
            ]
            if verdicts:
                (_, modes, rejected, membership), number = max(verdicts, key=lambda one: one[0].evidence)
                return replace(found, modes=modes, rejected=found.rejected + rejected), replace(
                    membership, design=number
                )
        return replace(found, warnings=found.warnings + (_STRANGER,) * bool(self.families and found.modes)), None

    def expand(self, geometry: Geometry, modes: tuple[Mode, ...]) -> Mapping[int, tuple[np.ndarray, float]]:
        numbers = [mode.population_mode for mode in modes if mode.population_mode]
        for family in self.families:
            design = family.design
            if (
                design
                and np.isin(numbers, family.design_numbers).any()
                and np.isfinite(design.catalogue.shape_error).any()
                and design.takes(geometry)
            ):
                return design.with_shapes(geometry, modes)
        return {}

    def expected_modes(self, geometry: Geometry) -> tuple[Mode, ...]:
        """Of the designs that the drawing may have, those of the one whose spans are most like its own."""
        designs = [
            (one.design, one.design_numbers) for one in self.families if one.design and one.design.takes(geometry)
        ]
        if not designs:
            return ()
        design, numbers = min(
            designs, key=lambda one: abs(unevenness(one[0].blueprint.reference) - unevenness(geometry)).sum()
        )
        return design.modes(geometry, numbers)

    def lessons(self) -> Sequence[Lesson]:
        return list(map(lesson_of, self.families))
