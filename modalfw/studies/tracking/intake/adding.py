"""Adding measurements to a run from Python, where they are known by their content alone."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from modalfw.data.record import Record
from modalfw.data.result import Result
from modalfw.io.read import Reading
from modalfw.pipeline.engine import Engine
from modalfw.studies.measurements import identified
from modalfw.studies.tracking.intake.file_source import FileSource
from modalfw.studies.tracking.observation import Observation, check_same_sensors, drawing_of, identity_of, is_upgrade
from modalfw.studies.tracking.settings import analysis_settings, check_same_settings
from modalfw.studies.tracking.storage.ledger import Ledger

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking


class Addition:
    def __init__(self, run: "Tracking", engine: Engine, covariates: tuple[str, ...]) -> None:
        self.ledger, self.settings, self.drawing = Ledger(run.latest, run.settled), dict(run.settings), run.drawing
        self._earlier = Ledger(run.latest, run.settled)  # within one call only the content shows a repeat
        self._source = FileSource(engine, Reading({}, {}), covariates=covariates)

    def take_table(self, source: Any) -> bool:
        """Whether it is a table of frequencies."""
        is_path = isinstance(source, str | os.PathLike)
        if not (is_path or hasattr(source, "columns")) or not (
            table := self._source.table(Path(source) if is_path else source)
        ):
            return False
        for new in table.observations(self.ledger.lacks, {}):
            if not self.ledger.twins(new.origin):
                self.ledger.put(new)
        return True

    def take(self, measurement: Any) -> None:
        if self.take_table(measurement):
            return
        if isinstance(measurement, str | os.PathLike):
            measurement = self._source.read(Path(measurement))
        readings: dict[str, float] = {}
        if isinstance(measurement, Record | Result):
            measurement, readings = self._source.parted(measurement)
        if isinstance(measurement, Record) and self._is_held(identity_of(measurement)):
            return
        result = identified(measurement, self._source.engine)
        if not self._is_held(identity := identity_of(result)):
            own = analysis_settings(result.produced_by)
            check_same_settings(self.settings, own)
            old = next(iter(self._twins(identity)), None)
            new = Observation.of(result, {**(old.origin if old else {}), **identity}, readings)
            check_same_sensors(self.ledger.measured(), new)
            self.settings, self.drawing = own | self.settings, self.drawing or drawing_of(result)
            self.ledger.put(new, old)

    def _twins(self, identity: Mapping[str, Any]) -> list[Observation]:
        earlier = self._earlier.twins(identity)
        return [one for one in self.ledger.twins(identity) if one in earlier]

    def _is_held(self, identity: Mapping[str, Any]) -> bool:
        twins = self._twins(identity) + self.ledger.having("content", identity["content"])
        return bool(twins) and not is_upgrade(twins[0], identity)
