"""Monitoring a simulated bridge from short, noisy records: `simulate --population glimpses`, without its damaged ones.

python benchmarks/monitoring_population.py weak    # modes that barely show, with and without a population's model
python benchmarks/monitoring_population.py place   # where a lasting loss of stiffness is placed
"""

import argparse
import time
from collections.abc import Iterable, Iterator
from itertools import count, islice
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
from monitoring import in_alert

import modalfw
from modalfw.simulation import Simulated, members
from modalfw.studies.tracking import Tracking
from modalfw.studies.tracking.observation import Observation, drawing_of

BASELINE, HEALTHY, WITHIN = 60, 150, 24


def glimpses(seed: int, start: int, stop: int, **settings: float) -> Iterator[Simulated]:
    for index in islice((index for index in count() if index % 10 != 9), start, stop):
        yield members.simulate_member(seed, index, "glimpses", **settings)


def bare(record: modalfw.Record) -> modalfw.Record:
    """Without its drawing, so that no elastic model is trained."""
    return modalfw.Record(record.acceleration, record.fs, name=record.name)


def observed(engine: modalfw.Engine, series: Iterable[Simulated]) -> tuple[Observation, ...]:
    return tuple(Observation.of(engine.identify(one.record)) for one in series)


def weak(seed: int, noise: float, drop: float) -> None:
    """The two modes that stand least above the noise fall in turn."""
    healthy, record = list(glimpses(seed, 0, HEALTHY, noise=noise)), members.recorded
    heights = np.median([one.truth.signal_to_noise_db[:8] for one in healthy], 0)
    true_hz, dropped = np.median([one.truth.frequency_hz[:8] for one in healthy], 0), {}
    for mode in np.argsort(heights)[:2].tolist():

        def softer(specimen, *rest, mode=mode):
            specimen.frequencies[mode] *= 1 - drop
            return record(specimen, *rest)

        with patch.object(members, "recorded", softer):
            dropped[mode] = list(glimpses(seed, HEALTHY, HEALTHY + 2 * WITHIN, noise=noise))
    print("Heights over the noise, dB:", heights.round(1))
    with TemporaryDirectory() as folder:
        modalfw.training.fit((bare(one.record) for one in healthy[:BASELINE]), folder)
        for name, model in (("alone", None), ("with the model", folder)):
            engine = modalfw.Engine(model=model, shape_encoder="none")
            run = Tracking(observed(engine, healthy), BASELINE)
            print(f"{name}: {len(in_alert(run))} of {HEALTHY - BASELINE} healthy records have an alert")
            for mode, hz in enumerate(true_hz):
                own = [trend for trend in run.trends if abs(trend.baseline_hz / hz - 1) < 0.02]
                found = max((np.isfinite(trend.frequency_hz).sum() for trend in own), default=0)
                says = f"can show {own[0].detectable_percent:.1f} %" if own and own[0].watched else "not watched"
                if mode in dropped:
                    alerts = Tracking(run.observations + observed(engine, dropped[mode]), BASELINE).alerts
                    says += f"; after the drop: {[(one.index + 1 - HEALTHY, one.message) for one in alerts]}"
                print(f"  {hz:.3g} Hz: in {found} of {HEALTHY} records, {says}")


def place(seed: int) -> None:
    """Each of three losses lasts for 24 records."""
    engine, weaken = modalfw.Engine(shape_encoder="none"), members._weaken
    first = next(glimpses(seed, 0, 1)).record
    healthy, drawing = observed(engine, glimpses(seed, 0, BASELINE)), drawing_of(engine.identify(first))
    for loss in range(3):
        with patch.object(members, "_weaken", lambda *given, at=loss: weaken(*given[:2], np.random.default_rng(at))):
            damaged = list(glimpses(seed, BASELINE, BASELINE + WITHIN))
        alerts = Tracking(healthy + observed(engine, damaged), BASELINE, drawing=drawing).alerts
        true, size = damaged[0].truth.damage_at[0], np.ptp(first.geometry.nodes, axis=0).max()
        gaps = [one.place and round(100 * np.linalg.norm(one.place - true) / size) for one in alerts]
        delay = min((one.index + 1 - BASELINE for one in alerts), default=None)
        print(f"Loss at {true.round(1)} m: first alert at record {delay}; places off by {gaps} % of the length")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("case", choices=["weak", "place"])
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2], help="each draws a bridge")
    parser.add_argument("--noise", type=float, default=2.0, help="as a share of the motion, for weak")
    parser.add_argument("--drop", type=float, default=0.02, help="of a weak mode's frequency")
    arguments = parser.parse_args()
    for seed in arguments.seeds:
        weak(seed, arguments.noise, arguments.drop) if arguments.case == "weak" else place(seed)
    print(f"{time.process_time():.0f} CPU seconds")
