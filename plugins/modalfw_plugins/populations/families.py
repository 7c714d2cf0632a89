"""A family: the members that share a numbering of their modes. It has a design, or templates, or both."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from modalfw import Geometry, Member
from modalfw.learning import Workshop
from modalfw_plugins.populations.elastic.design import Design
from modalfw_plugins.populations.elastic.learning import Options, learn_designs
from modalfw_plugins.populations.elastic.validation import HiddenErrors
from modalfw_plugins.populations.repeats.learning import learn_templates
from modalfw_plugins.populations.repeats.template import Template
from modalfw_plugins.populations.summaries import Summary


@dataclass(frozen=True, eq=False)
class Family:
    design: Design | None
    templates: tuple[Template, ...]
    design_numbers: np.ndarray  # the population mode of each rank of the design; 0 for none
    template_numbers: tuple[np.ndarray, ...]  # and of each template's rows
    hidden_errors: tuple[float, ...] = ()  # the geometric means of the validation, with the design and alone


def learn_families(members: Sequence[Member], workshop: Workshop, options: Options) -> tuple[Family, ...]:
    summaries = [
        Summary(
            number, one.channels, one.signals.geometry, tuple(sorted(one.found.modes, key=lambda m: m.frequency_hz))
        )
        for number, one in enumerate(members)
    ]
    loose: list[tuple[Template, Geometry | None, set[int]]] = []
    for template, modes in learn_templates(summaries, members, workshop.find_modes):
        loose.append((template, summaries[min(modes)].geometry, set(modes)))
        summaries = [one._replace(modes=modes.get(one.number, one.modes)) for one in summaries]

    families = []
    for design, included, errors in learn_designs(summaries, workshop, options):
        own = [one for one in loose if not one[2].isdisjoint(included)]
        loose = [one for one in loose if one[2].isdisjoint(included)]
        families.append(_numbered(design, [one[:2] for one in own], errors))
    families += [_numbered(None, [one[:2]], None) for one in loose]

    before = 0  # the numbers go on from one family to the next
    for index, family in enumerate(families):
        every = [np.where(own, own + before, 0) for own in (family.design_numbers, *family.template_numbers)]
        families[index] = replace(family, design_numbers=every[0], template_numbers=tuple(every[1:]))
        before = np.concatenate(every).max(initial=before)
    return tuple(families)


def _numbered(
    design: Design | None, templates: list[tuple[Template, Geometry | None]], errors: HiddenErrors | None
) -> Family:
    """With its modes numbered from 1 in rising frequency. A template's mode is the design's that it pairs with."""
    known = np.flatnonzero(design.catalogue.known) if design else np.zeros(0, int)
    frequencies: dict[int, float] = {}  # by rank, and then by further keys
    if design:
        reference = design.blueprint.reference
        usual = design.blueprint.model(reference).solution.log_frequency + design.line.level
        frequencies = {rank: usual[rank] for rank in known.tolist() if rank < len(usual)}
    count, keys = design.blueprint.count if design else 0, list[list[int]]()
    for template, geometry in templates:
        standing = design and geometry and design.standing(geometry, template.expected.table)
        ranks = standing.measured_ranks if standing else {}
        keys.append([ranks.get(row, count + row + sum(map(len, keys))) for row in range(len(template.expected.shapes))])
        frequencies |= zip(keys[-1], template.expected.log_frequency, strict=True)
    numbers = {key: number for number, key in enumerate(sorted(frequencies, key=frequencies.__getitem__), 1)}
    means = tuple(np.exp(np.log(np.array(errors[1:]) + 1e-12).mean(1))) if errors and len(errors.ranks) else ()
    by_design, *by_template = (np.array([numbers.get(key, 0) for key in own], int) for own in (range(count), *keys))
    return Family(design, tuple(template for template, _ in templates), by_design, tuple(by_template), means)
