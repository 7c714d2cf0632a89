"""Scores modalfw's defaults beside pyOMA2 and KOMA, and prints Markdown. The exit status is 1 if a target is missed."""

import os

# Read when the libraries load, here and in the peers' processes.
os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")
os.environ |= {"TQDM_DISABLE": "1", "MPLBACKEND": "Agg"}

import argparse
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path

import numpy as np

import modalfw

from . import halves, signing, tables, targets, verdicts
from .families import FAMILIES, GROUPS, HARD, POPULATIONS
from .scoring import Figures, score
from .workspace import Workspace

ROOT = Path(__file__).resolve().parents[2]
OURS = "modalfw"
ByFamily = dict[str, dict[str, Figures]]  # and then by tool


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks.yardstick", description=__doc__)
    add, usual = parser.add_argument, [family for family in FAMILIES if family not in (*POPULATIONS, "forced")]
    add("--seed", type=int, default=7027, help="default: %(default)s")
    add("--count", type=int, default=40, help="records a family; default: %(default)s")
    add("--families", nargs="+", choices=FAMILIES, default=usual, help="default: all but forced and the populations")
    add("--tools", nargs="+", choices=tables.TOOLS, default=list(tables.TOOLS), help="default: all")
    add("--repeat-peers", action="store_true", help="run the peers although the work folder has their results")
    add("--halves", nargs="+", type=Path, metavar="RECORD", help="only compare the halves of these measured records")
    add("--work", type=Path, default=ROOT / "out" / "yardstick", metavar="DIR", help="default: out/yardstick")
    add("--peers-python", type=Path, default=ROOT / ".venv-peers" / "bin" / "python", metavar="PYTHON")
    options = parser.parse_args()
    if options.count < 1 or options.seed < 0:
        parser.error("--count must be 1 or more, and --seed 0 or more")
    return options


def run_ours(workspace: Workspace, families: list[str]) -> None:
    engine = modalfw.Engine()

    def identify(record: Path, result: Path) -> None:
        try:
            engine.identify(modalfw.read(record)).save(result)
        except modalfw.InputError as error:
            print(f"{record.name}: {error}", file=sys.stderr)

    for family in families:
        workspace.run(OURS, family, identify)


def run_peer(workspace: Workspace, tool: str, options: argparse.Namespace) -> None:
    families = [family for family in options.families if options.repeat_peers or not workspace.has_run(tool, family)]
    if not families:
        return
    if not options.peers_python.exists():
        sys.exit(f"There is no {options.peers_python}. `make benchmark` installs the peers; --tools {OURS} needs none.")
    command = [options.peers_python.absolute(), "-m", f"{__package__}.peers", tool, workspace.folder, *families]
    subprocess.run(command, cwd=ROOT, stdout=sys.stderr, check=True)


def print_halves(paths: list[Path]) -> bool:
    """True if a target is missed."""
    engine = modalfw.Engine()
    figures = halves.score(
        [
            engine.identify(modalfw.Record(half, whole.fs)).to_dict()["modes"]
            for half in np.array_split(whole.acceleration, 2)
        ]
        for whole in map(modalfw.read, paths)
    )
    print(tables.figure_table(figures))
    return bool(targets.missed(targets.HALVES, figures))


def print_families(figures: ByFamily, signed: ByFamily) -> None:
    for title, group in GROUPS.items():
        if shown := {name: figures[name] for family in group if (name := family.__name__) in figures}:
            print(f"\n## {title}\n\n{tables.family_table(shown)}")
    print(f"\n## Every mode, and its doubts\n\n{tables.family_table(signed)}")


def print_judgement(workspace: Workspace, figures: ByFamily, signed: ByFamily) -> bool:
    """Print modalfw's verdicts and the targets that it misses; true if there are any."""
    misses = []
    for family, tools in (signed | figures).items():
        wanted = targets.family_targets(family, {tool: own for tool, own in tools.items() if tool != OURS})
        misses += [(family, target, tools[OURS]) for target in targets.missed(wanted, tools[OURS])]
    if judged := [mode for family in figures for mode in verdicts.verdicts(workspace.outcomes(OURS, family))]:
        doubts = verdicts.doubt_figures(judged)
        misses += [("all", target, doubts) for target in targets.missed(targets.VERDICTS, doubts)]
        print(f"\n## Doubts and confidence, over {len(judged)} reported modes\n\n{tables.figure_table(doubts)}")
        print(f"\n{tables.calibration_table(verdicts.calibration(judged))}")
    print(f"\n## Targets missed\n\n{tables.missed_table(misses) if misses else 'None.'}")
    return bool(misses)


def main() -> None:
    options = arguments()
    if options.halves:
        sys.exit(print_halves(options.halves))
    workspace = Workspace(options.work.resolve() / f"seed-{options.seed}-count-{options.count}")
    for family in options.families:
        workspace.write_records(family, options.seed, options.count)
    for tool in options.tools:
        if tool == OURS:
            run_ours(workspace, options.families)
        else:
            run_peer(workspace, tool, options)

    def scored(scorer: Callable[..., Figures], families: list[str]) -> ByFamily:
        return {
            family: {
                tool: scorer(workspace.outcomes(tool, family)) | {"cpu_ms": workspace.cpu_ms(tool, family)}
                for tool in options.tools
            }
            for family in families
        }

    figures = scored(score, [family for family in options.families if FAMILIES[family] not in HARD])
    signed = scored(signing.score, options.families)
    print(f"Seed {options.seed}, {options.count} records a family.")
    print_families(figures, signed)
    sys.exit(OURS in options.tools and print_judgement(workspace, figures, signed))


if __name__ == "__main__":
    main()
