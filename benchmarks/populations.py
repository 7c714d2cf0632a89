"""What a population is worth. `python -m benchmarks.populations STEP... [--seed N] [--kinds KIND...]`

gain       fits on 100 records of each kind, and scores those and 30 more, alone and with the model
ablation   the same fit without each stage and each loss, scored on the 30
tuning     fine-tunes the decomposer on the glimpses, and scores the weights that `fit` keeps
kernels    a training step with the fused loss and without
scaling    time and memory of `modalfw fit` on 100 and 1,000 records
bridge     the laboratory bridge's vehicle tests, with all its tests as the population; needs --data
"""

import argparse
import json
import os
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import numpy as np

import modalfw
from modalfw.base.threads import limited_threads
from modalfw.simulation import DESIGNS, simulate_member
from modalfw_plugins.populations.elastic.training import Trainer

from .yardstick import families, scoring

MEMBERS, NEWCOMERS = 100, 30
ABLATIONS = {
    "Everything": {},
    "`ssi` for the Set Transformer": {"decomposer": "ssi"},
    "`spline` for Feature Propagation": {"imputer": "spline"},
    "No message passing in GraphSAGE": {"options": {"shared-modes": {"message_passing": False}}},
    "No network: uniform sections": {"options": {"shared-modes": {"steps": 0}}},
    **{
        f"No `{name}`": {"loss_weights": {f"population:{name}": 0}}
        for name in ("reconstruction", "resonance", "plain-sections")
    },
}


@cache
def member(kind, seed, index):
    """A record, and its truth as the yardstick scores it."""
    if kind in families.POPULATIONS:
        arrays, truth = families.draw(kind, seed, index)
        return modalfw.Record(**arrays), truth
    record, true = simulate_member(seed, index, structure=kind)
    truth = {
        "frequency_hz": true.frequency_hz,
        "damping_ratio": true.damping_ratio,
        "shapes": true.shapes.transpose(1, 2, 0),
        "sensor_shapes": true.sensor_shapes.T,
        "axes": true.observed_axes,
        "scored": np.arange(len(true.frequency_hz)) < 4,
        "damaged": bool(len(true.damage_at)),
    }
    for place in true.damage_at:  # within a sixth of the length, like half of one span in three
        low, high = record.geometry.nodes.min(0), record.geometry.nodes.max(0)
        truth |= {"damage_at": place.clip(low, high), "damage_within_m": (high - low).max() / 6}
    return record, truth


def outcomes(kind, seed, indices, engine):
    return [(truth, engine.identify(record).to_dict()) for record, truth in (member(kind, seed, i) for i in indices)]


def fitted(kind, seed, **settings):
    """An engine with the model, and the CPU seconds of the fit."""
    records = [member(kind, seed, index)[0] for index in range(MEMBERS)]
    with TemporaryDirectory() as folder:
        start = time.process_time()
        modalfw.training.fit(records, folder, **settings)
        return modalfw.Engine(model=folder), time.process_time() - start


def row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def gain(seed, kinds):
    row(
        "Kind",
        "1 - MAC alone",
        "Members",
        "Newcomers",
        "Gain",
        "Gain at hidden sensors",
        "Found %",
        "Spurious",
        "Frequency %",
        "Damping %",
        "Coverage %",
        "Damaged flagged %",
        "Sound flagged %",
        "Placed %",
        "Damaged, frequency q3 %",
        "Fit s",
    )
    for kind in kinds or (*families.POPULATIONS, *DESIGNS):
        engine, seconds = fitted(kind, seed)
        alone, own = (outcomes(kind, seed, range(MEMBERS + NEWCOMERS), one) for one in (modalfw.Engine(), engine))
        before, after, members, newcomers = map(scoring.score, (alone, own, own[:MEMBERS], own[MEMBERS:]))
        together, single = engine.stages["population"].families[0].hidden_errors or (np.nan, np.nan)
        row(
            kind,
            *(f"{one['shape_error']:.2g}" for one in (before, members, newcomers)),
            f"{before['shape_error'] / after['shape_error']:.3g}",
            f"{single / together:.3g}",
            *(
                f"{before[key]:{form}} → {after[key]:{form}}"
                for key, form in (
                    ("found_pct", ".1f"),
                    ("spurious_per_record", ".2f"),
                    ("frequency_error_pct", ".2f"),
                    ("damping_error_pct", ".1f"),
                )
            ),
            f"{after['frequency_coverage_pct']:.1f}, {after['damping_coverage_pct']:.1f}",
            *(
                f"{after.get(f'{key}_pct', np.nan):.3g}"
                for key in ("damaged_flagged", "healthy_flagged", "damage_located", "damaged_frequency_q3")
            ),
            f"{seconds:.0f}",
        )


def ablation(seed, kinds):
    kinds = kinds or ("siblings", "truss", "building")
    row("1 - MAC on newcomers", *kinds)
    for title, settings in ABLATIONS.items():
        newcomers = (
            outcomes(kind, seed, range(MEMBERS, MEMBERS + NEWCOMERS), fitted(kind, seed, **settings)[0])
            for kind in kinds
        )
        row(title, *(f"{scoring.score(one)['shape_error']:.2g}" for one in newcomers))


def tuning(seed, kinds):
    row("Kind", "Found % and spurious, shipped", "Fine-tuned", "The count of clear modes")
    for kind in kinds or ["glimpses"]:
        records = [member(kind, seed, index)[0] for index in range(MEMBERS)]
        with TemporaryDirectory() as folder:
            fit = modalfw.training.fit(records, folder, stages=["decomposer"])
            engines = modalfw.Engine(), modalfw.Engine(model=folder)
        scores = (scoring.score(outcomes(kind, seed, range(MEMBERS), engine)) for engine in engines)
        cells = (f"{one['found_pct']:.1f}, {one['spurious_per_record']:.2f}" for one in scores)
        row(kind, *cells, fit.untrained.get("decomposer", "did not fall"))


def kernels(seed, kinds):
    row("Kind", "A step with plain torch, ms", "With the fused loss")
    for kind in kinds or ["siblings"]:
        spent, run = {"off": [], "cpu": []}, Trainer.run

        def in_turn(trainer, rates, spent=spent, run=run):
            for index in range(0, len(rates), 8):
                switch, part = min(spent, key=lambda one: len(spent[one])), rates[index : index + 8]
                with modalfw.ops.use_kernels(switch):
                    start = time.process_time()
                    run(trainer, part)
                    spent[switch].append((time.process_time() - start) / len(part))

        with mock.patch.object(Trainer, "run", in_turn):
            fitted(kind, seed)
        row(kind, *(f"{1e3 * np.median(times):.2f}" for times in spent.values()))


def scaling(seed, kinds):
    row("Kind", "Records", "CPU s", "Peak MB")
    for kind in kinds or families.POPULATIONS:
        with TemporaryDirectory() as folder:
            for done, count in ((0, MEMBERS), (MEMBERS, 10 * MEMBERS)):
                for index in range(done, count):
                    member.__wrapped__(kind, seed, index)[0].save(f"{folder}/records/{index:04d}.npz")
                command = [sys.executable, "-m", "modalfw", "fit", f"{folder}/records", "--out", f"{folder}/{count}"]
                usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)[2]
                row(kind, count, f"{usage.ru_utime + usage.ru_stime:.0f}", usage.ru_maxrss // 1024)


def bridge(folder):
    """A mode counts if it lies within 8 % of the reference, with a MAC over 0.9 with the finite-element shape."""
    reference = json.loads((folder / "reference.json").read_text())
    records = {name: modalfw.read(folder / f"{name}.npz") for name in reference["tests"]}
    with TemporaryDirectory() as model:
        modalfw.training.fit(list(records.values()), model)
        engines = modalfw.Engine(), modalfw.Engine(model=model)
    row("Test", "Load", "State", "MAC alone", "With the population", "Unusual")
    for name, record in records.items():
        results = [engine.identify(record) for engine in engines]
        macs = [
            [
                max(
                    (
                        modalfw.mac(mode.shape[:, 2], np.array(known["fe_shape"])[:, 2])
                        for mode in result.modes
                        if abs(mode.frequency_hz / known["frequency_hz"] - 1) < 0.08
                    ),
                    default=0,
                )
                for known in reference["modes"]
            ]
            for result in results
        ]
        row(
            name,
            *reference["tests"][name].values(),
            *np.round(macs, 4),
            results[1].population and results[1].population.unusual,
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("steps", nargs="+", choices=["gain", "ablation", "tuning", "kernels", "scaling", "bridge"])
    parser.add_argument("--seed", type=int, default=7027)
    parser.add_argument("--kinds", nargs="+")
    parser.add_argument("--data", type=Path, help="the folder of the laboratory bridge's tests")
    arguments = parser.parse_args()
    import torch  # noqa: F401 (first, so that its threads are limited too)

    with limited_threads(1):
        for step in arguments.steps:
            bridge(arguments.data) if step == "bridge" else globals()[step](arguments.seed, arguments.kinds)
