"""The layouts of `modalfw.place` against evenly spread ones: `OMP_NUM_THREADS=1 python -m benchmarks.planning`.

Each layout's sensors read a structure's six lowest true modes with some noise, and the default stages infer the shapes.
Its error is the mean 1 - MAC of the lowest four. All layouts may use the same directions and nodes. The kinds of
`HELD_OUT` are the yardstick's, on which nothing was tuned.
"""

import argparse
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.cluster.vq import kmeans
from scipy.spatial.distance import cdist

import modalfw
from benchmarks.yardstick import structures
from modalfw import Engine, Geometry, Mode, mac
from modalfw.mechanics import supports
from modalfw.simulation import STRUCTURES, match, simulate
from modalfw.simulation.structures.parts import lattice, lines

ENGINE = Engine()
READ, JUDGED, NOISE, SENSORS, EACH_SORT = 6, 4, 0.01, (4, 6, 8, 12), 5
HELD_OUT: dict[str, tuple[Callable[[Generator], structures.Structure], str]] = {
    "girder": (structures.continuous_girder, "z"),
    "plane truss": (structures.plane_truss, "z"),
    "lattice tower": (structures.lattice_tower, "xy"),
    "turbine": (lambda rng: structures.cantilever(rng, 20, 90, 0.3, bending=True, top_mass=0.6), "xy"),
    "storeys": (lambda rng: structures.cantilever(rng, 16, 50, 1.0, bending=False), "xy"),
    "suspended deck": (lambda rng: structures.suspended_deck(rng, 25), "yz"),
}


class Case(NamedTuple):
    kind: str
    drawing: Geometry  # without sensors
    axes: np.ndarray  # [3] those that may be measured, and are judged
    count: int
    frequencies_hz: np.ndarray  # [M]
    shapes: np.ndarray  # [M, N, 3] of unit mean square along the axes
    noise: np.ndarray  # [M, N, 3] that a sensor there would read

    @classmethod
    def of(cls, rng: Generator, kind: str, drawing: Geometry, axes: np.ndarray, hz: np.ndarray, shapes: np.ndarray):
        power = (shapes**2).mean(1)
        modes = np.flatnonzero(power @ axes > 0.3 * power.sum(1))[:READ]
        shapes = shapes[modes] * axes / np.sqrt(power[modes] @ axes)[:, None, None]
        count = min(rng.choice(SENSORS), max(3, (~drawing.fixed & axes).sum() // 2))
        return cls(kind, drawing, axes, int(count), hz[modes], shapes, NOISE * rng.standard_normal(shapes.shape))

    def errors(self, nodes: np.ndarray, directions: np.ndarray, engine: Engine = ENGINE) -> np.ndarray:
        """[JUDGED] each shape's 1 - MAC from these sensors. The modes are numbered, in case the engine has a model."""
        geometry = replace(self.drawing, sensor_nodes=nodes, sensor_directions=directions)
        readings = geometry.at_sensors(self.shapes + self.noise)
        stds = NOISE / np.abs(readings).max(1, keepdims=True) * np.ones(len(nodes))
        modes = tuple(
            Mode(hz, 0.01, readings[row], sensor_shape_std=stds[row], population_mode=row + 1)
            for row, hz in enumerate(self.frequencies_hz)
        )
        found = np.array([mode.shape.ravel() for mode in engine.expand(geometry, modes)])
        return 1 - mac(found, self.shapes.reshape(len(found), -1)).diagonal()[:JUDGED]

    def planned(self, from_model: bool) -> tuple[np.ndarray, list[float]]:
        """A model has the true modes, each with a fifth of the next mixed in."""
        mixed = self.shapes + 0.2 * np.roll(self.shapes, -1, 0)
        expected = [
            Mode(hz, 0.01, np.ones(1), shape=shape) for hz, shape in zip(self.frequencies_hz, mixed, strict=True)
        ]
        plan = modalfw.place(
            self.drawing,
            self.count,
            modes=JUDGED,
            directions=np.eye(3)[self.axes],
            expected=expected if from_model else None,
            engine=ENGINE,
        )
        return self.errors(plan.geometry.sensor_nodes, plan.geometry.sensor_directions), [
            mode.least_mac for mode in plan.modes
        ]


def cases(each: int, seed: int) -> Iterator[Case]:
    for number, kind in enumerate([*(kind for kind in STRUCTURES if kind != "noise"), *HELD_OUT]):
        for index in range(each):
            rng = np.random.default_rng((seed, number, index))
            if kind in HELD_OUT:
                built, axes = HELD_OUT[kind][0](rng), np.isin(list("xyz"), list(HELD_OUT[kind][1]))
                drawing = Geometry.checked((), built.nodes, built.edges, built.fixed, [], [])
                yield Case.of(rng, kind, drawing, axes, built.omega / (2 * np.pi), built.shapes.transpose(2, 0, 1))
            else:
                settings = {"load": "white", "modes": 1, "fs": 1000, "first_hz": 1, "duration_s": 0.1, "faults": False}
                record, truth = simulate((seed, number, index), structure=kind, sensors="dense", **settings)
                axes = (record.geometry.sensor_directions**2).mean(0) > 0.2
                yield Case.of(rng, kind, record.geometry.pick([]), axes, truth.frequency_hz, truth.shapes)


def slices(rng: Generator, points: np.ndarray, count: int) -> list[int]:
    """Anywhere in each equal slice of the long axis."""
    return [rng.choice(part) for part in np.array_split(_along(rng, points), count)]


def steps(rng: Generator, points: np.ndarray, count: int) -> np.ndarray:
    """At equal steps along the long axis, from any start."""
    return _along(rng, points)[((np.arange(count) + rng.random()) * len(points) / count).astype(int)]


def farthest(rng: Generator, points: np.ndarray, count: int) -> list[int]:
    """Each as far as can be from those before it."""
    chosen = [int(rng.integers(len(points)))]
    while len(chosen) < count:
        chosen.append(int(cdist(points, points[chosen]).min(1).argmax()))
    return chosen


def centres(rng: Generator, points: np.ndarray, count: int) -> list[int]:
    """At the centres of compact regions, by k-means."""
    return cdist(kmeans(points, points[slices(rng, points, count)])[0], points).argmin(1)


SORTS = slices, steps, farthest, centres


def even_errors(case: Case) -> np.ndarray:
    """[sorts, EACH_SORT, modes] the axes share the sensors equally."""
    rng, axes, errors = np.random.default_rng(0), np.flatnonzero(case.axes), []
    for sort in np.repeat(SORTS, EACH_SORT):
        nodes, directions = [], []
        for axis, share in zip(rng.permutation(axes), np.array_split(range(case.count), len(axes)), strict=True):
            free = np.flatnonzero(~case.drawing.fixed[:, axis])
            chosen = free[sort(rng, case.drawing.nodes[free], len(share))]
            nodes, directions = [*nodes, *chosen], directions + [np.eye(3)[axis]] * len(chosen)
        errors.append(case.errors(np.array(nodes), np.array(directions)))
    return np.reshape(errors, (len(SORTS), EACH_SORT, -1))


def _along(rng: Generator, points: np.ndarray) -> np.ndarray:
    return np.lexsort([rng.random(len(points)), points[:, np.ptp(points, axis=0).argmax()]])


def layouts(each: int, seed: int) -> None:
    rows, reached = defaultdict(list), []
    for case in cases(each, seed):
        even, (errors, least_macs), from_model = even_errors(case), case.planned(False), case.planned(True)[0]
        beaten = [(one.mean() < even.mean(2)).mean(1) for one in (errors, from_model)]
        by_logs = (np.log(errors).mean() < np.log(even).mean(2)).mean()
        ratio = np.log(errors.mean() / np.median(even.mean(2)))
        source = "the yardstick's" if case.kind in HELD_OUT else "the simulator's"
        drawn = "~with supports" if supports(case.drawing.fixed).any() else "~without supports"
        for group in case.kind, f"all of {source}", f"~{case.count:2} sensors", drawn, "~all":
            rows[group].append([*beaten[0], beaten[0].mean(), by_logs, beaten[1].mean(), ratio])
        reached += [1 - error >= least for error, least in zip(errors, least_macs, strict=False)]
    sorts = " | ".join(sort.__name__ for sort in SORTS)
    print(
        f"| Even layouts beaten % | Structures | {sorts} | All | By geometric mean | From a model | Error over theirs |"
    )
    for group in sorted(rows, key=lambda group: group * group.startswith(("~", "all"))):
        *shares, ratio = np.mean(rows[group], 0)
        cells = " | ".join(f"{100 * share:.0f}" for share in shares)
        print(f"| {group.lstrip('~')} | {len(rows[group])} | {cells} | {np.exp(ratio):.2f} |")
    print(f"\n{np.mean(reached):.0%} of the shapes reached the least MAC that their plan expected.")


def durations(records: int, seed: int) -> None:
    """The scatter of the lowest mode's damping, in records as long as the plan says."""
    print("\n| Damping % | Asked for % | Seconds | Measured % |")
    for damping, precision in (0.01, 0.15), (0.03, 0.1):
        settings = {"structure": "beam", "load": "white", "sensors": 4, "fs": 50.0, "first_hz": 2.0, "noise": 0.05}
        drawing, misses = simulate(seed, **settings).record, []
        seconds = modalfw.place(drawing, 4, frequency_hz=2.0, damping=damping, precision=precision).duration_s
        for index in range(records):
            record, truth = simulate((seed, index), **settings, duration_s=seconds, damping=damping, faults=False)
            if truth.excited[0] and (found := match(truth, ENGINE.identify(record).modes).get(0)):
                misses.append(found.damping_ratio / damping - 1)
        print(
            f"| {100 * damping:g} | {100 * precision:g} | {seconds} | {100 * np.sqrt(np.mean(np.square(misses))):.1f} |"
        )


def timings() -> None:
    print("\n| Nodes of a plate | Sensors | CPU s |")
    for side, count in (7, 6), (20, 24), (141, 24), (447, 24), (141, 100):
        frame, grid = lattice(np.arange(side), np.arange(side), np.zeros(1))
        frame.held[grid[[0, -1]]] = True
        drawing = {
            "nodes": frame.nodes,
            "edges": np.vstack([lines(grid, 0), lines(grid, 1)]),
            "fixed": frame.held[:, :3],
        }
        start = time.process_time()
        modalfw.place(drawing, count, directions="z", engine=ENGINE)
        print(f"| {grid.size} | {count} | {time.process_time() - start:.2f} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--structures", type=int, default=8, help="of each kind")
    parser.add_argument("--seed", type=int, default=2024)
    arguments = parser.parse_args()
    layouts(arguments.structures, arguments.seed)
    durations(40, arguments.seed)
    timings()
