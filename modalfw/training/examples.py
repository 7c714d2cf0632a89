"""From records to one stage's training and validation examples."""

import hashlib
from collections.abc import Callable, Iterable, Sized
from dataclasses import dataclass
from itertools import islice, takewhile

import numpy as np
from safetensors.torch import save

from modalfw.base.errors import InputError, ModalError
from modalfw.data.record import Record
from modalfw.learning import Example, PlacedExample, Trainable
from modalfw.pipeline.engine import Engine
from modalfw.registry import blamed
from modalfw.training.progress import Listener, Progress, unheard
from modalfw.training.settings import Settings
from modalfw.training.team import Team
from modalfw.weights import snapshot

OnError = Callable[[Record, ModalError], None]


class NothingToLearn(InputError):
    """The records give a stage nothing to train or to validate on."""


@dataclass(frozen=True)
class Examples:
    stage: str  # "decomposer" or "shape-encoder"
    training: list[Example]
    validation: list[Example]
    records_digest: str  # tells whether a resumed run has the same records
    upstream_digest: str  # and whether the networks of earlier stages are the same


def trainable(engine: Engine, stage: str) -> Trainable:
    if stage not in engine.stages:
        raise InputError(f"There is no stage {stage!r}; the stages are {', '.join(engine.stages)}.")
    if not isinstance(engine.stages[stage], Trainable):
        raise InputError(f"The {stage} {engine.names[stage]!r} has nothing to train.")
    return engine.stages[stage]


def prepare(
    records: Iterable[Record],
    engine: Engine,
    stage: str,
    settings: Settings | None = None,
    *,
    progress: Listener = unheard,
    on_error: OnError | None = None,
    distributed: bool = False,
) -> Examples:
    """Clean each record and keep only its examples. Of the settings, the seed and the validation share count here.

    Whole records are set aside for validation; of a single record, its end is. A record that cannot be used goes to
    `on_error`, or raises without one. `distributed` processes each prepare a share, and all end with every example.
    """
    settings = settings or Settings()
    plugin = trainable(engine, stage)

    def examples_of(record: Record, index: int) -> list[Example]:
        signals = engine.clean(record).signals
        with blamed(stage, engine.names[stage]):
            examples = plugin.examples(signals, engine.find_modes, np.random.default_rng([settings.seed, index]))
            return [PlacedExample(example, signals.geometry) for example in examples]

    digest = hashlib.sha256()
    taught: list[list[Example]] = []
    lone: Record | None = None

    def attempt(record: Record, index: int) -> list[Example] | ModalError:
        try:
            return examples_of(record, index)
        except ModalError as error:
            return error

    team = Team.of(distributed)
    stream, seen = iter(records), 0
    while True:  # in rounds of one record for each process
        turn = list(islice(stream, team.size))
        team.require_same(len(turn), "records")
        if not turn:
            break
        for record in turn:
            if not isinstance(record, Record):
                raise InputError(f"Training takes Records, not a {type(record).__name__}; see modalfw.read.")
        own = attempt(turn[team.rank], seen + team.rank) if team.rank < len(turn) else []
        for record, examples in zip(turn, team.gather(own), strict=False):
            if isinstance(examples, ModalError):
                if on_error is None:
                    raise type(examples)(f"{record.name}: {examples}") from examples
                on_error(record, examples)
            elif examples:
                lone = None if taught else record
                taught.append(examples)
                digest.update(record.acceleration.data)
                digest.update(np.float64(record.fs).tobytes())
                for array in vars(record.geometry).values() if record.geometry else ():
                    digest.update(array.tobytes())
        seen += len(turn)
        progress(Progress(stage, "preparing", seen, len(records) if isinstance(records, Sized) else None))
    team.require_same(digest.hexdigest(), "records")

    if not taught:
        raise NothingToLearn(f"No record gives the {stage} {engine.names[stage]!r} anything to learn from.")
    if not settings.validation_share:
        training = validation = [example for examples in taught for example in examples]
    elif lone:
        training, validation = _split_in_time(lone, settings.validation_share, examples_of)
        if not (training and validation):
            raise NothingToLearn(
                f"One record is too little to both train and validate the {stage} {engine.names[stage]!r}; "
                "give more records, or a validation share of 0."
            )
    else:
        training, validation = _split_by_record(taught, settings)
    return Examples(stage, training, validation, digest.hexdigest(), _upstream_digest(engine, stage))


def _upstream_digest(engine: Engine, stage: str) -> str:
    digest = hashlib.sha256()
    for earlier in takewhile(stage.__ne__, engine.stages):
        if isinstance(plugin := engine.stages[earlier], Trainable):
            digest.update(save(snapshot(plugin.network.state_dict())))
    return digest.hexdigest()


def _split_by_record(taught: list[list[Example]], settings: Settings) -> tuple[list[Example], list[Example]]:
    order = np.random.default_rng(settings.seed).permutation(len(taught))
    held = min(max(round(settings.validation_share * len(taught)), 1), len(taught) - 1)
    training, validation = ([e for index in part for e in taught[index]] for part in (order[held:], order[:held]))
    return training, validation


def _split_in_time(
    record: Record, share: float, examples_of: Callable[[Record, int], list[Example]]
) -> tuple[list[Example], list[Example]]:
    cut_s = (1 - share) * record.duration_s
    try:
        return examples_of(record.crop(0, cut_s), 0), examples_of(record.crop(cut_s), 1)
    except InputError:  # a part is too short
        return [], []
