"""The population and the settings from which the shipped weights are trained. Only the records are used."""

from collections.abc import Iterator

import numpy as np

from modalfw import Record
from modalfw.simulation import LOADS, STRUCTURES, log_uniform, one_of, simulate
from modalfw.training import Settings

# All chosen.
RECORDS = 2100
EPOCHS = 12
_FIRST_HZ, _NOISE = (1.0, 3.0), (0.003, 0.2)  # ranges, drawn evenly on a logarithmic scale
_HALVINGS = 6  # of the learning rate, over the training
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
            first_hz=log_uniform(rng, *_FIRST_HZ),
            noise=log_uniform(rng, *_NOISE),
            faults=False,
        ).record


def settings(seed: int) -> Settings:
    return Settings(
        EPOCHS, seed, validation_share=0.06, learning_rate=7e-3, half_life=EPOCHS / _HALVINGS, from_scratch=True
    )
