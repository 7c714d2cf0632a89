"""Decomposers side by side, on simulated records whose modes are known."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from modalfw.base.errors import InputError, ModalError
from modalfw.data.mode import Mode
from modalfw.data.record import Record
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.model_folder import Options, model_digests
from modalfw.registry import Registry
from modalfw.simulation import Score, Truth, score, simulate

BUILT_IN = ("set-transformer", "ssi", "efdd")
_STREAM = 104_729  # keeps these records apart from those that the shipped weights were trained on


@dataclass(frozen=True)
class Standing:
    decomposer: str
    own: Score  # of its modes as it gives them
    estimated: Score  # after the estimator
    seconds_per_record: float  # CPU time of the decomposer alone
    failures: tuple[str, ...]  # one for each record that raised an error, and so counts as giving no modes


def score_decomposers(
    *names: str,
    count: int = 40,
    seed: int = 0,
    estimator: str | None = None,
    model: Any = None,
    options: Options | None = None,
    registry: Registry | None = None,
    on_record: Callable[[], None] | None = None,
    **population: Any,
) -> list[Standing]:
    """Score the named decomposers, then the built-in ones, on the same `count` records.

    `model` goes to the named ones that it has weights for.
    `population` holds arguments of `simulation.simulate`, such as `structure`.
    """
    if not (isinstance(count, int) and count >= 1):
        raise InputError(f"The count must be a whole number from 1, not {count!r}.")
    options = options or {}
    refiner = Engine(estimator=estimator, registry=registry, lazy=True).names["estimator"]
    entrants = dict.fromkeys((*names, *BUILT_IN))
    for name in options.keys() - {*entrants, refiner}:
        raise InputError(f"There are options for {name!r}, which is not one of {', '.join(entrants)} or {refiner}.")
    stored = {Path(file).stem for file in model_digests(Path(model))} if model else set()
    trained = stored.intersection(names) or names
    tallies = [
        _Tally(
            Engine(
                decomposer=name,
                estimator=refiner,
                shape_encoder="none",
                model=model if name in trained else None,
                options={key: options[key] for key in (name, refiner) if key in options},
                registry=registry,
            )
        )
        for name in entrants
    ]
    for index in range(count):
        record, truth = simulate((_STREAM, seed, index), **population)
        for tally in tallies:
            tally.add(record, truth)
        if on_record:
            on_record()
    return [
        Standing(name, score(tally.own), score(tally.estimated), tally.seconds / count, tuple(tally.failures))
        for name, tally in zip(entrants, tallies, strict=True)
    ]


@dataclass
class _Tally:
    engine: Engine
    own: list[tuple[Truth, tuple[Mode, ...]]] = field(default_factory=list)
    estimated: list[tuple[Truth, tuple[Mode, ...]]] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    seconds: float = 0.0

    def add(self, record: Record, truth: Truth) -> None:
        own: tuple[Mode, ...] = ()
        estimated: tuple[Mode, ...] = ()
        try:
            cleaned = self.engine.clean(record)  # anew, so that none gains from a spectrum that another computed
            began = time.process_time()
            found = self.engine.decompose(cleaned.signals)
            self.seconds += time.process_time() - began
            own = self.engine.complete(cleaned, found.modes)
            estimated = self.engine.complete(cleaned, self.engine.estimate(cleaned.signals, found).modes)
        except ModalError as error:
            self.failures.append(str(error))
        self.own.append((truth, own))
        self.estimated.append((truth, estimated))
