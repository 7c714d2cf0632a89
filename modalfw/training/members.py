"""A population's records, each identified alone, with their signals kept on disk."""

from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from modalfw.base.arrays import read_only
from modalfw.base.errors import InputError, ModalError
from modalfw.data.record import Record
from modalfw.data.signals import Signals
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.population import member_of
from modalfw.stages import Member
from modalfw.training.examples import OnError
from modalfw.training.progress import Listener, Progress

Mapper = Callable[[Callable[[Any], Any], Iterable[Any]], Iterator[Any]]  # as the built-in `map`
_ARRAYS = ("values", "missing", "ground")


class Members(Sequence[Member]):
    """A member's signals are read again each time that it is asked for, so memory does not grow with their length."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._light = folder, list[Member]()

    def add_all(
        self, records: Iterable[Record], engine: Engine, mapper: Mapper, progress: Listener, on_error: OnError | None
    ) -> None:
        for done, outcome in enumerate(mapper(partial(_identified, engine), records), 1):
            if isinstance(outcome, Member):
                self._add(outcome)
            elif on_error:
                on_error(*outcome)
            else:
                record, error = outcome
                raise type(error)(f"{record.name}: {error}") from error
            progress(Progress("population", "preparing", done, len(records) if isinstance(records, Sized) else None))

    def _add(self, member: Member) -> None:
        with (self._folder / str(len(self))).open("wb") as file:
            for name in _ARRAYS:
                if (array := getattr(member.signals, name)) is not None:
                    np.save(file, array)
        empty = {name: np.zeros(0) for name in _ARRAYS if getattr(member.signals, name) is not None}
        self._light.append(replace(member, signals=_with(member.signals, empty)))

    def __len__(self) -> int:
        return len(self._light)

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, slice):
            return [self[one] for one in range(len(self))[index]]
        member = self._light[index]
        with (self._folder / str(index % len(self))).open("rb") as file:
            arrays = {name: read_only(np.load(file)) for name in _ARRAYS if getattr(member.signals, name) is not None}
        return replace(member, signals=_with(member.signals, arrays))


def _with(signals: Signals, arrays: dict[str, Any]) -> Signals:
    return replace(signals, **arrays)


def _identified(engine: Engine, record: Record) -> Member | tuple[Record, ModalError]:
    """Without what is as long as the record, other than its signals."""
    if not isinstance(record, Record):
        raise InputError(f"Training takes Records, not a {type(record).__name__}; see modalfw.read.")
    try:
        cleaned = engine.clean(record)
        found = engine.find_modes(cleaned.signals)
    except ModalError as error:
        return record, error
    found = replace(
        found, modes=tuple(replace(mode, response=None) for mode in found.modes), notes={}, stabilisation=None
    )
    return replace(member_of(record, cleaned, found), signals=replace(cleaned.signals))
