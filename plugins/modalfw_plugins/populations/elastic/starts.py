"""Finding a start from which training pairs the right modes.

Pairing makes the losses rugged. A start is a set of uniform sections and a seeded network, trained briefly while the
tolerances close in. Starts are tried until one pairs nearly all modes. Failing that, the best is loosened again.
"""

from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple

import numpy as np

from modalfw import Geometry
from modalfw.learning import Workshop
from modalfw.mechanics import (
    MOST_WORK,
    ModeTable,
    Patches,
    Skeleton,
    Tolerance,
    boxed,
    graph_of,
    is_stick,
    pair_with,
    uniform_sections,
)
from modalfw.weights import seeded_network
from modalfw_plugins.populations.elastic.blueprint import Blueprint
from modalfw_plugins.populations.elastic.drawings import log_size
from modalfw_plugins.populations.elastic.network import Inputs, PropertyNetwork
from modalfw_plugins.populations.elastic.training import Case, Trainer
from modalfw_plugins.populations.summaries import sample

# Tuned on the yardstick's siblings and the simulator's designs, seeds 1 and 2.
_SEARCHED, _TRIALS = 8, 40  # members and trials of the search for uniform sections
_STARTS, _AGAIN = 3, 3  # for each way of reading the drawing; and how often the best is loosened
_JUDGED, _JUDGING = 24, Tolerance(0.02, 0.02)  # members, and the tolerance by which starts are compared
_WELL_PAIRED = 0.88  # of the modes
_BOX_GAIN = 1.08  # in evidence, for which a stick gets a box


class Task(NamedTuple):
    geometries: Sequence[Geometry]
    tables: Sequence[ModeTable]
    reference: Geometry
    modes: int  # of each model
    message_passing: bool


class Start(NamedTuple):
    evidence: float
    well_paired: float  # the share of the measured modes
    trainer: Trainer
    blueprint: Blueprint  # still without its weights

    @classmethod
    def of(cls, trainer: Trainer, blueprint: Blueprint) -> "Start":
        cases, evidence, well = sample(list(trainer.cases), _JUDGED), 0.0, 0
        for case, solution in zip(cases, trainer.solve(cases), strict=True):
            pairing = pair_with(solution, case.table, _JUDGING)
            noise = (case.table.shape_stds[pairing.measured] ** 2).mean(1)
            near = (np.abs(pairing.gaps) < 3 * _JUDGING.frequency) & (pairing.mismatch < 5 * (_JUDGING.shape + noise))
            evidence, well = evidence + pairing.evidence, well + int(near.sum())
        measured = sum(min(len(case.table.shapes), blueprint.count) for case in cases)
        return cls(evidence / (_BOX_GAIN if blueprint.hand else 1), well / measured, trainer, blueprint)


def best_start(task: Task, steps: int, workshop: Workshop) -> Start:
    """Each takes so many `steps`."""
    hands = (0, 1, -1) if all(map(is_stick, task.geometries)) else (0,)
    sources = [_starts(task, hand, steps, workshop) for hand in hands]
    best = next(sources[0])
    for source in islice(sources * _STARTS, 1, _STARTS + len(hands) - 1):
        if best.well_paired >= _WELL_PAIRED or not steps:
            return best
        best = max(best, next(source, best), key=lambda start: start.evidence)
    for _ in range(_AGAIN):
        if best.well_paired < _WELL_PAIRED:
            best.trainer.anneal(steps)
            best = Start.of(best.trainer, best.blueprint)
    return best


def _starts(task: Task, hand: int, steps: int, workshop: Workshop) -> Iterator[Start]:
    geometries, tables, reference, count, message_passing = task
    axes = np.any([geometry.observed_axes for geometry in geometries], axis=0)
    skeletons = [Skeleton(graph_of(boxed(geometry, hand)), axes) for geometry in geometries]
    if hand and max(skeleton.work for skeleton in skeletons) > MOST_WORK:
        return
    patches = Patches.of(graph_of(boxed(reference, hand)))
    sizes = [log_size(geometry) - log_size(reference) for geometry in geometries]
    inputs = [Inputs.of(skeleton.graph, patches, size) for skeleton, size in zip(skeletons, sizes, strict=True)]
    for turn in range(_STARTS):
        searched = list(zip(skeletons, tables, strict=True))[turn :: 1 + turn]
        sections = uniform_sections(sample(searched, _SEARCHED), _TRIALS, workshop.rng)
        seed = int(workshop.rng.integers(2**31))
        network = seeded_network(lambda: PropertyNetwork(len(patches.radii), message_passing), seed)
        trainer = Trainer(network, sections, list(map(Case, skeletons, tables, inputs, sizes)), count, workshop)
        # Springs explain too much too easily, so most starts leave them for later.
        network.of_joint.requires_grad_(turn == 1)
        trainer.anneal(steps)
        network.of_joint.requires_grad_(True)
        yield Start.of(trainer, Blueprint(reference, hand, axes, count, patches, sections, message_passing, {}))
