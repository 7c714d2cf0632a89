"""Times the fused losses against batched and compiled torch, and writes the table to benchmarks/results.

    python benchmarks/ops.py [--device cuda] [--size B,N,P,T ...]

The exit status is 1 if a target is missed.
"""

import argparse
import os
import sys
from collections.abc import Iterator
from itertools import groupby
from pathlib import Path

import torch

from modalfw.base.atomic_files import atomic_write
from modalfw.profiling import LossTiming, Size, compare_losses, measure_machine

PAPER, FEW_NODES, LARGE = Size(64, 50, 7, 2000), Size(64, 8, 7, 2000), Size(256, 200, 12, 16384)
SIZES = {
    "cpu": [PAPER, FEW_NODES, Size(16, 30, 5, 4096), Size(8, 200, 12, 16384), Size(32, 100, 20, 3001)],
    "cuda": [PAPER, LARGE],
}
LEAST_SPEEDUP = {"cpu": {"compiled": 3}, "cuda": {"compiled": 2, "batched": 5}}
LEAST_PAPER_SPEEDUP = 5  # of reconstruction on the CPU, on compiled
LEAST_ROOFLINE_SHARE = 0.7  # of reconstruction on CUDA, at the large size
HEADER = [
    "| Loss | B,N,P,T | Fused, ms | Batched, ms | Compiled, ms | Gain on batched | Gain on compiled "
    "| Peak MB, fused / batched / compiled | Share of roofline | Spread | Target |",
    "|---" * 11 + "|",
]


def meets_target(rows: dict[str, LossTiming], device: str) -> bool:
    fused = rows["fused"]
    if (device, fused.loss, fused.size) == ("cuda", "reconstruction", LARGE):
        target_bytes = 4 * LARGE.records * LARGE.nodes * LARGE.length
        if fused.roofline_share < LEAST_ROOFLINE_SHARE or fused.peak_bytes > target_bytes / 4:
            return False
    if (device, fused.loss, fused.size) == ("cpu", "reconstruction", PAPER):
        return rows["compiled"].fused_speedup >= LEAST_PAPER_SPEEDUP
    return all(rows[method].fused_speedup >= least for method, least in LEAST_SPEEDUP[device].items())


def table_row(rows: dict[str, LossTiming], device: str) -> str:
    fused = rows["fused"]
    cells = [
        fused.loss + ", graph replay" * fused.cuda_graph,
        str(fused.size),
        *(f"{1e3 * row.seconds:.3f}" for row in rows.values()),
        *(f"{rows[method].fused_speedup:.1f}" for method in ("batched", "compiled")),
        " / ".join(f"{row.peak_bytes / 1e6:.1f}" for row in rows.values()),
        f"{fused.roofline_share:.0%}",
        f"{max(row.spread for row in rows.values()):.0%}",
        "met" if meets_target(rows, device) else "MISSED",
    ]
    return f"| {' | '.join(cells)} |"


def report(device: str, sizes: list[Size], thread_counts: list[int], seconds: float) -> Iterator[str]:
    yield f"# Fused losses on {device.upper()}"
    yield ""
    yield "Written by `python benchmarks/ops.py`. Medians of forward plus backward in float32; see docs/kernels.md."
    for threads in thread_counts:
        torch.set_num_threads(threads)
        machine = measure_machine(device)
        yield from ["", str(machine), "", *HEADER]
        for size in sizes:
            timings = compare_losses(size, machine, seconds=seconds)
            for _, group in groupby(timings, lambda row: (row.loss, row.cuda_graph)):
                yield table_row({row.method: row for row in group}, device)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=SIZES, default="cpu")
    parser.add_argument("--size", type=Size.parse, action="append")
    parser.add_argument("--threads", type=int, action="append", help="default: one, then all")
    parser.add_argument("--seconds", type=float, default=1.5, help="of timing, for each row")
    parser.add_argument("--out", type=Path, help="default: benchmarks/results/ops_DEVICE.md; - only prints")
    options = parser.parse_args()
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    thread_counts = options.threads or (sorted({1, cores}) if options.device == "cpu" else [1])
    text = ""
    for line in report(options.device, options.size or SIZES[options.device], thread_counts, options.seconds):
        print(line, flush=True)
        text += line + "\n"
    if options.out != Path("-"):
        with atomic_write(options.out or Path(__file__).parent / "results" / f"ops_{options.device}.md") as file:
            file.write(text.encode())
    return int("MISSED" in text)


if __name__ == "__main__":
    sys.exit(main())
