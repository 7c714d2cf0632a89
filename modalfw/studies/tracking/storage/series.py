"""A run's records in their order and under their names, as far as may be without reading the settled ones."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

import numpy as np

from modalfw.studies.tracking.alerts import Stamp
from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.ordering import in_time_order, is_unclear, with_dates_settled
from modalfw.studies.tracking.storage.ledger import Ledger
from modalfw.studies.tracking.storage.settled import Settled, digests


def in_order_of_files(ledger: Ledger, files: Iterable[str]) -> tuple[list[Observation], Settled | None]:
    """That of the files if they are all of the run's, and otherwise with the new records last."""
    places, latest = {name: place for place, name in enumerate(files)}, ledger.latest()
    if not all(one.key("file") in places for one in latest):
        return latest, ledger.settled
    if settled := ledger.settled:
        known = dict(zip(digests(places).tolist(), places.values(), strict=True))
        if not np.isin(settled.column("file"), list(known)).all():
            return latest, settled
        early = list(map(known.__getitem__, settled.column("file").tolist()))
        is_dated = settled.tally.dated == len(settled) and all(one.moment for one in latest)
        if not is_dated and (early != sorted(early) or any(places[one.key("file")] < early[-1] for one in latest)):
            ledger.unsettle()
    return sorted(ledger.latest(), key=lambda one: places[one.key("file")]), ledger.settled


def with_dates(latest: Sequence[Observation], settled: Settled | None) -> tuple[list[Observation], Settled | None]:
    """With the unclear dates read as the series shows. If the settled records are needed for that, they come too."""
    if settled and (settled.tally.unclear or (settled.tally.reading is None and any(map(is_unclear, latest)))):
        latest, settled = [*settled.between(0, len(settled)), *latest], None
    if settled and settled.tally.dated < len(settled):
        return list(latest), settled
    return with_dates_settled(latest, settled.tally.reading if settled else None), settled


def after(settled: Settled, latest: Sequence[Observation]) -> tuple[Observation, ...] | None:
    """The latest records in order, or None if they would change the order or the names of the settled ones."""
    if settled.tally.unclear or any(map(is_unclear, latest)):
        return None
    if settled.tally.dated == len(settled):
        latest = in_time_order(latest)
        first = latest[0].moment if latest and all(one.moment for one in latest) else None
        if first and first.timestamp() < (settled.tally.last_time or 0):
            return None
    for name, folders in _folders(latest).items():
        earlier = set(settled.column("folder")[settled.matches("name", name)].tolist())
        if len(earlier) == 1 and set(digests(folders).tolist()) - earlier:
            return None
    return tuple(latest)


def stamps_of(latest: Sequence[Observation], settled: Settled | None) -> list[Stamp]:
    """A name that several records share gets its file's folder before it, or else a number after it."""
    uses, shared = Counter[tuple[str, str]](), set()
    for name, folders in _folders(latest).items():
        earlier = settled.column("folder")[settled.matches("name", name)] if settled else np.zeros(0, int)
        if len(earlier):
            uses.update(
                {(one, name): int((earlier == key).sum()) for one, key in zip(folders, digests(folders), strict=True)}
            )
        if len(folders) > 1 or (len(earlier) and (earlier != digests(folders)[0]).any()):
            shared.add(name)
    stamps = []
    for position, one in enumerate(latest, len(settled or ())):
        folder = one.key("folder")
        uses[folder, one.name] += 1
        name = f"{folder}/{one.name}" if folder and one.name in shared else one.name
        stamps.append(Stamp(position, f"{name} ({n})" if (n := uses[folder, one.name]) > 1 else name, one.start_time))
    return stamps


def _folders(observations: Sequence[Observation]) -> dict[str, list[str]]:
    folders: defaultdict[str, dict[str, None]] = defaultdict(dict)
    for one in observations:
        folders[one.name][one.key("folder")] = None
    return {name: list(own) for name, own in folders.items()}
