"""Fitting an engine to a set of records: its networks, and then its population stage."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from modalfw.base.atomic_files import atomic_write, make_folder
from modalfw.base.errors import InputError
from modalfw.data.record import Record
from modalfw.pipeline.engine import Engine
from modalfw.report.population import PAGE, Census
from modalfw.report.replacing import check_replaceable
from modalfw.training.checkpoint import StageFiles
from modalfw.training.examples import NothingToLearn, OnError, prepare, trainable
from modalfw.training.history import History
from modalfw.training.loop import stage_files, train
from modalfw.training.members import Mapper
from modalfw.training.plan import planned, with_population
from modalfw.training.population import learn
from modalfw.training.presets import resolve
from modalfw.training.progress import Listener, unheard
from modalfw.training.settings import Settings
from modalfw.training.support import support
from modalfw.training.team import Team
from modalfw.weights import save_tensors, snapshot


@dataclass
class Fitted:
    folder: Path  # for `Engine(model=...)`
    histories: dict[str, History] = field(default_factory=dict)  # of the networks, by stage
    untrained: dict[str, str] = field(default_factory=dict)  # by stage, why it keeps its starting weights
    census: Census | None = None  # how each record stands in the population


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
    mapper: Mapper = map,
    **settings: Any,
) -> Fitted:
    """Learn what the records share, and write the model folder `out`.

    `settings` are those of `Settings` and, unless `engine` is given, of `Engine`. A given engine is left as it is.
    A `preset`, such as "paper", supplies the settings that are not given.
    `stages` chooses among "decomposer", "shape-encoder" and "population", which are trained in that order. By default
    the shipped networks are fine-tuned only if a setting is meant for them, such as `epochs`.
    `records` may be lazy: their signals do not stay in memory. `mapper` identifies a population's records as `map`
    does, maybe on other processes.
    With `distributed`, every process of torch's default process group makes this call, and they train with DDP.
    """
    team, out = Team.of(distributed), Path(out)
    settings, own = resolve(preset, settings, engine.registry if engine else None)
    if engine and settings:
        raise InputError(f"Give either an engine or its settings, not both ({', '.join(settings)}).")
    engine = Engine(**with_population(_settings_of(engine) if engine else settings, stages, preset))
    plan = planned(engine, stages, own)
    if resume and stages is None and stage_files(engine, "decomposer", out).checkpoint.exists():
        plan = planned(engine, None, {"epochs": Settings.epochs} | own)
    files = {stage: stage_files(engine, stage, out) for stage in engine.names}
    inherited = _inherited_weights(engine.setup.model, out)
    check_replaceable(out / PAGE, "population")
    if not overwrite:
        _check_free(files, plan, inherited, resume, stages is None and not _is_at(engine.setup.model, out))
    fitted = Fitted(make_folder(out))
    common: dict[str, Any] = {"progress": progress, "distributed": distributed}
    run: dict[str, Any] = common | {"resume": resume, "overwrite": overwrite}

    with ExitStack() as stack:
        if isinstance(records, Record):
            records = [records]
        elif list(plan) != ["population"] and isinstance(records, Iterator):
            records = _Spool(records, Path(stack.enter_context(TemporaryDirectory())))
        for stage, schedule in plan.items():
            if stage == "population":
                if team.leads:
                    fitted.census = learn(records, engine, out, schedule, mapper, progress, on_error)
                continue
            try:
                examples = prepare(records, engine, stage, schedule, on_error=on_error, **common)
            except NothingToLearn as error:
                fitted.untrained[stage] = str(error)
                continue
            network = trainable(engine, stage).network
            guarded = stage == "decomposer" and schedule.keep == "best" and not schedule.from_scratch
            start, before = snapshot(network.state_dict()), support(engine, records) if guarded else 0
            history = fitted.histories[stage] = train(engine, examples, out, schedule, **run)
            if guarded and history.best.number and (after := support(engine, records)) < before:
                fitted.untrained[stage] = f"Once trained, the {stage} finds fewer clear modes ({after}, from {before})."
                network.load_state_dict(start)
                if team.leads:
                    save_tensors(start, out, files[stage].name)
            del examples
    if not fitted.histories and "population" not in plan:
        raise InputError(" ".join(fitted.untrained.values()))
    trained = {files[stage].name for stage in plan if stage in fitted.histories or stage == "population"}
    if team.leads:
        if overwrite and stages is None and not _is_at(engine.setup.model, out):
            for stage_file in files.values():
                if stage_file.name not in trained:
                    stage_file.remove()
        for source in inherited:
            if source.stem not in trained:
                with atomic_write(out / source.name) as file:
                    file.write(source.read_bytes())
    team.gather(None)  # no process returns before the model is whole
    return fitted


def _settings_of(engine: Engine) -> dict[str, Any]:
    plugins = {stage.replace("-", "_"): name for stage, name in engine.names.items()}
    setup = engine.setup
    return plugins | {
        "model": setup.model,
        "device": setup.device,
        "options": engine.options,
        "registry": engine.registry,
    }


def _check_free(
    files: Mapping[str, StageFiles], plan: Collection[str], inherited: list[Path], resume: bool, whole: bool
) -> None:
    """Refuse to replace weights. Nor may a `whole` model join weights that it was not learnt with."""
    names = {files[stage].name for stage in plan}
    for stage, stage_file in files.items():
        if stage in plan and not (stage == "population" and resume):  # which is learnt again in a moment
            stage_file.check_free(resume)
        elif whole and stage_file.name not in names | {source.stem for source in inherited}:
            stage_file.check_free(False)
    for source in inherited:
        present = files["decomposer"].folder / source.name
        if source.stem not in names and present.exists() and present.read_bytes() != source.read_bytes():
            raise InputError(
                f"{present.parent} already holds {source.name}; use --overwrite, or choose another folder."
            )


def _is_at(model: Path | None, out: Path) -> bool:
    return model is not None and model.resolve() == out.resolve()


def _inherited_weights(model: Path | None, out: Path) -> list[Path]:
    """The starting model's files. Those that training does not replace go into `out`, to make it a whole model."""
    return sorted(model.glob("*.safetensors")) if model and not _is_at(model, out) else []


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
            if isinstance(record, Record):  # anything else is refused where it is used
                record.save(self._folder / f"{len(self._names)}.npz")
                self._names.append(record.name)
            yield record
