"""The population and the settings from which the shipped weights are trained. Only the records are used."""

from collections.abc import Iterator

from modalfw import Record
from modalfw.simulation import simulate
from modalfw.training import Settings

RECORDS = 3000
EPOCHS = 14
_STREAM = 5_113  # keeps these seeds apart from the plain numbers that tests and benchmarks use


def records(seed: int) -> Iterator[Record]:
    """Every kind of structure, load and logger that the simulator knows, and plain noise."""
    for index in range(RECORDS):
        damped = index % 12 == 0  # as with dampers or on soft ground, beyond what the simulator draws
        yield simulate((_STREAM, seed, index), damping=0.04 + 0.01 * (index % 7) if damped else None).record


def settings(seed: int) -> Settings:
    return Settings(
        EPOCHS,
        seed,
        validation_share=0.05,
        batch_size=32,
        learning_rate=3e-3,
        half_life=EPOCHS / 5,
        weight_decay=0.05,
        from_scratch=True,
    )
