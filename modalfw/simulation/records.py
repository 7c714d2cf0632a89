"""One seeded record, of any structure, load and logger."""

from collections.abc import Sequence
from numbers import Integral, Real
from typing import Any, Literal

import numpy as np

from modalfw.base.errors import InputError
from modalfw.simulation.draws import log_uniform, one_of, scatter
from modalfw.simulation.loads import DRAWN_LOADS, LOADS
from modalfw.simulation.recording import Conditions, Simulated, Specimen, recorded
from modalfw.simulation.sensing import NOISES, place_sensors
from modalfw.simulation.structures import BUILDERS, STRUCTURES
from modalfw.simulation.structures.parts import Structure
from modalfw.simulation.troubles import TROUBLES

HIGHEST = 0.46  # of the sampling rate: no mode above this is driven
_SAMPLES = 1024, 40_000  # the range of a drawn length
_TUNED, _MOST_TUNING = 0.3, 0.06  # the share of structures with modes near whole ratios, and how far one may be moved
_TROUBLED = 0.3  # the share of records with a trouble


def simulate(
    seed: int | Sequence[int],
    *,
    structure: str | None = None,
    load: str | None = None,
    sensors: int | Literal["dense"] | None = None,
    fs: float | None = None,
    duration_s: float | None = None,
    first_hz: float | None = None,
    modes: int | None = None,
    damping: float | Sequence[float] | None = None,
    noise: float | None = None,
    noise_kind: str | None = None,
    faults: bool = True,
    trouble: str | None = None,
    take: int = 0,
) -> Simulated:
    """Simulate a record. What is not given is drawn from the seed.

    `structure`, `load` and `noise_kind` are among `STRUCTURES`, `LOADS` and `NOISES`; loads that act together are
    joined as in "wind+rotor". `sensors` is a count, or "dense" for up to 64. `first_hz` is the lowest natural
    frequency, `modes` the most that the load drives, `damping` one ratio for all or several that they take in turn, and
    `noise` a fraction of the motion's root mean square. `faults` allows offsets, drift, spikes, and machine harmonics
    under any load, and a `trouble` among `TROUBLES` in some records. Another `take` is another record of the same
    structure and sensors, at the same rate.
    """
    check_choices(structure=(structure, STRUCTURES), noise_kind=(noise_kind, NOISES), trouble=(trouble, TROUBLES))
    for kind in () if load is None else str(load).split("+"):
        check_choices(load=(kind, LOADS))
    check_positive(Integral, sensors=None if sensors == "dense" else sensors, modes=modes)
    check_positive(Real, fs=fs, duration_s=duration_s, first_hz=first_hz, noise=noise)
    ratios = [] if damping is None else np.ravel(damping).tolist()
    for ratio in ratios:
        check_positive(Real, damping=ratio)
        if ratio >= 1:
            raise InputError(f"damping is a ratio below 1, not {ratio}.")
    try:
        # A stream for each part, so that one setting leaves the other parts as they were.
        choosing, building, timing, placing, *takes = np.random.default_rng(seed).spawn(7 + 3 * take)
        troubling = takes[3 * take + 2]
    except (TypeError, ValueError):
        raise InputError(f"The seed and the take must be whole numbers from 0 up, not {seed!r} and {take!r}.") from None
    drawn_kinds = one_of(choosing, tuple(BUILDERS) if load else STRUCTURES), one_of(choosing, DRAWN_LOADS)
    structure, load = structure or drawn_kinds[0], load or drawn_kinds[1]
    still = structure == "noise"
    trouble = trouble or (one_of(troubling, TROUBLES[1:]) if faults and troubling.random() < _TROUBLED else "none")

    built = BUILDERS[one_of(choosing, tuple(BUILDERS)) if still else structure](building)
    frequencies, shapes = built.frame.modes()
    first_hz = first_hz or (fs / log_uniform(timing, 12, 150) if fs else log_uniform(timing, 0.3, 12))
    frequencies *= first_hz / frequencies[0]
    if choosing.random() < _TUNED:
        frequencies = _near_whole_ratios(choosing, frequencies)
    driven, fs, length = _timing(timing, frequencies, modes, fs, duration_s, take)
    dampings = np.resize(ratios, len(frequencies)) if ratios else drawn_dampings(building, frequencies)

    shown, drawing = _drawing(building, built)
    free = ~built.frame.held[shown, :3]
    sensor_nodes, directions = place_sensors(placing, drawing["nodes"], free, built.axes, sensors)
    specimen = Specimen(structure, built, frequencies, shapes, dampings, shown, drawing, sensor_nodes, directions)
    conditions = Conditions(load, fs, length, driven, noise, noise_kind, faults, trouble)
    return recorded(specimen, conditions, takes[3 * take :], seed)


def _near_whole_ratios(rng: np.random.Generator, frequencies: np.ndarray) -> np.ndarray:
    """With some modes moved almost onto a multiple of the first, where they look like its overtones."""
    multiples = np.rint(frequencies / frequencies[0])
    tuned = frequencies[0] * multiples * (1 + log_uniform(rng, 0.001, 0.01) * rng.standard_normal(len(frequencies)))
    halves = np.diff(frequencies, prepend=0, append=np.inf) / 2  # no mode passes or meets a neighbour
    room = np.minimum(np.minimum(halves[:-1], halves[1:]) / 2, _MOST_TUNING * frequencies)
    return np.where((multiples > 1) & (np.abs(tuned - frequencies) < room), tuned, frequencies)


def _timing(
    rng: np.random.Generator,
    frequencies: np.ndarray,
    modes: int | None,
    fs: float | None,
    duration_s: float | None,
    take: int,
) -> tuple[int, float, int]:
    """How many of the lowest modes are driven, the sampling rate, and the number of samples."""
    first = frequencies[0]
    within_reach = int((frequencies <= first * log_uniform(rng, 10, 45)).sum())
    driven = min(modes or min(int(rng.integers(3, 13)), within_reach), len(frequencies))
    if fs is None:
        top = frequencies[driven - 1]
        oversampling = log_uniform(rng, 2.2, 6) if rng.random() < 0.7 else log_uniform(rng, 6, 100)
        fs = float(f"{max(min(top * oversampling, 1000 * first), 2.2 * top):.3g}")
    driven = min(driven, int((frequencies <= HIGHEST * fs).sum()))
    if not driven:
        raise InputError(f"A rate of {fs:g} Hz is too low for a first mode at {first:g} Hz.")
    cycles = [log_uniform(rng, 30, 3000) for _ in range(1 + take)][-1]
    length = round(duration_s * fs) if duration_s else int(np.clip(cycles * fs / first, *_SAMPLES))
    if length < 64:
        raise InputError(f"{duration_s:g} s at {fs:g} Hz is only {length} samples; simulate at least 64.")
    return driven, fs, length


def drawn_dampings(rng: np.random.Generator, frequencies: np.ndarray) -> np.ndarray:
    """Ratios from 0.2 to 6 % that scatter about one level, or that follow Rayleigh's rule.

    At times one of the lowest modes has 3 to 8 %, as from the wind or a damper.
    """
    level, ratio = log_uniform(rng, 0.003, 0.04), frequencies / frequencies[0]
    rayleigh = (4 / ratio + ratio) / 5
    ratios = np.clip(level * (rayleigh if rng.random() < 0.25 else scatter(rng, len(ratio), 0.5)), 0.002, 0.06)
    if rng.random() < 0.25:
        ratios[rng.integers(min(3, len(ratios)))] = rng.uniform(0.03, 0.08)
    return ratios


def _drawing(rng: np.random.Generator, built: Structure) -> tuple[np.ndarray, dict[str, Any]]:
    """The frame's nodes that are drawn, in an arbitrary order, and the drawing. Some drawings omit the supports."""
    shown = rng.permutation(np.unique(built.drawn))
    number = np.zeros(len(built.frame.nodes), int)
    number[shown] = np.arange(len(shown))
    return shown, {
        "nodes": built.frame.nodes[shown],
        "edges": rng.permutation(rng.permuted(number[built.drawn], axis=1)),
        "fixed": built.frame.held[shown, :3] & (rng.random() > 0.06),
    }


def check_choices(**settings: tuple[str | None, tuple[str, ...]]) -> None:
    for name, (value, choices) in settings.items():
        if value is not None and value not in choices:
            raise InputError(f"There is no {name.replace('_', ' ')} {value!r}; the choices are {', '.join(choices)}.")


def check_positive(kind: type, **settings: Any) -> None:
    for name, value in settings.items():
        if value is not None and not (isinstance(value, kind) and 0 < value < np.inf):  # type: ignore[operator]
            raise InputError(f"{name} must be a positive {'whole ' * (kind is Integral)}number, not {value!r}.")
