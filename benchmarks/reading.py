"""Wall-clock time to read a large CSV file, beside pyarrow alone. It needs 1 GB of disk and 4 GB of memory."""

import argparse
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pyarrow as pa
from pyarrow import csv

from modalfw.profiling.machine import measure_machine

CHANNELS, BLOCK_ROWS, FS = 16, 100_000, 200
READERS = {
    "`pyarrow.csv.read_csv`": ("from pyarrow import csv", "csv.read_csv(path)"),
    "`modalfw.read`": ("import pandas, modalfw.io.read, modalfw_plugins.readers.delimited", "modalfw.read(path)"),
}
TIMER = """
import resource, sys, time
{}
path, wall, cpu = sys.argv[1], time.perf_counter(), time.process_time()
kept = {}
print(time.perf_counter() - wall, time.process_time() - cpu, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6)
"""


def write_log(path: Path, gigabytes: float) -> None:
    """A time column, a temperature and 16 channels with six decimals."""
    noise = np.random.default_rng(0).standard_normal((CHANNELS, BLOCK_ROWS)).round(6)
    columns = {"temp": np.full(BLOCK_ROWS, 12.5)} | {f"a{number}": row for number, row in enumerate(noise)}
    with path.open("wb") as file:
        start = 0
        while file.tell() < gigabytes * 1e9:
            time = np.arange(start, start + BLOCK_ROWS) / FS
            csv.write_csv(pa.table({"time": time} | columns), file, csv.WriteOptions(include_header=not start))
            start += BLOCK_ROWS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--gigabytes", type=float, default=1.0)
    parser.add_argument("--repeats", type=int, default=3)
    arguments = parser.parse_args()
    runs: dict[str, list[list[float]]] = {name: [] for name in READERS}
    with TemporaryDirectory() as folder:
        write_log(path := Path(folder, "log.csv"), arguments.gigabytes)
        for _ in range(arguments.repeats):  # in turn, each in a fresh process
            for name, code in READERS.items():
                printed = subprocess.check_output([sys.executable, "-c", TIMER.format(*code), path])
                runs[name].append([float(figure) for figure in printed.split()])
    best = {name: np.min(figures, 0) for name, figures in runs.items()}
    alone = next(iter(best.values()))[0]
    print(f"{arguments.gigabytes:g} GB, best of {arguments.repeats}, {pa.cpu_count()} threads; {measure_machine()}\n")
    print("| Reader | Wall (s) | Times pyarrow | CPU (s) | Peak memory (GB) |\n|---|---|---|---|---|")
    for name, (wall, cpu, memory) in best.items():
        print(f"| {name} | {wall:.2f} | {wall / alone:.2f} | {cpu:.2f} | {memory:.1f} |")


if __name__ == "__main__":
    main()
