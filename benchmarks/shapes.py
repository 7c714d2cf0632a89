"""Accuracy, certainty and cost of the shapes on all nodes: `OMP_NUM_THREADS=1 python benchmarks/shapes.py`."""

import argparse
import time
import tracemalloc
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from modalfw import Engine, Geometry, Mode, mac
from modalfw.pipeline.shapes import POOR_MAC
from modalfw.simulation import STRUCTURES, match, simulate
from modalfw.simulation.structures.parts import lattice, lines

TUNING_SEEDS = 501, 502
RANGES = 0, POOR_MAC, 0.5, 0.8, 0.95, 0.99, 0.999, 1
METHODS = {
    "network": Engine(),
    "rule": Engine(options={"graphsage": {"rule": "prior"}}),
    "untrained": Engine(options={"graphsage": {"untrained_seed": 0}}),
    "spline": Engine(imputer="spline", shape_encoder="none"),
    "propagation": Engine(shape_encoder="none"),
}


class Case(NamedTuple):
    kind: str
    geometry: Geometry
    modes: tuple[Mode, ...]  # as the default pipeline identifies them
    true: dict[int, np.ndarray]  # by the index of each mode that has one, the true shape along the observed axes
    lowest: list[int]  # those among the structure's four lowest excited modes

    def errors(self, shapes: Sequence[np.ndarray], indices: Sequence[int]) -> list[float]:
        return [1 - mac(shapes[index].ravel(), self.true[index].ravel()) for index in indices]


def cases(records: int, seed: int) -> Iterator[Case]:
    for number, kind in enumerate(kind for kind in STRUCTURES if kind != "noise"):
        for index in range(records):
            record, truth = simulate((seed, number, index), structure=kind)
            if modes := METHODS["propagation"].identify(record).modes:
                kept = np.flatnonzero(np.isfinite(modes[0].sensor_shape))
                geometry, places = record.geometry.pick(kept), match(truth, modes)
                true = {modes.index(mode): truth.shapes[k] * geometry.observed_axes for k, mode in places.items()}
                lowest = [modes.index(places[k]) for k in np.flatnonzero(truth.excited)[:4] if k in places]
                yield Case(kind, geometry, tuple(_on_channels(mode, kept) for mode in modes), true, lowest)


def bunched(every: list[Case]) -> list[Case]:
    """From the records with six sensors or more, with only the half or the third that is nearest to one of them."""
    rng, found = np.random.default_rng(0), []
    for case in every:
        places = case.geometry.nodes[case.geometry.sensor_nodes]
        kept = np.linalg.norm(places - rng.choice(places), axis=1).argsort()[: len(places) // rng.integers(2, 4)]
        seen = [index for index, mode in enumerate(case.modes) if (np.abs(mode.sensor_shape[kept]) > 0.1).any()]
        if len(places) >= 6 and seen:
            geometry, modes = case.geometry.pick(kept), tuple(_on_channels(case.modes[index], kept) for index in seen)
            true = {new: case.true[old] * geometry.observed_axes for new, old in enumerate(seen) if old in case.true}
            found.append(Case("bunched", geometry, modes, true, []))
    return found


def accuracy(every: list[Case]) -> None:
    """Each record's four lowest excited modes, from three sensors or more."""
    errors: dict[str, list[tuple[float, ...]]] = defaultdict(list)
    seconds: dict[str, list[tuple[float, float]]] = defaultdict(list)
    for case in every:
        if len(case.geometry.sensor_nodes) >= 3:
            seconds[case.kind].append((_seconds(case.geometry, case.modes), _seconds(case.geometry, case.modes)))
            found = [[mode.shape for mode in engine.expand(case.geometry, case.modes)] for engine in METHODS.values()]
            errors[case.kind] += zip(*(case.errors(shapes, case.lowest) for shapes in found), strict=True)

    print("| Median 1 - MAC |", " | ".join(METHODS), "| CPU ms | On the same drawing again |")
    for kind, rows in errors.items():
        print(f"| {kind} |", _cells(np.median(rows, 0)), "|", _cells(1e3 * np.median(seconds[kind], 0)), "|")
    rows = np.concatenate(list(errors.values()))
    print(f"| all {len(rows)} modes |", _cells(np.median(rows, 0)), "|")
    print("| geometric mean |", _cells(np.exp(np.log(rows + 1e-6).mean(0))), "|")
    print("| share with MAC above 0.95 |", " | ".join(f"{share:.0%}" for share in (rows < 0.05).mean(0)), "|")


def certainty(every: list[Case], method: str) -> None:
    """How often each true mode's shape reaches its `least_mac`, whatever its rank and the number of sensors."""
    rows = []
    for case in every:
        modes = METHODS[method].expand(case.geometry, case.modes)
        errors = case.errors([mode.shape for mode in modes], list(case.true))
        rows += [(case.kind, modes[index].least_mac, 1 - error) for index, error in zip(case.true, errors, strict=True)]
    kinds, stated, true = map(np.array, zip(*rows, strict=True))
    groups = {kind: kinds == kind for kind in dict.fromkeys(kinds)}
    groups |= {f"{low} to {high}": (low < stated) & (stated <= high) for low, high in pairwise(RANGES)}
    groups |= {"true MAC under 0.6": true < 0.6, "true MAC over 0.95": true > 0.95, "all": true >= 0}
    print(f"\n| {method} | Modes | Reach their least MAC % | Median MAC | Warned of % |")
    for name, own in groups.items():
        reached, doubted = 100 * np.mean(true[own] >= stated[own]), 100 * np.mean(stated[own] < POOR_MAC)
        print(f"| {name} | {own.sum()} | {reached:.0f} | {np.median(true[own]):.4f} | {doubted:.1f} |")


def calibrate(every: list[Case]) -> None:
    """The weights of `graphsage/certainty.py`, by iteratively reweighted least squares on the pinball loss."""
    for engine in METHODS["network"], METHODS["rule"]:
        encoder, rows, errors = engine.stages["shape-encoder"], [], []
        for case in every:
            imputed = encoder.imputer.impute(case.geometry, np.array([mode.sensor_shape for mode in case.modes]))
            shapes, signs, rule = encoder.shapes_and_signs(case.geometry, case.modes, imputed)
            if rule == encoder.rule:
                rows += list(signs[list(case.true)])
                errors += case.errors(shapes, list(case.true))
        signs, errors, shares = np.array(rows), np.clip(errors, 1e-6, 0.999), np.ones(len(errors))
        odds = np.log(errors / (1 - errors))
        for _ in range(100):
            weights = np.linalg.solve(signs.T * shares @ signs, signs.T * shares @ odds)
            misses = odds - signs @ weights
            shares = np.where(misses > 0, 0.9, 0.1) / np.maximum(np.abs(misses), 0.01)
        print(f'"{encoder.rule}": {weights.round(3).tolist()},')


def scaling() -> None:
    """Twenty modes from 64 sensors of all three directions, on a lattice tower and on a square grid."""
    rng = np.random.default_rng(0)
    print("\n| Drawing | Nodes | CPU s | Peak MB of arrays |")
    towers = [("tower", (2, 2, levels)) for levels in (50, 500, 5000, 50_000)]
    for name, sizes in towers + [("grid", (1, side, side)) for side in (14, 45, 141, 447)]:
        frame, grid = lattice(*map(np.arange, sizes))
        frame.held[grid[..., 0]] = True
        edges = np.vstack([lines(grid, axis) for axis in range(3)])
        sensors = rng.choice(grid[..., 1:].ravel(), 64, replace=False), np.eye(3)[rng.integers(3, size=64)]
        geometry = Geometry.checked([""] * 64, frame.nodes, edges, frame.held[:, :3], *sensors)
        modes = tuple(Mode(1.0 + index, 0.01, rng.standard_normal(64)) for index in range(20))
        seconds = _seconds(geometry, modes)
        tracemalloc.start()
        _seconds(replace(geometry, nodes=2 * geometry.nodes), modes)  # another drawing, so that nothing is cached
        print(f"| {name} | {grid.size} | {seconds:.3f} | {tracemalloc.get_traced_memory()[1] / 1e6:.0f} |")
        tracemalloc.stop()


def _seconds(geometry: Geometry, modes: tuple[Mode, ...]) -> float:
    start = time.process_time()
    METHODS["network"].expand(geometry, modes)
    return time.process_time() - start


def _on_channels(mode: Mode, kept: np.ndarray) -> Mode:
    deviations = None if mode.sensor_shape_std is None else mode.sensor_shape_std[kept]
    return replace(mode, complex_shape=mode.complex_shape[kept], sensor_shape_std=deviations)


def _cells(values: np.ndarray) -> str:
    return " | ".join(f"{value:.2g}" for value in values)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=60, help="of each kind of structure")
    parser.add_argument("--seed", type=int, default=2024)
    parser.add_argument("--calibrate", action="store_true", help="print the weights of the least MAC instead")
    arguments = parser.parse_args()
    if arguments.calibrate:
        tuning = [case for seed in TUNING_SEEDS for case in cases(arguments.records, seed)]
        calibrate(tuning + bunched(tuning))
    else:
        held_out = list(cases(arguments.records, arguments.seed))
        accuracy(held_out)
        certainty(held_out + bunched(held_out), "network")
        certainty(held_out + bunched(held_out), "rule")
        scaling()
