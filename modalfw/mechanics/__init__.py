"""Structures as graphs and elastic models, and their correlation with measured modes."""

from modalfw.data.pairing import ModeTable, ShapeComparison, best_pairs, common_shift, frequency_evidence
from modalfw.mechanics.bases import Bases, sensed_bases
from modalfw.mechanics.coarse import coarsened
from modalfw.mechanics.correlation import (
    Pairing,
    Tolerance,
    ideal_evidence,
    modes_needed,
    pair_with,
    uniform_properties,
    uniform_sections,
)
from modalfw.mechanics.elastic import MASS, MOST_WORK, PROPERTIES, Skeleton, Solution
from modalfw.mechanics.graph import Graph, graph_of, supports
from modalfw.mechanics.locating import in_metres, locate_change, place_of_change
from modalfw.mechanics.nominal import Model, nominal_models
from modalfw.mechanics.patches import Patches, aligned_positions, along_members, support_lines
from modalfw.mechanics.sticks import boxed, is_stick
from modalfw.mechanics.updating import Updatable, Updated, Variability, expanded, updated

__all__ = [
    "MASS",
    "MOST_WORK",
    "PROPERTIES",
    "Bases",
    "Graph",
    "ModeTable",
    "Model",
    "Pairing",
    "Patches",
    "ShapeComparison",
    "Skeleton",
    "Solution",
    "Tolerance",
    "Updatable",
    "Updated",
    "Variability",
    "aligned_positions",
    "along_members",
    "best_pairs",
    "boxed",
    "coarsened",
    "common_shift",
    "expanded",
    "frequency_evidence",
    "graph_of",
    "ideal_evidence",
    "in_metres",
    "is_stick",
    "locate_change",
    "modes_needed",
    "nominal_models",
    "pair_with",
    "place_of_change",
    "sensed_bases",
    "support_lines",
    "supports",
    "uniform_properties",
    "uniform_sections",
    "updated",
]
