"""Time and peak memory of `modalfw.identify` as records grow, and the time of `modalfw.merge` as setups do.

    python benchmarks/scaling.py

Each size runs in a process of its own, on one thread. Peak memory is the whole process's, with torch and the record.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

import numpy as np
from scipy import fft

import modalfw

FS, MODES = 200.0, 16
SIZES = [(360, 64, 200), (3600, 64, 200), (360, 64, 2000), (360, 100, 2000), (360, 1024, 2000)]  # s, channels, nodes
SETUPS, REFERENCES, ROVING = (10, 50, 250), 4, 4


def deck(seconds: int, channels: int, node_count: int) -> modalfw.Record:
    """A simply supported plate, drawn as a grid, under white noise."""
    rng, across = np.random.default_rng(0), round((node_count / 5) ** 0.5)
    along = node_count // across
    x, y = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 1, along), np.linspace(0, 1, across), indexing="ij"))
    number = np.arange(len(x)).reshape(along, across)
    edges = np.concatenate([np.stack([grid[:-1].ravel(), grid[1:].ravel()], 1) for grid in (number, number.T)])
    ends = (x == 0) | (x == 1)
    sensors = rng.choice(np.flatnonzero(~ends), channels, replace=False)
    waves, twists = np.divmod(np.arange(MODES) + 2, 2)
    shapes = np.sin(np.pi * waves[:, None] * x[sensors]) * np.cos(np.pi * twists[:, None] * y[sensors])
    natural = 1.1 * waves**2 + 2.1 * waves * twists
    f = fft.rfftfreq(round(seconds * FS), 1 / FS)[:, None]
    loads = fft.rfft(rng.standard_normal((round(seconds * FS), MODES)), axis=0)
    responses = fft.irfft(loads * f**2 / (natural**2 - f**2 + 0.03j * natural * f), axis=0)
    return modalfw.Record(
        (responses @ shapes + 0.3 * rng.standard_normal((len(responses), channels))).astype(np.float32),
        FS,
        nodes=np.column_stack([60 * x, 12 * y, 0 * x]),
        edges=edges,
        fixed=np.repeat(ends[:, None], 3, axis=1),
        sensor_nodes=sensors,
        sensor_directions=np.tile([0, 0, 1], (channels, 1)),
    )


def measure(path: str) -> None:
    engine, record = modalfw.Engine(), modalfw.read(path)
    start = time.process_time()
    result = engine.identify(record)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    sizes = f"{record.duration_s:.0f} | {record.acceleration.shape[1]} | {len(record.geometry.nodes)}"
    print(f"| {sizes} | {len(result.modes)} | {seconds:.2f} | {peak:.0f} |")


def merging() -> list[str]:
    """Each setup is a few channels of one identified record, and lacks one of its modes."""
    rng, lines = np.random.default_rng(0), ["| Setups | Sensors | Modes | CPU s to merge |", "|---" * 4 + "|"]
    record = deck(120, REFERENCES + ROVING * max(SETUPS), 2000)
    whole = modalfw.identify(record, shape_encoder="none")

    def setup(number: int) -> modalfw.Result:
        own = np.r_[:REFERENCES, REFERENCES + ROVING * number + np.arange(ROVING)]
        modes = [
            replace(
                mode,
                frequency_hz=rng.normal(mode.frequency_hz, mode.frequency_std_hz),
                complex_shape=mode.complex_shape[own] + rng.normal(0, 0.005, len(own)),
                sensor_shape_std=np.full(len(own), 0.01),
            )
            for index, mode in enumerate(whole.modes)
            if index != number % len(whole.modes)
        ]
        source = whole.source | {"name": f"setup-{number}", "channel_names": [f"node {at}" for at in own]}
        return replace(whole, modes=tuple(modes), rejected=(), source=source, geometry=None)

    for count in SETUPS:
        setups, start = list(map(setup, range(count))), time.process_time()
        merged = modalfw.merge(setups)
        seconds = time.process_time() - start
        lines.append(f"| {count} | {len(merged.extra['sensors'])} | {len(merged.modes)} | {seconds:.2f} |")
    return lines


def main() -> None:
    lines = [
        f"| Seconds at {FS:.0f} Hz | Channels | Nodes | Modes found of {MODES} | CPU s | Peak MB |",
        "|---" * 6 + "|",
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/deck.npz"
        for size in SIZES:
            subprocess.run([sys.executable, __file__, path, *map(str, size)], check=True)
            lines.append(subprocess.check_output([sys.executable, __file__, path], text=True).strip())
    print(*lines, "", *merging(), sep="\n")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [path, seconds, channels, nodes]:
            deck(int(seconds), int(channels), int(nodes)).save(path)
        case [path]:
            measure(path)
        case _:
            main()
