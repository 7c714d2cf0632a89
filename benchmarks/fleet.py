"""`modalfw identify` on a fleet: the rate of one core and of two workers, and memory over the run.

python benchmarks/fleet.py                       # 10,000 records; needs two idle cores
python benchmarks/fleet.py --records 1500        # in about a minute
python benchmarks/fleet.py --cheap               # small records, for memory and the cost of scheduling
"""

import argparse
import os
import resource
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import psutil

from modalfw.simulation import simulate

DISTINCT = 50
SETTLED = 0.1  # the share of the records after which start-up is over


def make_records(folder: Path, count: int, cheap: bool) -> None:
    folder.mkdir()
    size = {"sensors": 2, "fs": 50, "duration_s": 20, "modes": 1} if cheap else {}
    for index in range(count):
        path = folder / f"{index:05}.npz"
        if index < DISTINCT:
            record = simulate((5, index), **size).record
            np.savez(path, acceleration=record.acceleration, fs=record.fs) if cheap else record.save(path)
        else:
            path.hardlink_to(folder / f"{index % DISTINCT:05}.npz")


def resident_mb(process: psutil.Process) -> float:
    total = 0
    with suppress(psutil.Error):
        total = sum(member.memory_info().rss for member in (process, *process.children()))
    return total / 2**20


def measure(records: Path, out: Path, *options: str) -> dict[str, float]:
    command = [sys.executable, "-m", "modalfw", "identify", records, "--out", out, *options]
    threads = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")
    used, began, samples = resource.getrusage(resource.RUSAGE_CHILDREN), time.time(), []
    with psutil.Popen(command, env=os.environ | threads, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as run:
        while True:
            samples.append((time.time(), resident_mb(run)))
            with suppress(psutil.TimeoutExpired):
                status = run.wait(0.5)
                break
    wall, now = time.time() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if status:
        sys.exit(f"{' '.join(map(str, command))} ended with status {status}")
    written = np.sort([path.stat().st_mtime for path in out.glob("*.json")])
    first = int(SETTLED * len(written))
    times, memory = np.array(samples).T
    at = [np.interp(written[int(share * (len(written) - 1))], times, memory) for share in (SETTLED, 0.5, 0.95)]
    return {
        "wall": wall,
        "cpu": now.ru_utime + now.ru_stime - used.ru_utime - used.ru_stime,
        "whole": len(written) / wall,
        "steady": (len(written) - 1 - first) / (written[-1] - written[first]),
        **dict(zip(("early", "middle", "late"), at, strict=True)),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--records", type=int, default=10_000)
    parser.add_argument("--cheap", action="store_true")
    arguments = parser.parse_args()
    with TemporaryDirectory() as folder:
        records, serial, parallel = (Path(folder, name) for name in ("in", "serial", "parallel"))
        make_records(records, arguments.records, arguments.cheap)
        one, two = measure(records, serial), measure(records, parallel, "--workers", "2")
        rerun = measure(records, parallel, "--workers", "2")
        equal = all(path.read_bytes() == (parallel / path.name).read_bytes() for path in serial.iterdir())
    print(f"{arguments.records} records\n")
    print("| Run | Wall s | CPU s | Records/s | After the first 10 % | MB at 10 % | At 50 % | At 95 % |")
    print("|---|" + "---:|" * 7)
    for name, run in {"one core": one, "`--workers 2`": two}.items():
        print(f"| {name} | {' | '.join(f'{value:.1f}' for value in run.values())} |")
    whole, steady = (two[key] / one[key] for key in ("whole", "steady"))
    print(f"\nTwo workers give {whole:.2f} times one core's rate, and {steady:.2f} times after the first 10 %.")
    print(
        f"A rerun with nothing to do takes {rerun['wall']:.1f} s. The outputs are {'equal' if equal else 'DIFFERENT'}."
    )


if __name__ == "__main__":
    main()
