"""The population and the settings from which the shipped weights are trained. Only the records are used.

A likelihood cannot tell a peak of the load from a mode. So each structure is also recorded under plain white noise, and
the poles that this record supports are the ones that its other records should show. No true mode is looked at.
"""

from contextlib import suppress
from typing import Any

import numpy as np

from modalfw import Engine, InputError, Record
from modalfw.learning import Example
from modalfw.simulation import LOADS, STRUCTURES, log_uniform, one_of, simulate
from modalfw.training import Examples, Settings
from modalfw_plugins.decomposers.set_transformer.examples import make_examples
from modalfw_plugins.decomposers.set_transformer.support import Support, supported_modes

STRUCTURE_COUNT = 2400
EPOCHS = 12
# The sizes and shares here are chosen.
_STREAM = 5_113  # keeps these seeds apart from the plain numbers that tests and benchmarks use
_RECORDS, _VIEWS = 3, 3  # of a structure, and of a record
_STRUCTURES = (*STRUCTURES, "cable", "mast")  # more of those with whole ratios and close pairs
_LOADS = (*LOADS, "walkers", "walkers", "rotor", "pull-release")  # more of those that make peaks
_TRANSIENT, _NONLINEAR_SHARE = ("pull-release", "impacts", "shake-decay", "vehicles", "bursts"), 0.45
_ODD_DAMPINGS, _ODD_SHARE = ((0.04, 0.11), (0.0002, 0.002)), 0.18
_LIGHT_CABLES = 0.6
_VALIDATION_EVERY = 19
# The record under white noise. The first mode is at 1 Hz, and none over 45 Hz is driven.
_WHITE_RATE, _WHITE_SAMPLES, _WHITE_DAMPING = 100.0, 24_000, 0.01
_WHITE = {"load": "white", "noise": 0.003, "noise_kind": "white", "faults": False}


def structure_examples(engine: Engine, seed: int, index: int) -> list[Example]:
    rng = np.random.default_rng([_STREAM, seed, index])
    structure = _STRUCTURES[index % len(_STRUCTURES)]
    # Some are damped beyond what the simulator draws: by dampers or soft ground, or as little as a cable.
    damping = log_uniform(rng, *one_of(rng, _ODD_DAMPINGS)) if rng.random() < _ODD_SHARE else None
    if structure == "cable" and rng.random() < _LIGHT_CABLES:
        damping = log_uniform(rng, *_ODD_DAMPINGS[1])

    def recorded(**settings: Any) -> Record:
        return simulate((_STREAM, seed, index), structure=structure, first_hz=1.0, **settings).record

    records = []
    for take in range(_RECORDS):
        load = one_of(rng, _LOADS)
        trouble = None  # the simulator's own draw
        if load in _TRANSIENT and rng.random() < _NONLINEAR_SHARE:
            trouble = one_of(rng, ("overtones", "drift"))
        records.append(recorded(load=load, take=take, damping=damping, trouble=trouble))
    fs = min(records[0].fs, _WHITE_RATE)
    white = recorded(fs=fs, duration_s=_WHITE_SAMPLES / fs, damping=damping and _WHITE_DAMPING, **_WHITE)
    known = Support([], [])
    if structure != "noise":
        cleaned = engine.clean(white)
        if not cleaned.kept.all():
            return []
        known = supported_modes(cleaned.signals, engine.stages["decomposer"].teacher, white_load=True)
    examples = []
    for record in records:
        with suppress(InputError):
            cleaned = engine.clean(record)
            if cleaned.kept.sum() == len(white.channel_names):
                examples += make_examples(cleaned.signals, known, rng, _VIEWS)
    return examples


def examples(engine: Engine, seed: int, count: int = STRUCTURE_COUNT) -> Examples:
    """Every kind of structure, load and logger that the simulator knows, and plain noise."""
    training: list[Example] = []
    validation: list[Example] = []
    for index in range(count):
        (training if index % _VALIDATION_EVERY else validation).extend(structure_examples(engine, seed, index))
    return Examples("decomposer", training, validation, f"{count} structures of seed {seed}", "")


def settings(seed: int) -> Settings:
    return Settings(
        EPOCHS, seed, batch_size=32, learning_rate=3e-3, half_life=EPOCHS / 5, weight_decay=0.05, from_scratch=True
    )
