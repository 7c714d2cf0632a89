"""Planned surveys against the yardstick's own: `OMP_NUM_THREADS=1 python -m benchmarks.planning_surveys`.

Each structure is recorded once on all its nodes, under white noise. A layout picks its channels from that record, and
the default stages identify them. Its error is the mean 1 - MAC of the scored modes, where a missed one counts as 1.
That mixes the layout's doing with the record's, so each also reads the true modes, as in `planning.py`.
`place` gets the bare drawing, the number of sensors and their directions. Nothing was tuned on these structures.
"""

import argparse
import tempfile
from collections.abc import Callable

import numpy as np
from numpy.random import Generator

import modalfw
from benchmarks import planning
from benchmarks.yardstick import scoring
from benchmarks.yardstick.families.populations import siblings
from benchmarks.yardstick.families.textbook import ambient, tower, traffic
from benchmarks.yardstick.structures import Structure
from benchmarks.yardstick.survey import Case, Sensors, Survey, sensors_on, spread_sensors
from modalfw import Engine, Record

SECONDS, NOISE, RIVALS, MEMBERS = 300, 0.1, 10, 60


def layout_errors(family: Callable[[Generator], Case], rng: Generator, engine: Engine) -> np.ndarray:
    """[1 + RIVALS, 2] the plan's, and then those of spread layouts: from the record, and from the true modes."""
    drawn, known = family(rng)
    built = Structure(
        drawn["nodes"], drawn["edges"], drawn["fixed"], 2 * np.pi * known["frequency_hz"], known["shapes"]
    )
    directions = np.eye(3)[known["axes"]]
    everywhere = sensors_on(range(len(built.nodes)), directions)
    survey = Survey(built, known["damping_ratio"], everywhere, int(drawn["fs"]))
    whole, truth = survey.under_white_noise(rng, SECONDS, NOISE)

    def error(sensors: Sensors) -> float:
        channels = len(directions) * sensors.nodes + (sensors.directions @ directions.T).argmax(1)
        picked = {"sensor_nodes": sensors.nodes, "sensor_directions": sensors.directions}
        record = Record(**whole | picked | {"acceleration": whole["acceleration"][:, channels]})
        modes = engine.identify(record).to_dict()["modes"]
        found = scoring.match(truth | {"sensor_shapes": truth["sensor_shapes"][channels]}, modes)
        scored = np.flatnonzero(truth["scored"])
        return np.mean([scoring.errors(truth, at, modes[found[at]]).shape if at in found else 1 for at in scored])

    spread = [spread_sensors(rng, built, directions) for _ in range(RIVALS)]
    drawing = {part: drawn[part] for part in ("nodes", "edges", "fixed")}
    plan = modalfw.place(drawing, len(spread[0].nodes), directions=directions, engine=engine).geometry
    true = known["frequency_hz"], known["shapes"].transpose(2, 0, 1)
    case = planning.Case.of(rng, "", plan.pick([]), known["axes"], *true)
    layouts = Sensors(plan.sensor_nodes, plan.sensor_directions), *spread
    return np.array([(error(one), case.errors(*one, engine).mean()) for one in layouts])


def main(count: int, seed: int) -> None:
    def generator(index: int) -> Generator:
        return np.random.default_rng([seed, index])

    with tempfile.TemporaryDirectory() as folder:
        modalfw.training.fit((Record(**siblings(generator(count + one))[0]) for one in range(MEMBERS)), folder)
        alone, together = Engine(), Engine(model=folder)
    print("| Structures | Beaten % from true modes | From records | The plan's error from records | Theirs |")
    for name, family, engine in (
        ("Trusses", ambient, alone),
        ("Towers", tower, alone),
        ("Girders", traffic, alone),
        ("Siblings", siblings, alone),
        ("Siblings, with `--model`", siblings, together),
    ):
        errors = np.array([layout_errors(family, generator(index), engine) for index in range(count)])
        own, theirs = errors[:, :1], errors[:, 1:]
        by_records, by_modes = 100 * (own < theirs).mean((0, 1))
        medians = f"{np.median(own[..., 0]):.2g} | {np.median(theirs[..., 0]):.2g}"
        print(f"| {name} | {by_modes:.0f} | {by_records:.0f} | {medians} |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--structures", type=int, default=20, help="of each kind")
    parser.add_argument("--seed", type=int, default=2024)
    arguments = parser.parse_args()
    main(arguments.structures, arguments.seed)
