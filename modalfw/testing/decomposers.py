"""What a decomposer must do."""

from dataclasses import replace

import numpy as np

from modalfw.data.mode import Mode
from modalfw.data.signals import MIN_SAMPLES, Signals
from modalfw.pipeline.guards import checked_decomposition
from modalfw.stages import Decomposer
from modalfw.testing.contract import Contract, require
from modalfw.testing.samples import beam_modes, beam_record, beam_signals, require_modes, signals_of

check_decomposer = Contract("decomposer")


def _modes(decomposer: Decomposer, signals: Signals) -> tuple[Mode, ...]:
    return checked_decomposition(decomposer.decompose(signals), signals).modes


@check_decomposer.add
def finds_known_modes(decomposer: Decomposer) -> None:
    signals = beam_signals()
    require_modes(_modes(decomposer, signals), beam_modes(signals.geometry), 0.02, 2.5)


@check_decomposer.add
def finds_nothing_in_noise(decomposer: Decomposer) -> None:
    modes = _modes(decomposer, beam_signals(motion=0))
    require(not modes, f"it found {modes} in white noise")


@check_decomposer.add
def takes_one_channel(decomposer: Decomposer) -> None:
    _modes(decomposer, beam_signals(sensors=[1]))


@check_decomposer.add
def takes_the_shortest_record(decomposer: Decomposer) -> None:
    _modes(decomposer, beam_signals(MIN_SAMPLES + 1))


@check_decomposer.add
def works_across_a_gap(decomposer: Decomposer) -> None:
    record = beam_record()
    values = record.acceleration.copy()
    values[5000:5100] = np.nan
    signals = signals_of(record.replace(acceleration=values))
    require_modes(_modes(decomposer, signals), beam_modes(signals.geometry), 0.02, 2.5)


@check_decomposer.add
def follows_the_sampling_rate(decomposer: Decomposer) -> None:
    signals = beam_signals()
    expected = [replace(mode, frequency_hz=64 * mode.frequency_hz) for mode in _modes(decomposer, signals)]
    require_modes(_modes(decomposer, replace(signals, fs=64 * signals.fs)), expected, 1e-3, 1.05)


@check_decomposer.add
def ignores_channel_order(decomposer: Decomposer) -> None:
    order = [2, 0, 3, 1]
    expected = [replace(mode, complex_shape=mode.complex_shape[order]) for mode in _modes(decomposer, beam_signals())]
    require_modes(_modes(decomposer, beam_signals(sensors=order)), expected, 1e-3, 1.05)


@check_decomposer.add
def repeats_itself(decomposer: Decomposer) -> None:
    first = _modes(decomposer, beam_signals())
    _modes(decomposer, beam_signals(2000, sensors=[0, 2]))
    require_modes(_modes(decomposer, beam_signals()), first, 1e-9, 1 + 1e-6)


@check_decomposer.add
def leaves_its_input_alone(decomposer: Decomposer) -> None:
    original = beam_signals()
    signals = replace(original, values=original.values.copy())
    _modes(decomposer, signals)
    require(np.array_equal(signals.values, original.values), "it changed the signals")
