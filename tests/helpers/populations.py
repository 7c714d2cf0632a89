"""Small populations, simulated once."""

from dataclasses import replace
from functools import cache

from modalfw import Record
from modalfw.simulation import simulate_member


@cache
def sibling(index, structure="bridge", seed=3):
    return simulate_member(seed, index, structure=structure, duration_s=150)


@cache
def glimpse(index, seed=3):
    """Without a drawing. Every mode that the load drives is to be found, however weak."""
    record, truth = simulate_member(seed, index, "glimpses", noise=1.5)
    return Record(record.acceleration, record.fs, name=record.name), replace(
        truth, signal_to_noise_db=truth.signal_to_noise_db + 100
    )
