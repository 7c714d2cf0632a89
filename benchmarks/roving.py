"""How well merged setups give the true shapes, beside one record of all the sensors at once.

    python benchmarks/roving.py

Each simulated structure has 18 sensors. Four setups take a quarter of the record each, with a gain of their own, and
with all frequencies shifted by 1 % (one standard deviation) as by temperature.
"""

import argparse
import time

import numpy as np

import modalfw
from modalfw.data.mode import mac
from modalfw.simulation import Truth, simulate

SENSORS, SETUPS = 18, 4
RECORD = {"load": "white", "first_hz": 2, "fs": 80, "duration_s": 1200, "modes": 6, "noise": 0.05}
PLANS = {"1 reference": 1, "2 references": 2, "3 references": 3, "a chain, 2 sensors shared with the next": 0}


def channels_of_setups(truth: Truth, references: int) -> list[np.ndarray]:
    """References go where the weakest mode moves most, as an engineer would put them."""
    if not references:
        return [np.arange(start, start + 6) for start in range(0, 16, 4)]
    motion = truth.sensor_shapes[truth.excited] ** 2
    motion /= motion.max(1, keepdims=True)
    chosen: list[int] = []
    for _ in range(references):
        weakest = (motion[:, chosen].sum(1, keepdims=True) + motion).min(0)
        weakest[chosen] = -1
        chosen.append(int(weakest.argmax()))
    return [np.r_[chosen, part] for part in np.array_split(np.setdiff1d(np.arange(SENSORS), chosen), SETUPS)]


def errors(result: modalfw.Result, truth: Truth, names: tuple[str, ...]) -> list[tuple[float, bool]]:
    """For each excited mode, 1 - MAC of the best one within 4 %, and whether another mode lies within 5 %."""
    order = [result.source["channel_names"].index(name) for name in names]
    found = []
    for frequency, shape in zip(truth.frequency_hz[truth.excited], truth.sensor_shapes[truth.excited], strict=True):
        near = [mode for mode in result.modes if abs(mode.frequency_hz / frequency - 1) < 0.04]
        best = max((mac(np.nan_to_num(mode.sensor_shape[order]), shape) for mode in near), default=0.0)
        found.append((1 - best, (np.abs(truth.frequency_hz[truth.excited] / frequency - 1) < 0.05).sum() > 1))
    return found


def surveys(count: int, engine: modalfw.Engine):
    """Each structure's truth, channel names, result of all sensors at once, and results of the setups by plan."""
    for seed in range(count):
        kind = ("building", "tower", "plate", "truss")[seed % 4]
        try:
            record, truth = simulate(seed, structure=kind, sensors=SENSORS, **RECORD)
        except modalfw.InputError:  # too small for so many sensors
            continue
        rng, names = np.random.default_rng(seed), tuple(f"s{number}" for number in range(SENSORS))
        stretches = [
            modalfw.Record(part * 10 ** rng.uniform(-1, 1), record.fs * rng.normal(1, 0.01), channel_names=names)
            for part in np.split(record.acceleration, SETUPS)
        ]
        plans = {
            plan: [
                engine.identify(stretch.pick(channels.tolist()))
                for stretch, channels in zip(stretches, channels_of_setups(truth, references), strict=True)
            ]
            for plan, references in PLANS.items()
        }
        yield truth, names, engine.identify(stretches[0]), plans


def report(cases, engine: modalfw.Engine) -> None:
    rows: dict[str, list[tuple[float, bool]]] = {}
    for truth, names, at_once, plans in cases:
        rows.setdefault("all sensors at once", []).extend(errors(at_once, truth, names))
        for plan, setups in plans.items():
            rows.setdefault(plan, []).extend(errors(modalfw.merge(setups, engine=engine), truth, names))
    print("| Plan | Separate modes: median 1 - MAC | MAC over 0.95 | Close modes: median 1 - MAC | MAC over 0.95 |")
    print("|---|---|---|---|---|")
    for plan, row in rows.items():
        error, close = np.array(row).T
        parts = (error[close == 0], error[close == 1])
        print(f"| {plan} |", *(f"{np.median(part):.4f} | {(part < 0.05).sum()} of {len(part)} |" for part in parts))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--structures", type=int, default=40)
    default_engine = modalfw.Engine()
    report(surveys(parser.parse_args().structures, default_engine), default_engine)
    print(f"\n{time.process_time():.0f} CPU seconds")
