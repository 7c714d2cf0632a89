"""Alerts on a simulated year: how soon a 1 % drop in frequency is flagged, and how often a healthy record is.

    python benchmarks/monitoring.py              # stand-in results with known errors, in many scenarios
    python benchmarks/monitoring.py --records    # simulated accelerations through the default engine

Temperature swings by the day and by the season, and moves the frequencies by 3 % from the coldest to the warmest.
A drop is tried at many points of each year; the records after it are the same draws, on a softer structure.
"""

import argparse
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial

import numpy as np

import modalfw
from modalfw.simulation import simulate
from modalfw.simulation.response import modal_acceleration
from modalfw.studies.tracking import Tracking
from modalfw.studies.tracking.observation import Observation

ORDERS = 2 * np.arange(1, 6) - 1  # a chain of five masses
FREQUENCIES = np.sqrt(1000) * np.sin(ORDERS * np.pi / 22) / np.pi
SHAPES = np.sin(np.outer(ORDERS, np.arange(1, 6)) * np.pi / 11)
SWING, DROP, WITHIN, FS, SECONDS = 0.03, 0.01, 10, 50.0, 600


@dataclass(frozen=True)
class Year:
    name: str
    records: int = 365
    baseline: int = 120
    dropped: tuple[int, ...] = (0, 1, 2, 3, 4)  # the modes that the damage moves
    lag_hours: float = 0.0  # of the structure behind the air
    scatter: float = 0.0  # of frequency, beyond the stated uncertainty; half of its variance lasts for days
    frost: bool = False  # the slope trebles under 3 degrees
    wild: float = 0.0  # the share of modes that are missed; as many are spurious, and a fifth as many far off
    structure: tuple[str, str] | None = None  # and its load, from the simulator, in place of the chain

    def weather(self, seed: int) -> tuple[list[str], np.ndarray, np.ndarray]:
        """Start times, air temperatures, and the healthy frequencies [records, 5]."""
        rng = np.random.default_rng(seed)
        days = (np.arange(self.records) + rng.random(self.records)) * 365 / self.records
        spells = np.interp(days, np.arange(0, 370, 4), 2 * rng.standard_normal(93))

        def air(lag_days: float) -> np.ndarray:
            return 10 - 10 * np.cos(2 * np.pi * days / 365) - 5 * np.cos(2 * np.pi * (days - lag_days)) + spells

        felt = air(self.lag_hours / 24)
        felt = felt + 2 * np.minimum(felt - 3, 0) * self.frost
        lasting = np.array([np.interp(days, np.arange(0, 370, 3), rng.standard_normal(124)) for _ in ORDERS]).T
        scatter = self.scatter * (0.87 * lasting + 0.71 * rng.standard_normal(lasting.shape))
        factors = 1 - SWING * np.outer(felt - 10, [1.0, 0.8, 1.2, 0.9, 1.1]) / 30 + scatter
        times = [(datetime(2025, 1, 1) + timedelta(days=day)).isoformat(timespec="seconds") for day in days]
        return times, air(0) + 0.3 * rng.standard_normal(self.records), FREQUENCIES * factors


Observer = Callable[[int, np.ndarray], Observation]  # from a record's number and its true frequencies


def stand_in(year: Year, seed: int, index: int, frequencies: np.ndarray) -> Observation:
    """Errors as large as those of a 600 s record at 2 % damping, with Student's tails."""
    rng = np.random.default_rng([seed, index])
    stds = 1.2 * np.sqrt(0.02 * frequencies / (2 * np.pi * SECONDS))
    found = (
        frequencies
        + stds * rng.standard_t(8, 5)
        + 0.02 * frequencies * rng.normal(size=5) * (rng.random(5) < year.wild / 5)
    )
    seen, ghosts = rng.random(5) >= year.wild, rng.binomial(5, year.wild)
    found, stds = np.r_[found[seen], rng.uniform(1, 12, ghosts)], np.r_[stds[seen], np.full(ghosts, 0.03)]
    shapes = np.vstack([(SHAPES + 0.02 * rng.standard_normal((5, 5)))[seen], rng.standard_normal((ghosts, 5))])
    damping = 0.02 * np.exp(0.1 * rng.standard_normal(len(found)))
    figures = np.column_stack([found, stds, damping, *np.outer([0.002, 20], np.ones(len(found)))])
    return Observation("", None, None, tuple("abcde"), figures, shapes, np.full(shapes.shape, 0.02))


def identifier(year: Year, seed: int) -> Observer:
    engine = modalfw.Engine()

    def chain(index: int, frequencies: np.ndarray) -> Observation:
        rng = np.random.default_rng([seed, index])
        forces = SHAPES @ rng.standard_normal((5, round(FS * SECONDS)))
        responses = np.array([modal_acceleration(f, hz / FS, 0.02) for f, hz in zip(forces, frequencies, strict=True)])
        motion = responses.T @ SHAPES
        motion += 0.05 * motion.std() * rng.standard_normal(motion.shape)
        return Observation.of(engine.identify(modalfw.Record(motion, FS)))

    if not year.structure:
        return chain
    kind, load = year.structure
    settings = {"sensors": 6, "fs": 40, "first_hz": 2, "duration_s": 300 * year.records, "noise": 0.1, "faults": False}
    stretches = np.split(simulate(seed, structure=kind, load=load, **settings).record.acceleration, year.records)

    def stretch(index: int, frequencies: np.ndarray) -> Observation:
        """300 s of one long record; another sampling rate moves all of its modes."""
        return Observation.of(engine.identify(modalfw.Record(stretches[index], 40 * frequencies[0] / FREQUENCIES[0])))

    return stretch


def in_alert(run: Tracking) -> set[int]:
    """The records with an alert of any kind."""
    flags = [trend.alert | trend.damping_alert | trend.shape_alert for trend in run.trends]
    others = (
        range(one.index, one.last_index + 1) for one in run.alerts if one.kind not in ("frequency", "damping", "shape")
    )
    return set(np.flatnonzero(np.any(flags, 0)).tolist()).union(*others)


def trial(year: Year, seed: int, observe: Observer, drops: int) -> tuple[int, int, list[float]]:
    """Healthy records with an alert, healthy records judged, and the record after each drop that flags it."""
    times, temperatures, frequencies = year.weather(seed)
    softer = 1 - DROP * np.isin(np.arange(5), year.dropped)

    def observed(index: int, factors: np.ndarray | float = 1.0) -> Observation:
        seen = observe(index, frequencies[index] * factors)
        return replace(seen, name=str(index), start_time=times[index], temperature=temperatures[index])

    healthy = tuple(map(observed, range(year.records)))
    false = in_alert(Tracking(healthy, year.baseline))
    delays = []
    for start in np.linspace(year.baseline, year.records - WITHIN, drops).astype(int).tolist():
        damaged = healthy[:start] + tuple(observed(index, softer) for index in range(start, start + WITHIN))
        run = Tracking(damaged, year.baseline)
        hits = [
            alert.index - start + 1
            for alert in run.alerts
            if alert.index >= start
            and alert.kind == "frequency"
            and alert.change_percent < 0
            and (year.structure or np.abs(alert.baseline_hz / FREQUENCIES - 1).argmin() in year.dropped)
        ]
        delays.append(min(hits, default=np.inf))
    return len(false), year.records - year.baseline, delays


YEARS = (
    Year("a record a day, baseline of 120"),
    Year("only mode 1 drops", dropped=(0,)),
    Year("baseline of 30, in winter", baseline=30),
    Year("baseline of 10", baseline=10),
    Year("structure 2 hours behind the air", lag_hours=2),
    Year("0.2 % more scatter, half of it lasting", scatter=0.002),
    Year("stiffening in frost", frost=True),
    Year("10 % of modes missed or spurious, 2 % far off", wild=0.1),
    Year("four records a day, baseline of 120", records=1460),
)

IDENTIFIED = (
    Year("chain, a record a day, baseline of 120"),
    Year("chain, only mode 1 drops, baseline of 30", dropped=(0,), baseline=30),
    *(
        Year(f"{kind}, {load} load, 180 records, baseline of 50", 180, 50, structure=(kind, load))
        for kind, load in (
            ("tower", "wind"),
            ("truss", "vehicles"),
            ("building", "coloured"),
            ("cable-stayed", "few-points"),
            ("plate", "machine"),
            ("arch", "white"),
        )
    ),
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", action="store_true", help="identify simulated records")
    parser.add_argument("--years", type=int, default=3, help="of stand-ins, for each scenario")
    parser.add_argument("--seed", type=int, default=0, help="added to the seeds; the method was tuned with 50")
    parser.add_argument("--drops", type=int, default=6, help="tried in each year")
    arguments = parser.parse_args()
    years, seeds = (IDENTIFIED, 1) if arguments.records else (YEARS, arguments.years)
    print("| Scenario | Healthy records with an alert | Drops flagged within ten records | Median and worst record |")
    print("|---|---|---|---|")
    for number, year in enumerate(years):
        trials = [
            trial(
                year,
                seed,
                identifier(year, seed) if arguments.records else partial(stand_in, year, seed),
                arguments.drops,
            )
            for seed in range(100 * number + arguments.seed, 100 * number + arguments.seed + seeds)
        ]
        false, judged = (sum(outcome[part] for outcome in trials) for part in (0, 1))
        delays = np.concatenate([outcome[2] for outcome in trials])
        flagged = f"{np.isfinite(delays).sum()} of {len(delays)} | {np.median(delays):g}, {delays.max():g}"
        print(f"| {year.name} | {false} of {judged} ({100 * false / judged:.2f} %) | {flagged} |", flush=True)
    print(f"\n{time.process_time():.0f} CPU seconds")


if __name__ == "__main__":
    main()
