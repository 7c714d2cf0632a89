"""Training every learned stage of an engine on a set of records."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from modalfw.base.atomic_files import atomic_write, make_folder
from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.learning import Trainable
from modalfw.pipeline.engine import Engine
from modalfw.training.examples import NothingToLearn, OnError, prepare, trainable
from modalfw.training.history import History
from modalfw.training.loop import stage_files, train
from modalfw.training.objective import Objective
from modalfw.training.presets import resolve
from modalfw.training.progress import Listener, unheard
from modalfw.training.settings import Settings, stage_and_loss
from modalfw.training.team import Team


@dataclass(frozen=True)
class Fitted:
    folder: Path  # for `Engine(model=...)`
    histories: dict[str, History]  # by stage
    untrained: dict[str, str]  # by stage, why the records could not train it


def fit(
    records: Iterable[Record],
    out: str | os.PathLike[str],
    *,
    engine: Engine | None = None,
    preset: str | None = None,
    stages: Sequence[str] | None = None,
    resume: bool = False,
    overwrite: bool = False,
    progress: Listener = unheard,
    on_error: OnError | None = None,
    distributed: bool = False,
    **settings: Any,
) -> Fitted:
    """Train the decomposer, then the shape encoder on the modes that it finds, and write the model folder `out`.

    `settings` are those of `Settings` and, unless `engine` is given, of `Engine`. A given engine is left as it is.
    A `preset`, such as "paper", supplies the settings that are not given.
    `stages` chooses among "decomposer" and "shape-encoder"; the default is all that can be trained.
    `records` may be lazy: only their examples stay in memory.
    With `distributed`, every process of torch's default process group makes this call, and they train with DDP.
    """
    team = Team.of(distributed)
    settings, own = resolve(preset, settings, engine.registry if engine else None)
    shared = Settings(**own)
    if engine and settings:
        raise InputError(f"Give either an engine or its settings, not both ({', '.join(settings)}).")
    engine = _rebuilt(engine) if engine else Engine(**settings)
    plan = _plan(engine, stages, shared)
    files = [stage_files(engine, stage, out) for stage in plan]
    inherited = _inherited_weights(engine.setup.model, Path(out))
    if not overwrite:
        for stage_file in files:
            stage_file.check_free(resume)
        for source in inherited:
            present = Path(out, source.name)
            planned = source.stem in {stage_file.name for stage_file in files}
            if not planned and present.exists() and present.read_bytes() != source.read_bytes():
                raise InputError(f"{out} already holds {source.name}; use --overwrite, or choose another folder.")
    fitted = Fitted(make_folder(out), {}, {})
    common: dict[str, Any] = {"progress": progress, "distributed": distributed}

    with ExitStack() as stack:
        if isinstance(records, Record):
            records = [records]
        elif len(plan) > 1 and isinstance(records, Iterator):
            records = _Spool(records, Path(stack.enter_context(TemporaryDirectory())))
        for stage, stage_settings in plan.items():
            try:
                examples = prepare(records, engine, stage, stage_settings, on_error=on_error, **common)
            except NothingToLearn as error:
                fitted.untrained[stage] = str(error)
                continue
            fitted.histories[stage] = train(
                engine, examples, out, stage_settings, resume=resume, overwrite=overwrite, **common
            )
            del examples
    if not fitted.histories:
        raise InputError(" ".join(fitted.untrained.values()))
    trained = {stage_files(engine, stage, out).name for stage in fitted.histories}
    for source in inherited:
        if team.leads and source.stem not in trained:
            with atomic_write(fitted.folder / source.name) as file:
                file.write(source.read_bytes())
    team.gather(None)  # no process returns before the model is whole
    return fitted


def _rebuilt(engine: Engine) -> Engine:
    plugins: dict[str, Any] = {stage.replace("-", "_"): name for stage, name in engine.names.items()}
    setup = engine.setup
    return Engine(**plugins, model=setup.model, device=setup.device, options=engine.options, registry=engine.registry)


def _plan(engine: Engine, stages: Sequence[str] | None, settings: Settings) -> dict[str, Settings]:
    """The settings of each stage to train, in pipeline order.

    A loss weight goes to the stages that use that loss; one that no stage uses yet is added to all. That of
    `STAGE:NAME` goes to that stage alone.
    """
    if stages is None:
        stages = [stage for stage, plugin in engine.stages.items() if isinstance(plugin, Trainable)]
    used: dict[str, Mapping[str, float]] = {stage: trainable(engine, stage).loss_weights for stage in stages}
    if not used:
        raise InputError(f"None of {', '.join(engine.names.values())} has anything to train.")
    for key in settings.loss_weights:
        if (named := stage_and_loss(key)[0]) and named not in used:
            raise InputError(f"The loss {key!r} is for the {named}, but this run trains the {' and the '.join(used)}.")
    known = set().union(*used.values())
    plan, in_use = {}, set[str]()
    for stage in filter(used.__contains__, engine.stages):
        weights = {name: w for name, w in settings.loss_weights.items() if name in used[stage] or name not in known}
        plan[stage] = replace(settings, loss_weights=weights)
        in_use.update(Objective(engine, stage, plan[stage]).weights)  # a wrong name or option fails before any work
    for name in settings.loss_options.keys() - in_use:
        raise InputError(f"There are options for the loss {name!r}, which no stage uses; give it a weight with --loss.")
    return plan


def _inherited_weights(model: Path | None, out: Path) -> list[Path]:
    """The starting model's files. Those that training does not replace go into `out`, to make it a whole model."""
    return sorted(model.glob("*.safetensors")) if model and model.resolve() != out.resolve() else []


class _Spool:
    """Makes a one-time stream of records repeatable, by keeping it on disk."""

    def __init__(self, records: Iterator[Record], folder: Path) -> None:
        self._stream, self._folder = records, folder
        self._names: list[str] = []

    def __iter__(self) -> Iterator[Record]:
        for index, name in enumerate(self._names):
            with np.load(self._folder / f"{index}.npz") as stored:
                yield Record(**stored, name=name)
        for record in self._stream:
            yield record
            record.save(self._folder / f"{len(self._names)}.npz")
            self._names.append(record.name)
