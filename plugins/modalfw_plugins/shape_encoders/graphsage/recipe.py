"""The population and the settings from which the shipped weights are trained. Only the records are used."""

from collections.abc import Iterator

import numpy as np

from modalfw import Record
from modalfw.simulation import LOADS, STRUCTURES, log_uniform, one_of, simulate
from modalfw.training import Settings

RECORDS = 2100
EPOCHS = 12
_STREAM = 7_301  # keeps these seeds apart from the plain numbers that tests and benchmarks use
# Trusses come in the most forms, and their modes are the least like any one nominal mode.
_KINDS = (*(kind for kind in STRUCTURES if kind != "noise"), "truss", "truss", "beam")


def records(seed: int) -> Iterator[Record]:
    """Short records with sensors on many nodes, so that most can be hidden."""
    rng = np.random.default_rng([_STREAM, seed])
    for index in range(RECORDS):
        yield simulate(
            (_STREAM, seed, index),
            structure=_KINDS[index % len(_KINDS)],
            load=one_of(rng, LOADS),
            sensors="dense",
            fs=100.0,
            duration_s=60.0,
            first_hz=log_uniform(rng, 1.0, 3.0),
            noise=log_uniform(rng, 0.003, 0.2),
            faults=False,
        ).record


def settings(seed: int) -> Settings:
    return Settings(EPOCHS, seed, validation_share=0.06, learning_rate=7e-3, half_life=EPOCHS / 6, from_scratch=True)
