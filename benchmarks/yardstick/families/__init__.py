"""The families of records. Each is a function from a random generator to a record and its truth.

Published figures rest on these records, so the numbers in a family and the order of its draws stay as they are.
"""

import zlib

import numpy as np

from ..survey import Case
from . import field, hard, populations, short, sizes, textbook, untried

GROUPS = {
    "Textbook loads": (textbook.paper, textbook.traffic, textbook.ambient, textbook.tower, textbook.silence),
    "Troubles of the field": (
        field.footbridge,
        field.turbine,
        field.quake,
        field.wireless,
        field.mixed,
        field.longspan,
        field.drifting,
    ),
    "Short, noisy records": (short.short,),
    "Other sizes": (sizes.minute, sizes.crowded, sizes.hour, sizes.oversampled, sizes.array),
    "Populations": (populations.siblings, populations.glimpses),
}
# These are scored on all their modes and by `signing` alone, since some have no shapes.
HARD = (
    hard.damper,
    hard.stays,
    hard.chimney,
    hard.rattle,
    hard.forced,
    hard.medley,
    hard.crowd,
    hard.dwell,
    hard.heavy,
    untried.strangers,
)
FAMILIES = {family.__name__: family for group in (*GROUPS.values(), HARD) for family in group}
POPULATIONS = [family.__name__ for family in GROUPS["Populations"]]


def draw(family: str, seed: int, index: int) -> Case:
    return FAMILIES[family](np.random.default_rng([seed, zlib.crc32(family.encode()), index]))
