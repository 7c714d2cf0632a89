"""What an estimator must do."""

from dataclasses import replace

import numpy as np

from modalfw.data.mode import Mode, Rejected
from modalfw.data.signals import MIN_SAMPLES, Signals
from modalfw.pipeline.guards import checked_decomposition
from modalfw.stages import Decomposition, Estimator
from modalfw.testing.contract import Contract, require
from modalfw.testing.samples import beam_modes, beam_signals, require_modes

check_estimator = Contract("estimator")


def _estimated(estimator: Estimator, signals: Signals, given: Decomposition | None = None) -> Decomposition:
    given = given or Decomposition(beam_modes(signals.geometry))
    return checked_decomposition(estimator.estimate(signals, given), signals)


@check_estimator.add
def keeps_true_modes(estimator: Estimator) -> None:
    signals = beam_signals()
    require_modes(_estimated(estimator, signals).modes, beam_modes(signals.geometry), 0.015, 1.6)


@check_estimator.add
def gives_positive_deviations_or_none(estimator: Estimator) -> None:
    for mode in _estimated(estimator, beam_signals()).modes:
        for deviation in (mode.frequency_std_hz, mode.damping_std):
            require(deviation is None or 0 < deviation < np.inf, f"{mode} has a standard deviation of {deviation}")


@check_estimator.add
def accounts_for_every_candidate(estimator: Estimator) -> None:
    signals = beam_signals()
    given = (*beam_modes(signals.geometry), Mode(20.0, 0.01, np.array([1.0, -1, 1, -1])))
    found = _estimated(estimator, signals, Decomposition(given))
    listed = len(found.modes) + len(found.rejected) + len(found.harmonics_hz)
    require(listed >= len(given), "it dropped a mode without listing it as rejected or as a harmonic")


@check_estimator.add
def passes_on_earlier_findings(estimator: Estimator) -> None:
    given = Decomposition((), (Rejected(20.0, "a reason"),), (22.0,), ("a warning",))
    found = _estimated(estimator, beam_signals(motion=0), given)
    for name in ("rejected", "harmonics_hz", "warnings"):
        require(getattr(given, name)[0] in getattr(found, name), f"it lost the decomposer's {name}")


@check_estimator.add
def takes_one_channel(estimator: Estimator) -> None:
    signals = beam_signals(sensors=[0])
    require_modes(_estimated(estimator, signals).modes, beam_modes(signals.geometry), 0.015, 1.6)


@check_estimator.add
def takes_the_shortest_record(estimator: Estimator) -> None:
    _estimated(estimator, beam_signals(MIN_SAMPLES + 1))


@check_estimator.add
def repeats_itself(estimator: Estimator) -> None:
    first, second = (_estimated(estimator, beam_signals()).modes for _ in range(2))
    require_modes(second, first, 1e-9, 1 + 1e-6)


@check_estimator.add
def leaves_its_input_alone(estimator: Estimator) -> None:
    original = beam_signals()
    signals, modes = replace(original, values=original.values.copy()), beam_modes(original.geometry)
    _estimated(estimator, signals, Decomposition(modes))
    require(np.array_equal(signals.values, original.values), "it changed the signals")
    for mode, true in zip(modes, beam_modes(original.geometry), strict=True):
        require(np.array_equal(mode.complex_shape, true.complex_shape), "it changed a given mode's shape")
