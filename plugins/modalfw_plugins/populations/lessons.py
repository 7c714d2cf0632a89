"""What a family has learnt, for the population's page."""

import numpy as np

from modalfw.stages import Lesson
from modalfw_plugins.populations.families import Family


def lesson_of(family: Family) -> Lesson:
    notes = [
        f"Records from the same {len(template.channels)} sensors share {len(template.expected.shapes)} modes, "
        f"which move together by {100 * template.shift_spread:.2g} %."
        for template in family.templates
    ]
    if not (design := family.design):
        return Lesson(tuple(notes))
    if family.hidden_errors:
        together, alone = family.hidden_errors
        notes.append(
            f"At sensors that training did not see, the squared error of a shape is {together:.2g} "
            f"with the population, and {alone:.2g} from a record alone."
        )
    if not np.isfinite(design.catalogue.shape_error).any():
        notes.append("The population has not shown a clear gain on shapes, so they come from each record alone.")
    reference = design.blueprint.reference
    return Lesson(
        tuple(notes),
        reference,
        design.blueprint.stiffness(np.flatnonzero(design.catalogue.known)),
        design.modes(reference, family.design_numbers),
    )
