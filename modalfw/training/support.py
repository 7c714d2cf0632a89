"""Whether a fine-tuned decomposer finds more than it did, judged without labels and without its own losses."""

from collections.abc import Iterable
from contextlib import suppress
from itertools import islice

from modalfw.base.errors import ModalError
from modalfw.data.record import Record
from modalfw.pipeline.engine import Engine

# All chosen.
_RECORDS, _CLEAR_DB, _SURE = 40, 6.0, 0.02


def support(engine: Engine, records: Iterable[Record]) -> int:
    """The modes that the estimator finds clear and sure in the first records, less those that it does not."""
    total = 0
    for record in islice(records, _RECORDS):
        with suppress(ModalError):  # training reports a bad record
            for mode in engine.find_modes(engine.clean(record).signals).modes:
                if mode.signal_to_noise_db is not None and mode.frequency_std_hz is not None:
                    clear = mode.signal_to_noise_db >= _CLEAR_DB and mode.frequency_std_hz <= _SURE * mode.frequency_hz
                    total += 1 if clear else -1
    return total
