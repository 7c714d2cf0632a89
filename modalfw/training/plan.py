"""Which stages a run of `fit` trains, and with which losses."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError
from modalfw.learning import Trainable
from modalfw.pipeline.engine import DEFAULTS, Engine
from modalfw.pipeline.model_folder import load_choices
from modalfw.pipeline.population import DEFAULT
from modalfw.training.examples import trainable
from modalfw.training.objective import WeightedLosses
from modalfw.training.population import STAGE as POPULATION
from modalfw.training.settings import Settings, stage_and_loss

_OF_ANY_RUN = {"seed", "loss_weights", "loss_options"}  # the other settings are a schedule for networks


def with_population(settings: Mapping[str, Any], stages: Sequence[str] | None, preset: str | None) -> dict[str, Any]:
    """The arguments of `Engine`, with the default population stage if the run needs one and nothing names another."""
    model = settings.get("model")
    named = settings.get("population") or POPULATION in load_choices(model and Path(model))[0]
    needed = POPULATION in stages if stages else not preset
    return {**settings, "population": DEFAULT} if needed and not named else dict(settings)


def planned(engine: Engine, stages: Sequence[str] | None, given: Mapping[str, Any]) -> dict[str, Settings]:
    """The settings of each stage to train, in pipeline order. `given` are the arguments of `Settings`.

    A loss weight goes to the stages that use that loss; one that no stage uses yet is added to all networks. That of
    `STAGE:NAME` goes to that stage alone.
    """
    settings = Settings(**given)
    used = {stage: _losses(engine, stage) for stage in (_wanted(engine, given) if stages is None else stages)}
    if not used:
        raise InputError(f"None of {', '.join(engine.names.values())} has anything to train.")
    for key in settings.loss_weights:
        if (named := stage_and_loss(key)[0]) and named not in used:
            raise InputError(f"The loss {key!r} is for the {named}, but this run trains the {' and the '.join(used)}.")
    known = set().union(*used.values())
    plan, in_use = {}, set[str]()
    for stage in filter(used.__contains__, engine.stages):
        takes_new = stage != POPULATION or len(used) == 1
        weights = {
            key: weight
            for key, weight in settings.loss_weights.items()
            if key in used[stage] or stage_and_loss(key)[0] or (takes_new and key not in known)
        }
        plan[stage] = replace(settings, loss_weights=weights)
        in_use.update(WeightedLosses(engine, stage, used[stage], plan[stage]).weights)  # a wrong name fails early
    for name in settings.loss_options.keys() - in_use:
        raise InputError(f"There are options for the loss {name!r}, which no stage uses; give it a weight with --loss.")
    return plan


def _wanted(engine: Engine, given: Mapping[str, Any]) -> list[str]:
    """The population, and the networks that ship no weights. The others only if a setting is meant for them."""
    networks = {stage: one.loss_weights for stage, one in engine.stages.items() if isinstance(one, Trainable)}
    population = [POPULATION] * (POPULATION in engine.names)
    of_population = set(_losses(engine, POPULATION) if population else ()).difference(*networks.values())
    losses = map(stage_and_loss, given.get("loss_weights", ()))
    tuning = given.keys() - _OF_ANY_RUN or any(
        stage != POPULATION and name not in of_population for stage, name in losses
    )
    return [
        stage for stage in networks if tuning or not population or engine.names[stage] != DEFAULTS[stage]
    ] + population


def _losses(engine: Engine, stage: str) -> Mapping[str, float]:
    if stage == POPULATION and stage in engine.names:
        return getattr(engine.stages[stage], "loss_weights", {})
    return trainable(engine, stage).loss_weights
