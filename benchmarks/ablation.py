"""What each learned part is worth.

    python benchmarks/ablation.py WORK [--count N]

It rebuilds the default weights in WORK, trains the decomposer again without each of its losses, and scores every
variant on simulated records that no training saw. Finished training is reused.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path
from shutil import copyfile

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

from modalfw import Engine
from modalfw.simulation import score, simulate
from modalfw.training import train
from modalfw.weights import weights_file
from modalfw_plugins.rebuild import RECIPES, trained_stages

STREAM = 90_210
LOSSES = ("likelihood-support", "reconstruction", "modal-orthogonality", "spectral-independence")
VARIANTS = {
    "Default": {},
    "Set Transformer untrained": {"options": {"set-transformer": {"untrained_seed": 0}}},
    "Threshold gating in its place": {"options": {"set-transformer": {"rule": "threshold"}}},
    "Decomposer `ssi`": {"decomposer": "ssi"},
    "Estimator `none`": {"estimator": "none"},
    "GraphSAGE untrained (also: without its one loss)": {"options": {"graphsage": {"untrained_seed": 0}}},
    "The shape prior alone in its place": {"options": {"graphsage": {"rule": "prior"}}},
    "Imputer `spline`, no shape encoder": {"imputer": "spline", "shape_encoder": "none"},
    "Feature Propagation, no shape encoder": {"shape_encoder": "none"},
}


def train_all(work: Path) -> None:
    if (work / "trained").exists():
        return
    for examples in trained_stages(work / "default", seed=0):
        for loss in LOSSES if examples.stage == "decomposer" else ():
            settings = replace(RECIPES["decomposer"].settings(0), loss_weights={loss: 0})
            train(Engine(), examples, work / f"without-{loss}", settings, resume=True)
    for loss in LOSSES:
        copyfile(*(weights_file(work / name, "graphsage") for name in ("default", f"without-{loss}")))
    (work / "trained").touch()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--count", type=int, default=500)
    arguments = parser.parse_args()
    train_all(arguments.work)
    cases = [simulate((STREAM, index)) for index in range(arguments.count)]
    variants = {name: {"model": arguments.work / "default", **settings} for name, settings in VARIANTS.items()}
    variants |= {f"Gates trained without `{loss}`": {"model": arguments.work / f"without-{loss}"} for loss in LOSSES}

    lines = [
        "| Variant | Found % | Spurious a record | Frequency error % | Damping error % | 1 - MAC | CPU ms a record |",
        "|---" * 7 + "|",
    ]
    for name, settings in variants.items():
        engine, start = Engine(**settings), time.process_time()
        trials = [(truth, engine.identify(record).modes) for record, truth in cases]
        milliseconds, got = 1e3 * (time.process_time() - start) / len(cases), score(trials)
        lines.append(
            f"| {name} | {got.found_pct:.1f} | {got.spurious_per_record:.3f} | {got.frequency_error_pct:.3f} "
            f"| {got.damping_error_pct:.1f} | {got.shape_error:.4f} | {milliseconds:.0f} |"
        )
        if name == "Default":
            covered = f"{got.frequency_coverage_pct:.0f} % in frequency and {got.damping_coverage_pct:.0f} % in damping"
    lines += ["", f"{len(cases)} records. The default's 95 % intervals cover the truth for {covered}."]
    print(*lines, sep="\n")


if __name__ == "__main__":
    main()
