"""What a population stage must do. The checks take its class, since it starts again with what it has learnt."""

from collections.abc import Callable
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from modalfw.data.record import Record
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.population import member_of, revised
from modalfw.stages import Member, Population, Setup
from modalfw.testing.contract import Contract, require
from modalfw.testing.samples import beam_geometry, beam_modes, beam_record, require_modes

check_population = Contract("population")
Start = Callable[[Setup], Population]
_MEMBERS, _SECONDS = 8, 100


def _member(record: Record) -> Member:
    engine = Engine(lazy=True)
    cleaned = engine.clean(record)
    return member_of(record, cleaned, engine.find_modes(cleaned.signals))


def _stretch(index: int) -> Record:
    return beam_record(50_000).crop(_SECONDS * index, _SECONDS * (index + 1))


@lru_cache(maxsize=1)
def _taught(start: Start) -> Population:
    """On records of the sample beam."""
    import torch

    from modalfw.learning import Workshop
    from modalfw.weights import save_arrays

    engine, learner = Engine(lazy=True), start(Setup(name="checked"))
    losses = [
        (engine.setup.start("loss", name), weight) for name, weight in getattr(learner, "loss_weights", {}).items()
    ]
    workshop = Workshop(
        lambda prediction: torch.stack([weight * loss(prediction) for loss, weight in losses]).sum(),
        np.random.default_rng(0),
        engine.find_modes,
        engine.expand,
    )
    with TemporaryDirectory() as folder:
        save_arrays(
            learner.learn([_member(_stretch(index)) for index in range(_MEMBERS)], workshop), Path(folder), "checked"
        )
        return start(Setup(Path(folder), name="checked"))


@check_population.add
def knows_a_newcomer(start: Start) -> None:
    (first, membership), (second, _) = (revised(_taught(start), _member(_stretch(i)), None) for i in (_MEMBERS, 0))
    require(membership and not membership.unusual, f"a sound record of the same beam got {membership}")
    require_modes(first.modes, beam_modes(beam_geometry()), 0.02, 2.5)
    numbers = [
        [mode.population_mode for mode in sorted(one.modes, key=lambda m: m.frequency_hz)] for one in (first, second)
    ]
    require(numbers[0] == numbers[1] and any(numbers[0]), f"two records have the population modes {numbers}")


@check_population.add
def finds_nothing_in_noise(start: Start) -> None:
    found = revised(_taught(start), _member(beam_record(5000, motion=0)), None)[0]
    require(not found.modes, f"noise has the modes {found.modes}")


@check_population.add
def leaves_another_structure_its_modes(start: Start) -> None:
    record = _stretch(_MEMBERS)
    member = _member(record.replace(fs=1.5 * record.fs))
    require_modes(revised(_taught(start), member, None)[0].modes, member.found.modes, 0.005, 1.5)


@check_population.add
def changes_nothing_before_it_has_learnt(start: Start) -> None:
    member = _member(_stretch(0))
    found, membership = revised(start(Setup(name="checked")), member, None)
    require(membership is None, f"it gave {membership}")
    require_modes(found.modes, member.found.modes, 1e-9, 1.001)
