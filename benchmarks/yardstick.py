"""Scores the default pipeline beside pyOMA2 and KOMA on a yardstick.

    python benchmarks/yardstick.py YARDSTICK WORK --peers-python PYTHON [--seed N] [--count N]

YARDSTICK is a folder with make.py, score.py and peers.py. Every tool runs on one thread, and its CPU time covers
reading, identifying and writing, without start-up. The exit status is 1 if a target is missed.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from pathlib import Path

os.environ |= dict.fromkeys(["OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"], "1")

import modalfw

FAMILIES = ("paper", "traffic", "ambient", "tower", "silence")
PEERS = {"pyoma2": "pyOMA2", "koma": "KOMA"}
LEAST_GAIN = {"paper": 10, "traffic": 5, "ambient": 1 / 1.1, "tower": 1 / 1.1}  # in frequency and damping error
COLUMNS = {
    "found_pct": ("Found %", ".1f"),
    "spurious_per_record": ("Spurious a record", ".2f"),
    "frequency_error_pct": ("Frequency error %", "#.3g"),
    "damping_error_pct": ("Damping error %", "#.3g"),
    "shape_error": ("1 - MAC", ".5f"),
    "frequency_coverage_pct": ("Frequency covered %", ".0f"),
    "damping_coverage_pct": ("Damping covered %", ".0f"),
    "cpu_ms": ("CPU ms a record", ".0f"),
}


def last_line(*command: object) -> str:
    return subprocess.run(list(map(str, command)), check=True, capture_output=True, text=True).stdout.splitlines()[-1]


def make_records(yardstick: Path, folder: Path, seed: int, count: int) -> None:
    if not folder.exists():
        subprocess.run(
            [sys.executable, yardstick / "make.py", folder, f"--seed={seed}", f"--count={count}"], check=True
        )


def identify_folder(engine: modalfw.Engine, records: Path, out: Path) -> float:
    """CPU seconds a record."""
    paths = sorted(records.glob("*.npz"))
    engine.identify(modalfw.read(paths[0]))
    start = time.process_time()
    for path in paths:
        engine.identify(modalfw.read(path)).save(out / f"{path.stem}.json")
    return (time.process_time() - start) / len(paths)


def scored(yardstick: Path, truth: Path, results: Path) -> dict[str, float]:
    return json.loads(last_line(sys.executable, yardstick / "score.py", truth, results, "--json"))


def missed_targets(family: str, ours: dict[str, float], peers: dict[str, dict[str, float]]) -> list[str]:
    if family == "silence":
        return ["spurious"] * (ours["spurious_per_record"] > 0)
    gain = {key: min(peer[key] for peer in peers.values()) / ours[key] for key in list(COLUMNS)[2:5]}
    met = {
        "found": ours["found_pct"] >= max(95 * (family == "paper"), *(peer["found_pct"] for peer in peers.values())),
        "spurious": ours["spurious_per_record"] <= 0.1,
        "frequency": gain["frequency_error_pct"] >= LEAST_GAIN[family],
        "damping": gain["damping_error_pct"] >= LEAST_GAIN[family],
        "shape": gain["shape_error"] >= 3,
        "coverage": all(90 <= ours[f"{name}_coverage_pct"] <= 99 for name in ("frequency", "damping")),
        "speed": peers["koma"]["cpu_ms"] >= 3 * ours["cpu_ms"],
    }
    return [name for name, holds in met.items() if not holds]


def row(family: str, tool: str, figures: dict[str, float]) -> str:
    cells = [format(figures[key], style) if key in figures else "" for key, (_, style) in COLUMNS.items()]
    return f"| {family} | {tool} | {' | '.join(cells)} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("yardstick", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("--peers-python", required=True, help="a Python with pyOMA_2 and koma-python")
    parser.add_argument("--seed", type=int, default=2027)
    parser.add_argument("--count", type=int, default=40)
    arguments = parser.parse_args()
    folder = arguments.work / f"seed-{arguments.seed}-count-{arguments.count}"
    make_records(arguments.yardstick, folder, arguments.seed, arguments.count)

    engine, missed = modalfw.Engine(), []
    lines = [f"| Family | Tool | {' | '.join(title for title, _ in COLUMNS.values())} |", "|---" * 10 + "|"]
    for family in FAMILIES:
        figures = {}
        for tool in ("modalfw", *PEERS):
            out = folder / tool / family
            if tool == "modalfw":
                seconds = identify_folder(engine, folder / family, out)
            else:
                seconds = float(
                    last_line(arguments.peers_python, arguments.yardstick / "peers.py", tool, folder / family, out)
                )
            figures[tool] = scored(arguments.yardstick, folder / f"{family}.truth", out) | {"cpu_ms": 1e3 * seconds}
            lines.append(row(family, PEERS.get(tool, "**modalfw**"), figures[tool]))
        missed += [f"{family} {target}" for target in missed_targets(family, figures.pop("modalfw"), figures)]
    lines += [
        "",
        f"Seed {arguments.seed}, {arguments.count} records a family. Missed: {', '.join(missed) or 'nothing'}.",
    ]
    print(*lines, sep="\n")
    sys.exit(bool(missed))


if __name__ == "__main__":
    main()
