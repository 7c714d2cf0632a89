"""Time and peak memory of `modalfw.identify` as records grow.

    python benchmarks/scaling.py

Each size runs in a process of its own, on one thread. Peak memory is the whole process's, with torch and the record.
"""

import os
import resource
import subprocess
import sys
import tempfile
import time

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

import numpy as np
from scipy import fft

import modalfw

FS, CHANNELS, MODES = 200.0, 64, 16
SIZES = [(360, 200), (3600, 200), (360, 2000), (3600, 2000)]  # seconds, nodes


def deck(seconds: int, node_count: int) -> modalfw.Record:
    """A simply supported plate, drawn as a grid, under white noise."""
    rng, across = np.random.default_rng(0), round((node_count / 5) ** 0.5)
    along = node_count // across
    x, y = (grid.ravel() for grid in np.meshgrid(np.linspace(0, 1, along), np.linspace(0, 1, across), indexing="ij"))
    number = np.arange(len(x)).reshape(along, across)
    edges = np.concatenate([np.stack([grid[:-1].ravel(), grid[1:].ravel()], 1) for grid in (number, number.T)])
    ends = (x == 0) | (x == 1)
    sensors = rng.choice(np.flatnonzero(~ends), CHANNELS, replace=False)
    waves, twists = np.divmod(np.arange(MODES) + 2, 2)
    shapes = np.sin(np.pi * waves[:, None] * x[sensors]) * np.cos(np.pi * twists[:, None] * y[sensors])
    natural = 1.1 * waves**2 + 2.1 * waves * twists
    f = fft.rfftfreq(round(seconds * FS), 1 / FS)[:, None]
    loads = fft.rfft(rng.standard_normal((round(seconds * FS), MODES)), axis=0)
    responses = fft.irfft(loads * f**2 / (natural**2 - f**2 + 0.03j * natural * f), axis=0)
    return modalfw.Record(
        (responses @ shapes + 0.3 * rng.standard_normal((len(responses), CHANNELS))).astype(np.float32),
        FS,
        nodes=np.column_stack([60 * x, 12 * y, 0 * x]),
        edges=edges,
        fixed=np.repeat(ends[:, None], 3, axis=1),
        sensor_nodes=sensors,
        sensor_directions=np.tile([0, 0, 1], (CHANNELS, 1)),
    )


def measure(path: str) -> None:
    engine, record = modalfw.Engine(), modalfw.read(path)
    start = time.process_time()
    result = engine.identify(record)
    seconds, peak = time.process_time() - start, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(
        f"| {record.duration_s:.0f} | {len(record.geometry.nodes)} | {len(result.modes)} | {seconds:.2f} | {peak:.0f} |"
    )


def main() -> None:
    lines = [
        f"| Seconds of {CHANNELS} channels at {FS:.0f} Hz | Nodes | Modes found of {MODES} | CPU s | Peak MB |",
        "|---" * 5 + "|",
    ]
    with tempfile.TemporaryDirectory() as folder:
        path = f"{folder}/deck.npz"
        for seconds, nodes in SIZES:
            subprocess.run([sys.executable, __file__, path, str(seconds), str(nodes)], check=True)
            lines.append(subprocess.check_output([sys.executable, __file__, path], text=True).strip())
    print(*lines, sep="\n")


if __name__ == "__main__":
    match sys.argv[1:]:
        case [path, seconds, nodes]:
            deck(int(seconds), int(nodes)).save(path)
        case [path]:
            measure(path)
        case _:
            main()
