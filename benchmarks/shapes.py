"""Accuracy and cost of the shapes on all nodes: `OMP_NUM_THREADS=1 python benchmarks/shapes.py [--records N]`."""

import argparse
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from modalfw import Engine, Geometry, Mode
from modalfw.simulation import STRUCTURES, match, simulate
from modalfw.simulation.scoring import shape_error
from modalfw.simulation.structures.parts import lattice, lines

METHODS = {
    "network": Engine(),
    "rule": Engine(options={"graphsage": {"rule": "prior"}}),
    "untrained": Engine(options={"graphsage": {"untrained_seed": 0}}),
    "spline": Engine(imputer="spline", shape_encoder="none"),
    "propagation": Engine(shape_encoder="none"),
}


def full_shapes(engine: Engine, geometry: Geometry, modes: Sequence[Mode]) -> np.ndarray:
    geometry = replace(geometry)  # a new object, so that nothing is cached
    imputed = engine.stages["imputer"].impute(geometry, np.array([mode.sensor_shape for mode in modes]))
    return engine.stages["shape-encoder"].encode(geometry, tuple(modes), imputed)


def accuracy(records: int, seed: int) -> None:
    """Each record's four lowest excited modes, as the default pipeline identifies them from three sensors or more."""
    errors: dict[str, list[list[float]]] = defaultdict(list)
    seconds: dict[str, list[float]] = defaultdict(list)
    for number, kind in enumerate(kind for kind in STRUCTURES if kind != "noise"):
        for index in range(records):
            record, truth = simulate((seed, number, index), structure=kind)
            modes = METHODS["propagation"].identify(record).modes
            matched = match(truth, modes)
            scored = [true for true in np.flatnonzero(truth.excited)[:4] if true in matched]
            if not (record.geometry and scored) or np.isfinite(modes[0].sensor_shape).sum() < 3:
                continue
            kept = np.flatnonzero(np.isfinite(modes[0].sensor_shape))
            geometry, seen = record.geometry.pick(kept), [_on_channels(mode, kept) for mode in modes]
            shapes = [full_shapes(engine, geometry, seen) for engine in METHODS.values()]
            for true in scored:
                errors[kind].append([shape_error(truth, true, each[modes.index(matched[true])]) for each in shapes])
            start = time.process_time()
            full_shapes(METHODS["network"], geometry, seen)
            seconds[kind].append(time.process_time() - start)

    print("| Median 1 - MAC |", " | ".join(METHODS), "| CPU ms |")
    for kind, rows in errors.items():
        print(f"| {kind} |", _cells(np.median(rows, 0)), f"| {1e3 * np.median(seconds[kind]):.1f} |")
    every = np.concatenate(list(errors.values()))
    print(f"| all {len(every)} modes |", _cells(np.median(every, 0)), "| |")
    print("| geometric mean |", _cells(np.exp(np.log(every + 1e-6).mean(0))), "| |")
    print("| share with MAC above 0.95 |", " | ".join(f"{share:.0%}" for share in (every < 0.05).mean(0)), "| |")


def scaling() -> None:
    """Twenty modes from 64 sensors of all three directions, on a lattice tower and on a square grid."""
    rng = np.random.default_rng(0)
    print("\n| Drawing | Nodes | CPU s | Peak MB of arrays |")
    for name, sizes in [("tower", (2, 2, n)) for n in (50, 500, 5000)] + [("grid", (1, n, n)) for n in (14, 45, 141)]:
        frame, grid = lattice(*map(np.arange, sizes))
        frame.held[grid[..., 0]] = True
        edges = np.vstack([lines(grid, axis) for axis in range(3)])
        sensors = rng.choice(grid[..., 1:].ravel(), 64, replace=False), np.eye(3)[rng.integers(3, size=64)]
        geometry = Geometry.checked([""] * 64, frame.nodes, edges, frame.held[:, :3], *sensors)
        modes = [Mode(1.0 + index, 0.01, rng.standard_normal(64)) for index in range(20)]
        start = time.process_time()
        full_shapes(METHODS["network"], geometry, modes)
        seconds = time.process_time() - start
        tracemalloc.start()
        full_shapes(METHODS["network"], geometry, modes)
        print(f"| {name} | {grid.size} | {seconds:.3f} | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} |")
        tracemalloc.stop()


def _on_channels(mode: Mode, kept: np.ndarray) -> Mode:
    deviations = None if mode.sensor_shape_std is None else mode.sensor_shape_std[kept]
    return replace(mode, complex_shape=mode.complex_shape[kept], sensor_shape_std=deviations)


def _cells(values: np.ndarray) -> str:
    return " | ".join(f"{value:.2g}" for value in values)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=60, help="of each kind of structure")
    parser.add_argument("--seed", type=int, default=2024)
    arguments = parser.parse_args()
    accuracy(arguments.records, arguments.seed)
    scaling()
