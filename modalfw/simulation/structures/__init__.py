"""Random structures by kind. Stiffness and mass are relative: `simulate` sets the first frequency."""

from collections.abc import Callable

import numpy as np

from modalfw.simulation.structures import beams, buildings, plates, towers, trusses
from modalfw.simulation.structures.parts import Structure

BUILDERS: dict[str, Callable[[np.random.Generator], Structure]] = {
    "truss": trusses.plane_truss,
    "space-truss": trusses.space_truss,
    "frame": buildings.plane_frame,
    "building": buildings.building,
    "shear-building": buildings.shear_building,
    "beam": beams.beam,
    "cable-stayed": beams.cable_stayed,
    "cable": beams.cable,
    "arch": beams.arch,
    "tower": towers.lattice_tower,
    "mast": towers.mast,
    "plate": plates.plate,
}
STRUCTURES = (*BUILDERS, "noise")  # `noise` is sensors on a structure that stands still
