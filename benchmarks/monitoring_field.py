"""Monitoring under the troubles of the field.

python benchmarks/monitoring_field.py bridge   # a real bridge's year, from ../shared/data/guanhe_year
python benchmarks/monitoring_field.py mast     # three weeks of a simulated mast, through the default engine
python benchmarks/monitoring_field.py cost     # adding one record to a short and a long run, by the command line
"""

import argparse
import resource
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from monitoring import DROP, FREQUENCIES, SHAPES, Year, in_alert, stand_in

import modalfw
from modalfw.simulation.response import modal_acceleration
from modalfw.studies.tracking import Tracking
from modalfw.studies.tracking.alerts import Stamp
from modalfw.studies.tracking.judging.monitor import Monitor, block_size
from modalfw.studies.tracking.observation import Observation
from modalfw.studies.tracking.storage.snapshot import Snapshot

WITHIN = 24


def judged(monitor: Monitor, observations: list[Observation], start: int) -> int:
    """Judges the block at `start` of the series, from its first `observations`. Returns where the next starts."""
    block = observations[: block_size(start)]
    monitor.judge(block, [Stamp(start + index, "", None) for index in range(len(block))])
    return start + len(block)


def delays(run: Tracking, every: int) -> pd.DataFrame:
    """The record that flags a drop, for each start and watched mode, and for all modes as mode 0."""
    series, position, found = list(run.observations), run.baseline, []
    monitor = Monitor.of(series[:position], [Stamp(index, "", None) for index in range(position)], ())
    due = position + every // 2
    while position + 2 * WITHIN < len(series):
        if position >= due:
            due, snapshot = due + every, Snapshot.of(replace(monitor, history=monitor.history.thinned()))
            for mode in [0, *(mode + 1 for mode in monitor.watched()[0])]:
                dropped = []
                for index, one in enumerate(series[position : position + 2 * WITHIN], position):
                    figures = one.figures.copy()
                    figures[figures[:, 0] == run.trends[mode - 1].frequency_hz[index] if mode else slice(None), 0] *= (
                        1 - DROP
                    )
                    dropped.append(replace(one, figures=figures))
                trial, at = snapshot.monitor(), position
                while at < position + WITHIN:
                    at = judged(trial, dropped[at - position :], at)
                hits = [
                    max(one.first.position - position, 0) + 1
                    for one in trial.episodes.every
                    if (one.kind, one.sign) == ("frequency", -1)
                    and one.last.position >= position
                    and mode in (0, one.subject + 1)
                ]
                found.append((position, mode, min(hits, default=np.inf)))
        position = judged(monitor, series[position:], position)
    return pd.DataFrame(found, columns=["start", "mode", "delay"])


def show(name: str, run: Tracking, drops: pd.DataFrame, chosen: np.ndarray) -> None:
    chosen = chosen & (np.arange(len(run)) >= run.baseline)
    false = chosen[list(in_alert(run))].sum()
    print(f"{name}: {false} of {chosen.sum()} healthy records have an alert ({100 * false / chosen.sum():.2f} %)")
    for mode, own in drops[chosen[drops["start"]]].groupby("mode")["delay"]:
        which = f"mode {mode} ({run.trends[mode - 1].baseline_hz:.3g} Hz)" if mode else "all modes"
        print(
            f"  {which}: {(own <= WITHIN).sum()} of {len(own)} drops within {WITHIN} records, median {own.median():g}"
        )


def bridge() -> None:
    path = Path(__file__).parents[2] / "shared/data/guanhe_year/frequencies.csv"
    started, run = time.process_time(), modalfw.track(path)
    print(f"{len(run.alerts)} alerts, in {time.process_time() - started:.1f} CPU seconds")
    months, drops = pd.factorize(pd.read_csv(path)["month"])[0], delays(run, 200)
    show("The months tuned on", run, drops, months % 2 == 0)
    show("The other months", run, drops, months % 2 == 1)
    flagged = np.bincount(months[list(in_alert(run))], minlength=months.max() + 1) / np.bincount(months)
    print(f"The worst month has {100 * flagged.max():.2f} %.")

    def as_result(row: Observation) -> Observation:
        """Of one sensor, so that neither a column nor a shape tells its modes apart."""
        ones = np.ones((len(row.figures), 1))
        return replace(row, labels=(), origin={}, sensors=("a",), shapes=ones, shape_stds=0 * ones)

    others = {f"Baseline of {count}": Tracking(run.observations, count) for count in (30, 100, 1315, 5000)}
    for name, other in (others | {"As results": Tracking(tuple(map(as_result, run.observations)))}).items():
        early = delays(Tracking(other.observations[: other.baseline + 2 * WITHIN + 1], other.baseline), 1)
        false = 100 * len(in_alert(other)) / (len(other) - other.baseline)
        print(f"{name}: {false:.2f} % false; a drop right after it takes {early['delay'].tolist()} records")


def mast_records(seed: int, count: int = 504, fs: float = 16.0, seconds: int = 600) -> list[Observation]:
    """Three close pairs at six sensors. The wind turns their shapes, lowers their frequencies and damps them."""
    rng, engine, hours = np.random.default_rng(seed), modalfw.Engine(shape_encoder="none"), np.arange(count)

    def weather(span: int) -> np.ndarray:
        return np.interp(
            hours, np.arange(0, count + span, span), rng.standard_normal(len(range(0, count + span, span)))
        )

    winds, turns = np.exp(0.5 * weather(18) + 0.15 * rng.standard_normal(count)), 1.2 * weather(30)
    warmth = 4 * np.sin(2 * np.pi * hours / 24) + 4 * weather(72)
    profiles, found = np.array([[0.2, 0.6, 1.0], [0.8, 0.7, -1.0], [1.0, -0.9, 0.5]]), []
    for hour, wind, turn, degrees in zip(hours, winds, turns, warmth, strict=True):
        motion = np.zeros((round(fs * seconds), 6))
        for pair, (hz, profile) in enumerate(zip((0.82, 2.4, 5.1), profiles, strict=True)):
            for across in (0, 1):
                angle = turn + across * np.pi / 2
                own = hz * (1 + 0.015 * across - 0.0005 * (1 + pair / 3) * degrees - 0.004 * np.log(wind) / (1 + pair))
                damping = 0.004 + 0.004 * wind / (1 + across) / (1 + pair)
                response = (
                    modal_acceleration(rng.standard_normal(len(motion)), own / fs, damping) * wind**2 / (1 + across)
                )
                motion += np.outer(response, np.outer(profile, [np.cos(angle), np.sin(angle)]))
        motion += 0.3 * rng.standard_normal(motion.shape)
        found.append(Observation.of(engine.identify(modalfw.Record(motion, fs, name=f"hour {hour}"))))
    return found


def mast(seed: int) -> None:
    run = Tracking(tuple(mast_records(seed)))
    print(f"{len(run.trends)} tracks for 6 modes", *(alert.message for alert in run.alerts), sep="\n")
    show("The mast", run, delays(run, 50), np.ones(len(run), bool))


def cost() -> None:
    for count in (500, 50_000):
        year = Year("", count + 6, 166)
        times, temperatures, frequencies = year.weather(0)
        series = (stand_in(year, 0, index, frequencies[index]) for index in range(count))
        origins = ({"file": f"../{index}.json", "content": str(index)} for index in range(count))
        known = zip(series, times, temperatures, origins, strict=False)
        run = Tracking(
            tuple(replace(one, name=at, start_time=at, temperature=t, origin=own) for one, at, t, own in known)
        )
        with TemporaryDirectory() as folder:
            started = time.process_time()
            run.save(Path(folder, "run"))
            print(f"{count} records are judged and saved in {time.process_time() - started:.1f} CPU seconds.")
            spent = []
            for index in range(count, count + 5):
                modes = tuple(modalfw.Mode(hz, 0.02, shape + 0j) for hz, shape in zip(FREQUENCIES, SHAPES, strict=True))
                source = {
                    "name": times[index],
                    "start_time": times[index],
                    "temperature": 10,
                    "channel_names": list("abcde"),
                }
                modalfw.Result(modes, (), (), (), None, source, {}).save(Path(folder, f"{index}.json"))
                before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
                line = [sys.executable, "-m", "modalfw", "track", f"{index}.json", "--out", "run"]
                subprocess.run(line, cwd=folder, check=True, capture_output=True)
                spent.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
            print(f"Adding a stored result takes {np.median(spent):.2f} CPU seconds, with the page and the table.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=["bridge", "mast", "cost"])
    parser.add_argument("--seed", type=int, default=0, help="of the mast; the method was tuned with 50")
    arguments = parser.parse_args()
    {"bridge": bridge, "mast": lambda: mast(arguments.seed), "cost": cost}[arguments.case]()
