"""The paper's studies: trains what is missing in the work folder, scores it, and writes the tables and figures.

python benchmarks/paper/study.py --work DIR [--bridge DIR] [--device cuda]

Stop it at any time; the same command goes on from the last mark, also with more epochs.
"""

import argparse
import math
from pathlib import Path

import cases
import torch
from runs import GROUPS, plan, targets_of, train_in_turns

from modalfw import ModalError
from modalfw.base.threads import limited_threads
from modalfw.simulation.paper_trusses import COUNT, SAMPLES


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("--work", type=Path, required=True, help="for the weights and checkpoints, up to 9 GB")
    add("--out", type=Path, help="for the tables and figures; default: WORK/report")
    add("--page", type=Path, help="a Markdown page whose marked tables are replaced")
    add("--bridge", type=Path, help="the laboratory bridge's folder; without it, that study is left out")
    add("--epochs", type=int, default=5000, help="of the published configuration, on the trusses and on the bridge")
    add("--variant-epochs", type=int, help="of the other runs; default: as many")
    add("--minutes", type=float, default=math.inf, help="start no more training after this long; 0 only reports")
    add("--only", nargs="+", choices=GROUPS, default=GROUPS, help="train these; one process can take each at once")
    add("--no-report", action="store_true", help="only train")
    add("--trusses", type=int, default=COUNT, help="fewer, for a trial")
    add("--samples", type=int, default=SAMPLES, help="a shorter window, for a trial")
    add("--device", default="cpu")
    options = parser.parse_args()
    options.variant_epochs = options.epochs if options.variant_epochs is None else options.variant_epochs
    if not 1 <= options.variant_epochs <= options.epochs or options.trusses < 5:
        parser.error("--variant-epochs must be from 1 to --epochs, and --trusses from 5")
    return options


def study(options: argparse.Namespace) -> None:
    trusses, bridge = cases.trusses(options.trusses), options.bridge and cases.bridge(options.bridge)
    runs = plan(options.work, trusses, bridge, options.samples, options.device)
    targets = targets_of(runs, options.only, options.epochs, options.variant_epochs)
    train_in_turns(runs, targets, options.minutes)
    if not options.no_report:
        from report import write_report

        write_report(runs, options.out or options.work / "report", options.page)


if __name__ == "__main__":
    torch.set_flush_denormal(True)
    try:
        with limited_threads(1):
            study(arguments())
    except (ModalError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
