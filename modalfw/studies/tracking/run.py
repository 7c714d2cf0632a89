"""A monitoring run: its records, what follows from them, and its folder."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from modalfw.base.errors import InputError, ModalError
from modalfw.pipeline.engine import Engine
from modalfw.studies.measurements import Measurement, chosen_engine, each
from modalfw.studies.tracking.alerts import Alert
from modalfw.studies.tracking.analysis import Analysis
from modalfw.studies.tracking.delivery import Receiver, deliver, start_deliveries
from modalfw.studies.tracking.folder import ALERTS, check_folder, locked, write_run
from modalfw.studies.tracking.intake.adding import Addition
from modalfw.studies.tracking.judging.history import Trend
from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.ordering import in_time_order
from modalfw.studies.tracking.storage.ledger import Ledger
from modalfw.studies.tracking.storage.series import after, stamps_of, with_dates
from modalfw.studies.tracking.storage.settled import Settled, starts_with
from modalfw.studies.tracking.storage.state_file import STATE, head_line, read_state

if TYPE_CHECKING:
    import pandas as pd

_LEAST_BASELINE, _MOST_BASELINE = 3, 500  # when it is not given


@dataclass(frozen=True, eq=False, repr=False)
class Tracking:
    """A series of records, in order of their start times if all have one, and otherwise as given."""

    latest: tuple[Observation, ...] = ()  # all of them, or those after the `settled` ones
    chosen_baseline: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that every record was identified with
    replaced: tuple[Observation, ...] = ()  # out of the series since their files were rewritten, but not lost
    covariates: tuple[str, ...] = ()
    drawing: Mapping[str, Any] | None = None  # the geometry in its stored form, with the names of its `sensors`
    faults: tuple[Mapping[str, Any], ...] = ()  # inputs that could not be used
    settled: Settled | None = None

    def __post_init__(self) -> None:
        chosen, settled = self.chosen_baseline, self.settled
        if chosen is not None and (not isinstance(chosen, Integral) or chosen < 1):
            raise InputError(f"The baseline is a number of records from 1 up, not {chosen!r}.")
        latest = after(settled, self.latest) if settled and settled.head == self.head else None
        if latest is None:
            latest = in_time_order(self._every())
            object.__setattr__(self, "settled", None)
        object.__setattr__(self, "latest", latest)

    def __len__(self) -> int:
        return len(self.settled or ()) + len(self.latest)

    def __bool__(self) -> bool:
        return True

    @cached_property
    def observations(self) -> tuple[Observation, ...]:
        return self._every()

    def observation(self, index: int) -> Observation:
        """One record, without reading the others."""
        early = len(self.settled or ())
        return self.settled[index] if self.settled and index < early else self.latest[index - early]

    @property
    def baseline(self) -> int:
        """How many of the first records are the healthy state; a third of them unless chosen."""
        return min(int(self.chosen_baseline or np.clip(len(self) // 3, _LEAST_BASELINE, _MOST_BASELINE)), len(self))

    @property
    def kept_baseline(self) -> int | None:
        """The baseline for added records. Once it has judged a record it stays, or it would take in later damage."""
        if self.chosen_baseline:
            return int(self.chosen_baseline)
        return self.baseline if self.baseline < len(self) else None

    @property
    def head(self) -> str:
        return head_line(self.kept_baseline, self.covariates)

    @cached_property
    def records(self) -> tuple[str, ...]:
        """The records' names. One that several share gets its file's folder before it, or else a number after it."""
        return tuple(stamp.name for stamp in stamps_of(self.observations, None))

    @cached_property
    def analysis(self) -> Analysis:
        if not len(self):
            raise InputError("There are no records to track.")
        return Analysis(self.latest, self.settled, self.baseline, self.covariates, self.drawing)

    @cached_property
    def whole(self) -> "Tracking":
        """The same run, with every record read and judged."""
        return replace(self, latest=self.observations, settled=None) if self.settled else self

    @cached_property
    def trends(self) -> tuple[Trend, ...]:
        analysis = self.whole.analysis
        return analysis.trends(analysis.monitor.history)

    @cached_property
    def alerts(self) -> tuple[Alert, ...]:
        """One for each episode, in the order in which they began."""
        return tuple(self.analysis.alerts(self.faults)) if len(self) else ()

    @property
    def warnings(self) -> tuple[str, ...]:
        """What limits the monitoring. Each record's own warnings are in its observation."""
        return tuple(self.analysis.warnings)

    def add(
        self,
        measurements: "Iterable[Measurement] | pd.DataFrame",
        *,
        covariates: Sequence[str] | None = None,
        engine: Engine | None = None,
        **settings: Any,
    ) -> "Tracking":
        """A new run with these records too. Those that the run already holds are passed over.

        `covariates` takes the place of the run's own.
        """
        engine = chosen_engine(engine, settings if engine else {"shape_encoder": "none", "lazy": True, **settings})
        names = self.covariates if covariates is None else (covariates,) if isinstance(covariates, str) else covariates
        addition = Addition(self, engine, tuple(names))
        if not addition.take_table(measurements):
            if hasattr(measurements, "columns"):
                raise InputError("The table has no column of frequencies; head one like 'mode 1 [Hz]' or 'f1'.")
            for measurement in each(measurements, "track"):
                addition.take(measurement)
        latest, settled = with_dates(addition.ledger.latest(), addition.ledger.settled)
        changes: dict[str, Any] = {"settings": addition.settings, "drawing": addition.drawing, "settled": settled}
        return replace(
            self, latest=tuple(latest), chosen_baseline=self.kept_baseline, covariates=tuple(names), **changes
        )

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each record and mode found in it, as in `tracks.csv`."""
        import pandas as pd

        return pd.DataFrame(self.whole.analysis.table()[1])

    def save(
        self, folder: str | os.PathLike[str], *, overwrite: bool = False, on_alert: Receiver | None = None
    ) -> None:
        """Write `tracks.csv`, `alerts.json`, and `tracking.json` from which the run goes on. `tracks.html` follows.

        Refuses to replace a run that has records which this one lacks, unless told to `overwrite` it.
        `on_alert` is then called with each new alert. One for which it raises an error is given again next time.
        """
        with locked(folder := Path(folder)):
            check_folder(folder, None)
            stored = None if overwrite else Tracking.in_folder(folder)
            if stored and (lost := self._first_lacking(stored, folder)):
                raise InputError(
                    f"The run in {folder} has records that this one lacks, such as {lost.name!r}. "
                    "Load it and add to it, or save with overwrite=True."
                )
            if on_alert:
                start_deliveries(folder, lambda: stored.alerts if stored else ())
            write_run(self, folder, None)
        if on_alert and (failures := deliver(folder / ALERTS, on_alert)):
            raise ModalError(f"The run is saved, but on_alert failed for {len(failures)} alerts: {failures[0][1]}")

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Tracking":
        """Read what `save` or `modalfw track` wrote."""
        return cls(**read_state(Path(folder)))

    @classmethod
    def in_folder(cls, folder: Path) -> "Tracking":
        """For as long as the caller holds the folder's lock. It has no records if there is no run."""
        return cls(**read_state(folder, locked=True)) if (folder / STATE).exists() else cls()

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that works offline, with the alerts, their evidence, and each mode's trend."""
        from modalfw.studies.tracking.report import write_report

        write_report(self, path)

    def _every(self) -> tuple[Observation, ...]:
        return (*(self.settled.between(0, len(self.settled)) if self.settled else ()), *self.latest)

    def _first_lacking(self, stored: "Tracking", folder: Path) -> Observation | None:
        shared = len(self.settled) if self.settled and starts_with(folder / STATE, self.settled.state_mark) else 0
        own = (
            Ledger((*self.latest, *self.replaced), self.settled) if shared else Ledger((*self._every(), *self.replaced))
        )
        later = stored.settled.between(shared, len(stored.settled)) if stored.settled else ()
        return next((one for one in (*later, *stored.latest, *stored.replaced) if not own.twins(one.origin)), None)

    def __repr__(self) -> str:
        modes = len(self.analysis.monitor.history.listed) if len(self) else 0
        return f"<Tracking of {len(self)} records: {modes} modes, {len(self.alerts)} alerts>"


def track(
    measurements: "Iterable[Measurement] | pd.DataFrame",
    *,
    baseline: int | None = None,
    covariates: Sequence[str] = (),
    engine: Engine | None = None,
    **settings: Any,
) -> Tracking:
    """Follow the modes through records, results, tables of frequencies or paths of any, taken one at a time.

    The first `baseline` records are the healthy state. `covariates` names channels or columns, such as the wind's,
    whose effect is taken out as that of temperature is. `settings` are those of `Engine`.
    """
    run = Tracking(chosen_baseline=baseline).add(measurements, covariates=covariates, engine=engine, **settings)
    if not len(run):
        raise InputError("There are no records to track.")
    return run
