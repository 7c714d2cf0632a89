"""Simulated structures with known modes: for demonstrations, tests and label-free training."""

from modalfw.simulation.designs import DESIGNS
from modalfw.simulation.draws import log_uniform, one_of
from modalfw.simulation.loads import LOADS
from modalfw.simulation.members import POPULATIONS, simulate_member
from modalfw.simulation.paper_trusses import paper_truss
from modalfw.simulation.recording import Simulated
from modalfw.simulation.records import simulate
from modalfw.simulation.scoring import Score, match, score
from modalfw.simulation.sensing import NOISES, spread_out
from modalfw.simulation.structures import STRUCTURES
from modalfw.simulation.troubles import TROUBLES, resampled
from modalfw.simulation.truth import Truth

__all__ = [
    "DESIGNS",
    "LOADS",
    "NOISES",
    "POPULATIONS",
    "STRUCTURES",
    "TROUBLES",
    "Score",
    "Simulated",
    "Truth",
    "log_uniform",
    "match",
    "one_of",
    "paper_truss",
    "resampled",
    "score",
    "simulate",
    "simulate_member",
    "spread_out",
]
