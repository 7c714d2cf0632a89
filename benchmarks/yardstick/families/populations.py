"""Populations whose records say little one at a time and much together.

The seed draws a design, and each record is one member of it. Some truths are `damaged`, and differ from the rest.
"""

from dataclasses import replace

import numpy as np
from numpy.random import Generator

from ..structures import GIRDER_STIFFNESS, Structure, X, Y, Z, cantilever, chain, girder
from ..survey import Case, Survey, sensors_on

DAMAGED_EVERY = 10


def _design_and_damage(rng: Generator) -> tuple[Generator, bool]:
    """A generator that all members share, and whether this member is damaged."""
    *design, index = rng.bit_generator.seed_seq.entropy
    return np.random.default_rng(design), index % DAMAGED_EVERY == DAMAGED_EVERY - 1


def siblings(rng: Generator) -> Case:
    """Three-span bridges of one design in different sizes, with haunches and two half-joints that no drawing shows.

    Each has three sensors, in places of its own. A damaged one has lost half its stiffness in the middle of one span.
    """
    span_m, size, span_error, elements, modes = (24, 40), (0.8, 1.2), (0.97, 1.03), 60, 20  # elements a span
    haunch_gain, haunch_spans, span_stiffness = (2, 5), 0.2, (0.6, 1.5)
    joint_elements, joint_stiffness = ((68, 78), (102, 112)), 0.01
    bridge_scatter, segment_scatter, segment_elements, damping, damping_scatter = 0.02, 0.03, 10, (0.007, 0.025), 0.1
    damaged_elements, damaged_stiffness, drawn_every, sensor_reach = 18, 0.5, [4, 5, 6], 25
    design, damaged = _design_and_damage(rng)

    spans = design.uniform(*span_m, 3) * rng.uniform(*size) * rng.uniform(*span_error, 3)
    from_pier = np.abs(np.abs((np.arange(3 * elements) + 0.5) / elements - 1.5) - 0.5)  # in spans
    stiffness = GIRDER_STIFFNESS * (1 + design.uniform(*haunch_gain) * np.exp(-((from_pier / haunch_spans) ** 2)))
    by_span = np.repeat(design.uniform(*span_stiffness, 3), elements) * rng.normal(1, bridge_scatter)
    stiffness *= by_span * np.repeat(rng.normal(1, segment_scatter, 3 * elements // segment_elements), segment_elements)
    stiffness[[design.integers(*between) for between in joint_elements]] *= joint_stiffness
    zeta = design.uniform(*damping, modes) * rng.lognormal(0, damping_scatter, modes)
    middles = elements * np.arange(3) + elements // 2
    weakest = middles[rng.integers(3)]
    if damaged:
        stiffness[weakest - damaged_elements // 2 : weakest + damaged_elements // 2] *= damaged_stiffness
    built = girder(np.r_[0, np.cumsum(np.repeat(spans / elements, elements))], stiffness, elements, modes)

    drawn = np.arange(0, len(built.nodes), rng.choice(drawn_every))
    bridge = Structure(built.nodes[drawn], chain(len(drawn)), built.fixed[drawn], built.omega, built.shapes[drawn])
    sensors = sensors_on([rng.choice(np.flatnonzero(np.abs(drawn - middle) < sensor_reach)) for middle in middles], [Z])
    record, truth = Survey(bridge, zeta, sensors, fs=64).under_white_noise(rng, seconds=300, noise=0.2)
    return record, truth | {"damaged": damaged, "damage_at": built.nodes[weakest], "damage_within_m": spans.min() / 2}


def glimpses(rng: Generator) -> Case:
    """One mast, heard briefly by four cheap channels. In a damaged record the second pair of modes is lower."""
    damping, temperature_scatter, mode_scatter, damaged_frequency = (0.007, 0.02), 0.015, 0.002, 0.96
    design, damaged = _design_and_damage(rng)
    mast = cantilever(design, levels=12, height_m=40, first_hz=design.uniform(1.5, 2.5), bending=False)
    zeta = design.uniform(*damping, len(mast.omega))
    omega = mast.omega * (rng.normal(1, temperature_scatter) * rng.normal(1, mode_scatter, len(zeta)))
    if damaged:
        omega[2:4] *= damaged_frequency
    survey = Survey(replace(mast, omega=omega), zeta, sensors_on([5, 12], [X, Y]), fs=50)
    record, truth = survey.under_white_noise(rng, seconds=40, noise=0.8, period=4)
    return record, truth | {"damaged": damaged}
