"""A monitoring run: its records, what follows from them, and its folder."""

import json
import os
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from modalfw.base.errors import InputError
from modalfw.data.names import distinct_names
from modalfw.data.record import Record
from modalfw.pipeline.engine import Engine
from modalfw.studies.measurements import Measurement, chosen_engine, each, identified
from modalfw.studies.tracking.folder import STATE, check_folder, locked, read_state, write_run
from modalfw.studies.tracking.ledger import Ledger
from modalfw.studies.tracking.observation import Observation, check_same_sensors, identity_of, is_upgrade
from modalfw.studies.tracking.ordering import in_time_order, with_dates_settled
from modalfw.studies.tracking.trends import Alert, Analysis, Trend

if TYPE_CHECKING:
    import pandas as pd

_LEAST_BASELINE, _MOST_BASELINE = 3, 500  # when it is not given
_COLUMNS = ("frequency_hz", "frequency_std_hz", "damping_ratio", "damping_std", "mac", "expected_hz", "expected_std_hz")


@dataclass(frozen=True, eq=False, repr=False)
class Tracking:
    """A series of records, in order of their start times if all have one, and otherwise as given."""

    observations: tuple[Observation, ...] = ()
    chosen_baseline: int | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)  # those that every record was identified with
    replaced: tuple[Observation, ...] = ()  # out of the series since their files were rewritten, but not lost

    def __post_init__(self) -> None:
        chosen = self.chosen_baseline
        if chosen is not None and (not isinstance(chosen, Integral) or chosen < 1):
            raise InputError(f"The baseline is a number of records from 1 up, not {chosen!r}.")
        object.__setattr__(self, "observations", in_time_order(self.observations))

    @property
    def is_dated(self) -> bool:
        return all(observation.moment for observation in self.observations)

    @property
    def baseline(self) -> int:
        """How many of the first records are the healthy state; a third of them unless chosen."""
        count = len(self.observations)
        return min(int(self.chosen_baseline or np.clip(count // 3, _LEAST_BASELINE, _MOST_BASELINE)), count)

    @property
    def kept_baseline(self) -> int | None:
        """The baseline for added records. Once it has judged a record it stays, or it would take in later damage."""
        if self.chosen_baseline:
            return int(self.chosen_baseline)
        return self.baseline if self.baseline < len(self.observations) else None

    @cached_property
    def records(self) -> tuple[str, ...]:
        """The records' names. One that several share gets its file's folder before it, or else a number after it."""
        folders = [Path(one.origin.get("file", "")).parent.name for one in self.observations]
        named = list(zip(folders, (one.name for one in self.observations), strict=True))
        uses = Counter(name for _, name in set(named))
        return tuple(
            distinct_names([f"{folder}/{name}" if folder and uses[name] > 1 else name for folder, name in named])
        )

    @cached_property
    def analysis(self) -> Analysis:
        return Analysis(self.observations, self.records, self.baseline)

    @property
    def trends(self) -> tuple[Trend, ...]:
        return tuple(self.analysis.trends)

    @property
    def alerts(self) -> tuple[Alert, ...]:
        return tuple(self.analysis.alerts)

    @property
    def warnings(self) -> tuple[str, ...]:
        """What limits the monitoring. Each record's own warnings are in its observation."""
        count, found = len(self.observations), []
        readings = np.isfinite(self.analysis.temperatures)
        if count == self.baseline:
            found.append("Every record so far is in the baseline, so none was judged.")
        if not any(trend.watched for trend in self.trends):
            found.append("No mode shows in enough of the baseline's records to be watched, so there can be no alert.")
        elif readings.any() and not self.analysis.uses_temperature:
            found.append("Most of the baseline's records have no temperature, so it was not taken out.")
        elif readings.any() and not readings.all():
            found.append(f"No usable temperature in {(~readings).sum()} of {count} records; they have wide limits.")
        timed = [bool(one.moment or one.possible_start_times) for one in self.observations]
        if not all(timed) and (any(timed) or any(one.start_time for one in self.observations)):
            found.append("Not every record has a start time in ISO 8601, so the records are not ordered by time.")
        if settled := [one for one in self.observations if one.start_time in one.possible_start_times]:
            first = "day" if settled[0].start_time == settled[0].possible_start_times[0] else "month"
            found.append(f"The unclear dates of {len(settled)} records are taken {first} first, to fit the series.")
        if len(versions := sorted({one.version for one in self.observations if one.version})) > 1:
            found.append(
                f"The records were identified by modalfw {' and '.join(versions)}, and a change of method can look "
                "like damage. Give the older ones again, to identify them anew."
            )
        return tuple(found)

    def add(self, measurements: Iterable[Measurement], *, engine: Engine | None = None, **settings: Any) -> "Tracking":
        """A new run with these records too. Those that the run already holds are passed over."""
        engine = chosen_engine(engine, settings if engine else {"shape_encoder": "none", **settings})
        ledger, used = Ledger(self.observations), dict(self.settings)
        earlier = Ledger(self.observations)  # within one call, only the content shows a repeat: names may be alike

        def is_held(identity: Mapping[str, Any]) -> bool:
            twins = [one for one in earlier.twins(identity) if one in ledger]
            twins += ledger.having("content", identity["content"])
            return bool(twins) and not is_upgrade(twins[0], identity)

        for measurement in each(measurements, "track"):
            if isinstance(measurement, Record) and is_held(identity_of(measurement)):
                continue
            result = identified(measurement, engine)
            if not is_held(identity := identity_of(result)):
                own = analysis_settings(result.produced_by)
                check_same_settings(used, own)
                used = own | used
                old = next((one for one in earlier.twins(identity) if one in ledger), None)
                new = Observation.of(result, {**(old.origin if old else {}), **identity})
                check_same_sensors(ledger.first() or new, new)
                ledger.put(new, old)
        observations = tuple(with_dates_settled(ledger.in_order()))
        return replace(self, observations=observations, chosen_baseline=self.kept_baseline, settings=used)

    def to_dataframe(self) -> "pd.DataFrame":
        """A row for each record and mode found in it, as in `tracks.csv`."""
        import pandas as pd

        def table(name: str) -> np.ndarray:
            return np.array([getattr(trend, name) for trend in self.trends]).reshape(-1, len(self.records)).T

        records, modes = found = np.nonzero(np.isfinite(table("frequency_hz")))
        return pd.DataFrame(
            {
                "record": np.array(self.records, object)[records],
                "start_time": np.array([one.start_time for one in self.observations], object)[records],
                "temperature": self.analysis.temperatures[records],
                "mode": modes + 1,
                **{name: table(name)[found] for name in (*_COLUMNS, "change_percent")},
                "baseline": records < self.baseline,
                "alert": table("alert")[found].astype(bool),
            }
        )

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write `tracks.csv`, `alerts.json`, and `tracking.json` from which the run goes on. `tracks.html` follows.

        Refuses to replace a run that has records which this one lacks, unless told to `overwrite` it.
        """
        with locked(folder := Path(folder)):
            check_folder(folder, None)
            if not overwrite and (folder / STATE).exists():
                stored, own = Tracking.load(folder), Ledger((*self.observations, *self.replaced))
                if lost := [one for one in (*stored.observations, *stored.replaced) if not own.twins(one.origin)]:
                    raise InputError(
                        f"The run in {folder} has records that this one lacks, such as {lost[0].name!r}. "
                        "Load it and add to it, or save with overwrite=True."
                    )
            write_run(self, folder, None)

    @classmethod
    def load(cls, folder: str | os.PathLike[str]) -> "Tracking":
        """Read what `save` or `modalfw track` wrote."""
        return cls(**read_state(Path(folder)))

    def report(self, path: str | os.PathLike[str]) -> None:
        """Write one HTML file that works offline, with the alerts and each mode's trend."""
        from modalfw.studies.tracking.report import write_report

        write_report(self, path)

    def __repr__(self) -> str:
        return f"<Tracking of {len(self.records)} records: {len(self.trends)} modes, {len(self.alerts)} alerts>"


def track(
    measurements: Iterable[Measurement], *, baseline: int | None = None, engine: Engine | None = None, **settings: Any
) -> Tracking:
    """Follow the modes through records, results or paths of either, taken one at a time.

    The first `baseline` records are the healthy state. `settings` are those of `Engine`.
    """
    run = Tracking(chosen_baseline=baseline).add(measurements, engine=engine, **settings)
    if not run.observations:
        raise InputError("There are no records to track.")
    return run


def analysis_settings(produced_by: Mapping[str, Any]) -> dict[str, Any]:
    """What decides the frequencies. Were it to change within a run, that could look like damage."""
    plugins, settings = produced_by.get("plugins", {}), produced_by.get("settings", {})
    names = {kind: plugins[kind]["name"] for kind in ("cleaner", "decomposer", "estimator") if kind in plugins}
    options = {name: own for name, own in settings.get("options", {}).items() if name in names.values()}
    return json.loads(json.dumps(names | {key: settings.get(key) for key in ("band", "model")} | {"options": options}))


def check_same_settings(run: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for key in sorted(run.keys() & new.keys()):
        if run[key] != new[key]:
            was, now = (json.dumps(settings[key]) if settings[key] else "none" for settings in (run, new))
            raise InputError(f"The run's records have the {key} {was[:80]}, not {now[:80]}; a run keeps its settings.")
