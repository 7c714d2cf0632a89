"""CPU time and size of the report, and the time to store a result, on small and large records."""

import time
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from threadpoolctl import threadpool_limits

import modalfw
from modalfw.data.provenance import describe_record
from modalfw.simulation import simulate


def truss(sensors: int, duration_s: float) -> modalfw.Record:
    settings = {"structure": "truss", "load": "white", "first_hz": 2.0, "modes": 5, "noise": 0.05, "fs": 100}
    return simulate(1, sensors=sensors, duration_s=duration_s, **settings)[0]


def on_a_grid(record: modalfw.Record) -> modalfw.Record:
    """The same signals on a plate of 2,000 nodes."""
    index = np.arange(2000).reshape(80, 25)
    pairs = [(index[:-1], index[1:]), (index[:, :-1], index[:, 1:])]
    count = len(record.channel_names)
    return record.replace(
        nodes=np.column_stack([index.ravel() // 25, index.ravel() % 25, np.zeros(2000)]),
        edges=np.vstack([np.column_stack([start.ravel(), end.ravel()]) for start, end in pairs]),
        fixed=np.isin(index.ravel(), index[[0, -1]])[:, None].repeat(3, 1),
        sensor_nodes=np.linspace(160, 1840, count).astype(int),
        sensor_directions=[[0, 0, 1]] * count,
    )


def least_cpu_s(job: Callable[..., object], *arguments: object) -> float:
    times = []
    for _ in range(3):
        start = time.process_time()
        job(*arguments)
        times.append(time.process_time() - start)
    return min(times)


def main() -> None:
    engine, record = modalfw.Engine(), truss(10, 600)
    short = engine.identify(record)
    day = record.replace(acceleration=np.tile(record.acceleration, (144, 1)))
    noise = np.random.default_rng(0).standard_normal((60_000, 256), np.float32)
    mixed = record.acceleration @ noise[:10] + 0.1 * record.acceleration.std() * noise
    results = {
        "10 channels, 10 min, 54 nodes": short,
        "10 channels, 10 min, 2,000 nodes": engine.identify(on_a_grid(record)),
        "256 channels, 10 min": engine.identify(modalfw.Record(mixed, 100)),
        "10 channels, 24 h": replace(short, record=day, source=describe_record(day)),
    }
    print("| Record at 100 Hz | Modes | Report (s) | Report (kB) | `save` (ms) |\n|---|---|---|---|---|")
    with TemporaryDirectory() as folder:
        page, stored = Path(folder, "report.html"), Path(folder, "result.json")
        for name, result in results.items():
            report_s, save_s = least_cpu_s(result.report, page), least_cpu_s(result.save, stored)
            cells = [name, len(result.modes), f"{report_s:.2f}", page.stat().st_size // 1000, f"{1000 * save_s:.1f}"]
            print("|", " | ".join(map(str, cells)), "|")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
