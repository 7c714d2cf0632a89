"""What each learned part is worth.

    python benchmarks/ablation.py WORK [--count N] [--structures N]

It scores the shipped weights with each stage replaced in turn, on simulated records that no training saw. It also
trains the gates in WORK on fewer structures than the shipped ones saw: with every loss, and without each. Finished
training is reused.
"""

import argparse
import os
import time
from dataclasses import replace
from pathlib import Path

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

from modalfw import Engine
from modalfw.simulation import score, simulate
from modalfw.training import train
from modalfw_plugins.decomposers.set_transformer import recipe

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


def train_gates(work: Path, structures: int) -> dict[str, Path]:
    """The model folder of each variant."""
    models = {f"Gates trained on {structures} structures": (work / "every-loss", {})}
    models |= {f"The same without `{loss}`": (work / f"without-{loss}", {loss: 0}) for loss in LOSSES}
    if not (work / "trained").exists():
        examples = recipe.examples(Engine(), 0, structures)
        for folder, weights in models.values():
            train(Engine(), examples, folder, replace(recipe.settings(0), loss_weights=weights), resume=True)
        (work / "trained").touch()
    return {name: folder for name, (folder, _) in models.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("work", type=Path)
    parser.add_argument("--count", type=int, default=400)
    parser.add_argument("--structures", type=int, default=300)
    arguments = parser.parse_args()
    cases = [simulate((STREAM, index)) for index in range(arguments.count)]
    trained = train_gates(arguments.work, arguments.structures)
    variants = VARIANTS | {name: {"model": folder} for name, folder in trained.items()}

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
