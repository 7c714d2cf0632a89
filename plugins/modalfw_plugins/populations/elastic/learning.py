"""Learning the designs among a population's members."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modalfw import option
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
    modes_needed,
    pair_with,
    uniform_sections,
)
from modalfw.weights import seeded_network
from modalfw_plugins.populations.elastic.blueprint import Blueprint
from modalfw_plugins.populations.elastic.calibration import calibrated
from modalfw_plugins.populations.elastic.design import Catalogue, Design
from modalfw_plugins.populations.elastic.drawings import alike, log_size, outline
from modalfw_plugins.populations.elastic.network import Inputs, PropertyNetwork
from modalfw_plugins.populations.elastic.training import Case, Trainer, rates
from modalfw_plugins.populations.elastic.validation import HiddenErrors, hidden_errors, hidden_sensors, without
from modalfw_plugins.populations.summaries import FEWEST, Summary, sample

# All chosen.
_SEARCHED, _TRIALS, _STARTS = 8, 40, 3  # members and trials of the search for uniform sections, and how many race
_RACE, _HIDING = 0.1, 0.7  # shares of the steps: for each start, and with the places hidden
_JUDGED, _JUDGING = 24, Tolerance(0.02, 0.02)  # members, and the tolerance by which starts are compared
_WELL_PAIRED, _BOX_GAIN = 0.8, 1.08  # a stick with fewer of its modes well paired gets a box, if that gains so much
_VALIDATED = 48
_STIFFNESS = 0.02  # the spread of each patch, until it is learnt
_STEPS_A_MEMBER, _FEWEST_STEPS = 12, 0.4  # a small population takes fewer steps, down to this share


@dataclass(frozen=True)
class Options:
    steps: int = option(700, "Of training, for each design; 0 leaves the sections uniform.", least=0)
    message_passing: bool = option(True, "false cuts GraphSAGE's joints off from their neighbours.")


class Learnt(NamedTuple):
    design: Design
    members: list[int]  # their numbers
    hidden: HiddenErrors


def learn_designs(summaries: list[Summary], workshop: Workshop, options: Options) -> Iterator[Learnt]:
    """Members with like drawings are tried together. Those that the outcome does not fit are tried again."""
    rest = [one for one in summaries if one.geometry and len(one.geometry.edges) > 1]
    outlines = {one.number: outline(one.geometry) for one in rest if one.geometry}
    while len(rest) >= FEWEST:
        figures = np.array([outlines[one.number] for one in rest])
        near = max((alike(figures, outlines[one.number]) for one in sample(rest, _JUDGED)), key=np.count_nonzero)
        near = alike(figures, np.median(figures[near], axis=0)) | near
        group = [one for one, taken in zip(rest, near, strict=True) if taken]
        teachers = sample([one for one in group if one.modes])
        spent = {one.number for one in group}
        if len(teachers) >= FEWEST and (learnt := _learn(teachers, workshop, options)):
            left = {one.number for one in teachers} - set(learnt.members)
            if len(learnt.members) >= FEWEST:
                yield learnt
                if len(left) > 0.2 * len(teachers):  # more than damage explains
                    spent -= left
        rest = [one for one in rest if one.number not in spent]


def _learn(members: list[Summary], workshop: Workshop, options: Options) -> Learnt | None:
    geometries = [member.geometry for member in members if member.geometry]
    figures = np.array(list(map(outline, geometries)))
    oddness = np.abs(figures - np.median(figures, axis=0)).max(1)
    reference = max(
        (geometries[index] for index in oddness.argsort()[: len(members) // 3]), key=lambda one: len(one.nodes)
    )
    axes = np.any([geometry.observed_axes for geometry in geometries], axis=0)
    tables = [_table(member) for member in members]
    hidden = hidden_sensors(geometries, workshop.rng)
    count = modes_needed(np.quantile([len(member.modes) for member in members], 0.8))
    steps = rates(round(options.steps * np.clip(_STEPS_A_MEMBER * len(members) / Options.steps, _FEWEST_STEPS, 1)))
    racing, hiding, finishing = np.split(steps, [int(_RACE * len(steps)), int(_HIDING * len(steps))])

    def race(hand: int, starts: int) -> Iterator[_Start]:
        graphs = [graph_of(boxed(geometry, hand)) for geometry in geometries]
        skeletons = [Skeleton(graph, axes) for graph in graphs]
        if not all(0 < skeleton.work <= MOST_WORK for skeleton in skeletons):
            return
        patches = Patches.of(graph_of(boxed(reference, hand)))
        sizes = [log_size(geometry) - log_size(reference) for geometry in geometries]
        inputs = [Inputs.of(graph, patches, size) for graph, size in zip(graphs, sizes, strict=True)]
        shown = list(map(without, tables, hidden))
        for sections in uniform_sections(
            sample(list(zip(skeletons, shown, strict=True)), _SEARCHED), _TRIALS, workshop.rng
        )[:starts]:
            network = seeded_network(
                lambda: PropertyNetwork(len(patches.radii), options.message_passing), int(workshop.rng.integers(2**31))
            )
            trainer = Trainer(network, sections, list(map(Case, skeletons, shown, inputs, sizes)), count, workshop)
            trainer.run(racing)
            yield _Start(
                *_judged(trainer),
                trainer,
                Blueprint(reference, hand, axes, count, patches, sections, options.message_passing, {}),
            )

    best = max(race(0, _STARTS), key=lambda start: start.evidence, default=None)
    if best is None:
        return None
    if best.well_paired < _WELL_PAIRED and all(map(is_stick, geometries)):
        starts = [best, *race(1, 2), *race(-1, 2)]
        best = max(starts, key=lambda start: start.evidence / (_BOX_GAIN if start.blueprint.hand else 1))

    best.trainer.run(hiding)
    trials = [(member, sensor) for member, sensor in zip(members, hidden, strict=True) if sensor is not None]
    errors = hidden_errors(_as_it_stands(best), sample(trials, _VALIDATED), workshop.expand)
    for case, table in zip(best.trainer.cases, tables, strict=True):
        case.table = table
    best.trainer.run(finishing)
    design, included = calibrated(_as_it_stands(best), members, errors.shape_errors(count))
    return Learnt(design, included, errors)


class _Start(NamedTuple):
    evidence: float
    well_paired: float  # the share of the measured modes
    trainer: Trainer
    blueprint: Blueprint  # still without its weights


def _judged(trainer: Trainer) -> tuple[float, float]:
    cases = sample(list(trainer.cases), _JUDGED)
    pairings = [
        pair_with(solution, case.table, _JUDGING) for case, solution in zip(cases, trainer.solve(cases), strict=True)
    ]
    well = sum(
        np.count_nonzero((np.abs(one.gaps) < 3 * _JUDGING.frequency) & (one.mismatch < 5 * _JUDGING.shape))
        for one in pairings
    )
    return sum(one.evidence for one in pairings), well / sum(len(case.table.shapes) for case in cases)


def _as_it_stands(start: _Start) -> Design:
    trainer, count = start.trainer, start.blueprint.count
    weights = {name: tensor.numpy().copy() for name, tensor in trainer.network.state_dict().items()}
    unknown = Catalogue(np.zeros(count, bool), *np.zeros((4, count)))
    return Design(
        replace(start.blueprint, weights=weights),
        trainer.size_line(),
        trainer.tolerance,
        np.full(len(start.blueprint.patches.radii), _STIFFNESS),
        unknown,
    )


def _table(member: Summary) -> ModeTable:
    """With shapes of unit mean square."""
    table = ModeTable.of(member.modes, len(member.channels))
    sizes = np.sqrt((table.shapes**2).mean(1, keepdims=True))
    return table._replace(shapes=table.shapes / sizes, shape_stds=table.shape_stds / sizes)
