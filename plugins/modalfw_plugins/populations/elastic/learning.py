"""Learning the designs among a population's members."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from modalfw import option
from modalfw.learning import Workshop
from modalfw.mechanics import (
    ModeTable,
    modes_needed,
)
from modalfw_plugins.populations.elastic.calibration import calibrated
from modalfw_plugins.populations.elastic.design import Catalogue, Design
from modalfw_plugins.populations.elastic.drawings import alike, can_be_modelled, outline
from modalfw_plugins.populations.elastic.starts import Start, Task, best_start
from modalfw_plugins.populations.elastic.training import rates
from modalfw_plugins.populations.elastic.validation import HiddenErrors, hidden_errors, hidden_sensors, without
from modalfw_plugins.populations.summaries import FEWEST, Summary, sample

# All chosen.
_ANNEALING, _HIDING = 0.2, 0.6  # shares of the steps: for each start, and up to which the places are hidden
_LEADERS = 24  # drawings that are tried as the middle of a group
_UNDERSTOOD = 0.4  # the least share of the modes that a design must pair well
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
    rest = [one for one in summaries if one.geometry and can_be_modelled(one.geometry)]
    outlines = {one.number: outline(one.geometry) for one in rest if one.geometry}
    while len(rest) >= FEWEST:
        figures = np.array([outlines[one.number] for one in rest])
        near = max((alike(figures, outlines[one.number]) for one in sample(rest, _LEADERS)), key=np.count_nonzero)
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
    tables = [_table(member) for member in members]
    hidden = hidden_sensors(geometries, workshop.rng)
    count = modes_needed(np.quantile([len(member.modes) for member in members], 0.8))
    steps = round(options.steps * np.clip(_STEPS_A_MEMBER * len(members) / Options.steps, _FEWEST_STEPS, 1))
    annealing, hiding, finishing = np.split(rates(steps), [int(_ANNEALING * steps), int(_HIDING * steps)])
    task = Task(geometries, list(map(without, tables, hidden)), reference, count, options.message_passing)
    best = best_start(task, len(annealing), workshop)
    if steps and best.well_paired < _UNDERSTOOD:
        return None

    best.trainer.run(hiding)
    trials = [(member, sensor) for member, sensor in zip(members, hidden, strict=True) if sensor is not None]
    errors = hidden_errors(_as_it_stands(best), sample(trials, _VALIDATED), workshop.expand)
    for case, table in zip(best.trainer.cases, tables, strict=True):
        case.table = table
    best.trainer.run(finishing)
    design, included = calibrated(_as_it_stands(best), members, errors.shape_errors(count))
    return Learnt(design, included, errors)


def _as_it_stands(start: Start) -> Design:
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
