"""What a cleaner must do."""

import numpy as np

from modalfw.data.record import Record
from modalfw.pipeline.guards import checked_cleaned
from modalfw.stages import Cleaned, Cleaner
from modalfw.testing.contract import Contract, require
from modalfw.testing.samples import beam_record

check_cleaner = Contract("cleaner")


def _cleaned(cleaner: Cleaner, record: Record) -> Cleaned:
    return checked_cleaned(cleaner.clean(record), record)


@check_cleaner.add
def keeps_a_sound_record(cleaner: Cleaner) -> None:
    record = beam_record()
    cleaned = _cleaned(cleaner, record)
    require(cleaned.kept.all(), "it dropped a sound channel")
    change = (cleaned.scale * cleaned.signals.values - record.acceleration).std() / record.acceleration.std()
    require(change < 0.1, f"`scale` times the signals differs from the record by {change:.0%}")


@check_cleaner.add
def gives_signals_of_unit_size(cleaner: Cleaner) -> None:
    record = beam_record()
    size = _cleaned(cleaner, record.replace(acceleration=1e-9 * record.acceleration)).signals.values.std()
    require(0.5 < size < 2, f"the signals have a size of {size:.2g}")


@check_cleaner.add
def marks_a_gap(cleaner: Cleaner) -> None:
    record = beam_record()
    values = record.acceleration.copy()
    values[5000:5100] = np.nan
    missing = _cleaned(cleaner, record.replace(acceleration=values)).signals.missing
    require(missing[5000:5100].all() and missing.mean() < 0.1, "`missing` does not show the gap")


@check_cleaner.add
def repeats_itself(cleaner: Cleaner) -> None:
    first, second = (_cleaned(cleaner, beam_record(2000)).signals.values for _ in range(2))
    require(np.array_equal(first, second), "two calls gave different signals")
