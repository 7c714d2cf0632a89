"""Learning from a population, and judging each of its members by what was learnt."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.learning import Workshop
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.model_folder import save_choices
from modalfw.pipeline.population import revised
from modalfw.registry import blamed
from modalfw.report.population import PAGE, Census, Entry, write_population
from modalfw.stages import Population, Setup
from modalfw.training.examples import OnError
from modalfw.training.history import TOTAL
from modalfw.training.members import Mapper, Members
from modalfw.training.objective import WeightedLosses
from modalfw.training.progress import Listener
from modalfw.training.settings import Settings
from modalfw.weights import save_arrays

STAGE = "population"


def started(engine: Engine, model: Path | None = None) -> Population:
    """The engine's population stage, with what `model` holds, and else knowing nothing."""
    name = engine.names[STAGE]
    return engine.registry.create(STAGE, name, Setup(model, options=engine.options.get(name, {})))


def learn(
    records: Iterable[Record],
    engine: Engine,
    out: Path,
    settings: Settings,
    mapper: Mapper,
    progress: Listener,
    on_error: OnError | None,
) -> Census:
    """Write what the engine's population stage learns, and its page, into the model folder."""
    name, learner = engine.names[STAGE], started(engine)
    losses = WeightedLosses(engine, STAGE, getattr(learner, "loss_weights", {}), settings)
    workshop = Workshop(
        lambda prediction: losses(prediction)[TOTAL],
        np.random.default_rng(settings.seed),
        engine.find_modes,
        lambda geometry, modes: engine.expand(geometry, tuple(replace(mode, population_mode=None) for mode in modes)),
    )
    with TemporaryDirectory() as folder:
        members = Members(Path(folder))
        members.add_all(records, engine, mapper, progress, on_error)
        if not members:
            raise InputError("There is no record to learn from.")
        with blamed(STAGE, name):
            save_arrays(learner.learn(members, workshop), out, engine.registry.find(STAGE, name).name)
        save_choices(out, engine.names, engine.options)
        population = started(engine, out)
        with blamed(STAGE, name):
            entries = [Entry.of(member.name, *revised(population, member, None)) for member in members]
            census = Census(entries, population.lessons() if hasattr(population, "lessons") else ())
    write_population(census, out / PAGE)
    return census
