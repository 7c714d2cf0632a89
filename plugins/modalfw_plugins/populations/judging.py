"""One record against one family: its revised modes, and how it stands."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from modalfw import Member, Membership, Mode, Rejected, Unseen
from modalfw.mechanics import ModeTable, Updatable, place_of_change
from modalfw_plugins.populations.elastic.design import Design
from modalfw_plugins.populations.families import Family
from modalfw_plugins.populations.repeats.template import Template
from modalfw_plugins.populations.weak.expectation import Expectation
from modalfw_plugins.populations.weak.revision import Revision, revise

_SURE = 15.0  # nats; chosen: what a record without modes of its own must show, to be taken for a member


class Verdict(NamedTuple):
    evidence: float  # that it is a member, by which the families compete
    modes: tuple[Mode, ...]
    rejected: tuple[Rejected, ...]
    membership: Membership


def by_templates(family: Family, member: Member) -> Iterator[Verdict]:
    signals = member.signals
    for template, numbers in zip(family.templates, family.template_numbers, strict=True):
        if (columns := template.columns(member.channels, signals.geometry)) is None:
            continue
        revision = template.revise(signals, member.found.modes, columns)
        if evidence := template.evidence(revision):
            score = template.score(revision)
            unusual = score > template.limit
            place = _place(family.design, member, template, columns, revision) if unusual and family.design else None
            yield _verdict(evidence, member, revision, template.expected, numbers, Membership(unusual, score, place))


def by_design(family: Family, member: Member) -> Iterator[Verdict]:
    """The design's model is updated to the record's own modes, and then says where to listen for the rest."""
    design, geometry = family.design, member.signals.geometry
    if not (design and geometry and design.takes(geometry)):
        return
    own = sorted(member.found.modes, key=lambda mode: mode.frequency_hz)
    standing = design.standing(geometry, ModeTable.of(own, len(member.channels)))
    if own and not (standing and design.includes(standing.fit)):
        return
    expected, ranks, spread = design.expectation(geometry, standing)
    rows = {rank: row for row, rank in enumerate(ranks.tolist())}
    known = {rows[rank]: index for index, rank in standing.measured_ranks.items() if rank in rows} if standing else {}
    revision = revise(member.signals, own, expected, spread, known)
    if not standing:
        if revision.shifts.presence[list(revision.expected)].sum() > _SURE:
            yield _verdict(0.0, member, revision, expected, family.design_numbers[ranks], Membership(False, 0.0))
        return
    damage = standing.updated.damage
    place = design.place(geometry, standing.model.place(damage)) if damage.score > design.limit else None
    membership = Membership(standing.score > design.limit, standing.score, place)
    yield _verdict(standing.fit, member, revision, expected, family.design_numbers[ranks], membership)


def _verdict(
    evidence: float,
    member: Member,
    revision: Revision,
    expected: Expectation,
    numbers: np.ndarray,
    membership: Membership,
) -> Verdict:
    """A mode that the record's rate could not show is not called unseen."""
    usual = zip(numbers.tolist(), np.exp(expected.log_frequency + revision.shift).tolist(), strict=True)
    unseen = (
        Unseen(*one) for row, one in enumerate(usual) if row not in revision.expected and one[1] < member.signals.fs / 2
    )
    modes = (replace(mode, population_mode=int(numbers[row])) for row, mode in revision.expected.items())
    return Verdict(
        evidence, (*modes, *revision.others), revision.rejected, replace(membership, not_seen=tuple(sorted(unseen)))
    )


def _place(
    design: Design, member: Member, template: Template, columns: list[int], revision: Revision
) -> tuple[float, float, float] | None:
    """From the change since the structure's usual modes, in which the model's own errors cancel."""
    geometry, rows = member.signals.geometry, sorted(revision.expected)
    before = template.expected.at(template.expected.shapes[:, columns]).pick(np.array(rows)).table
    if not (geometry and design.takes(geometry) and (usual := design.standing(geometry, before))):
        return None
    model = Updatable(usual.model.properties, usual.updated.solution, usual.model.patches)
    after = ModeTable.of([revision.expected[row] for row in rows], len(columns))
    after = after._replace(shapes=revision.heard.shapes[rows], shape_stds=np.sqrt(revision.heard.shape_variances[rows]))
    place = place_of_change(model, usual.updated.pairing, before, after)
    return None if place is None else design.place(geometry, place)
