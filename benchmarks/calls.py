"""Times every command and public call, on a small and a large record.

python benchmarks/calls.py [--only commands|calls] [--size small|large]

A command's time includes starting Python. A call's is the least of up to five, after one that warms it up.
"""

import argparse
import os
import pickle
import resource
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import chdir
from pathlib import Path
from tempfile import TemporaryDirectory

os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
import pandas as pd
import torch

import modalfw
from modalfw.simulation import simulate
from modalfw.testing import score_decomposers

SIZES = {"small": {"sensors": 6, "fs": 50, "duration_s": 200}, "large": {"sensors": 24, "fs": 100, "duration_s": 1800}}
SERIES = 6
ANY_SIZE = (
    "--help",
    "--version",
    "identify --help",
    "plugins",
    "demo",
    "score --count 5",
    "profile --size 8,20,4,1000",
)
COMMANDS = (
    "simulate --out made --count 1 --structure truss --sensors {sensors} --fs {fs} --duration {duration_s}",
    "identify one.npz --out out",
    "identify one.npz --out out  # again, with nothing to do",
    "identify one.csv --fs {fs} --out from-csv",
    "identify one.csv --fs {fs} --out by-ssi --decomposer ssi",
    "identify one.npz --out full --report --export csv,uff --responses",
    "identify series --out many",
    "identify series --out workers --workers 2",
    "report out",
    "export out --to csv --to uff",
    "review out/one.json --drop {first_hz} --out reviewed",
    "merge setups --out merged",
    "track series --out tracked --baseline 3",
    "track one.npz --out windows --window {window_s} --baseline 3",
    "fit series --out model --epochs 2",
    "fit series --out population",
    "identify one.npz --out together --model population",
    "compare out/one.json many/1.json --out compared",
    "place one.npz --sensors {sensors} --out placed",
    "profile one.npz",
)


def make_inputs(size: dict) -> modalfw.Record:
    record = simulate(1, structure="truss", load="white", modes=5, noise=0.05, faults=False, **size).record
    record.save("one.npz")
    pd.DataFrame(record.acceleration, columns=record.channel_names).to_csv("one.csv", index=False, float_format="%.6g")
    for index in range(SERIES):
        record.replace(acceleration=np.roll(record.acceleration, 100 * index, 0)).save(f"series/{index}.npz")
    channels = range(size["sensors"])
    for index in range(2):
        record.pick([*channels[:3], *channels[3 + index :: 2]]).save(f"setups/{index}.npz")
    return record


def calls(record: modalfw.Record, size: dict) -> Iterator[tuple[str, Callable[[], object]]]:
    engine = modalfw.Engine()
    result = engine.identify(record)
    result.save("stored.json")
    series, setups = (sorted(Path(folder).glob("*.npz")) for folder in ("series", "setups"))
    window_s = record.duration_s / SERIES
    chunks = np.array_split(record.acceleration, round(record.duration_s))
    tracked = modalfw.track(series, baseline=3)
    informed = modalfw.Engine(model=modalfw.training.fit(map(modalfw.read, series), "learnt").folder)
    banded = modalfw.identify(record, band=(1.1 * result.modes[0].frequency_hz, record.fs))
    target = torch.tensor(record.acceleration.T[None].copy())
    shapes, responses = torch.ones(1, target.shape[1], 5, requires_grad=True), target[:, :5].clone().requires_grad_()
    yield from {
        "simulation.simulate": lambda: simulate(1, structure="truss", **size),
        "read .npz": lambda: modalfw.read("one.npz"),
        "read .csv": lambda: modalfw.read("one.csv", fs=record.fs),
        "read_windows .csv": lambda: list(modalfw.read_windows("one.csv", window_s, fs=record.fs)),
        "Record": lambda: modalfw.Record(record.acceleration, record.fs),
        "Record.pick, crop": lambda: record.pick([0, 1]).crop(10),
        "Record.save": lambda: record.save("copy.npz"),
        "Engine": modalfw.Engine,
        "Engine, pickled and back": lambda: dict(pickle.loads(pickle.dumps(engine)).stages),
        "Engine.identify": lambda: engine.identify(record),
        "identify": lambda: modalfw.identify(record),
        "identify, ssi": lambda: modalfw.identify(record, decomposer="ssi"),
        "identify, efdd": lambda: modalfw.identify(record, decomposer="efdd"),
        "Result.save": lambda: result.save("copy.json"),
        "Result.load": lambda: modalfw.Result.load("stored.json"),
        "Result.responses": result.responses,
        "Result.to_dataframe": result.to_dataframe,
        "Result.to_csv": lambda: result.to_csv("modes.csv"),
        "Result.to_uff": lambda: result.to_uff("modes.uff"),
        "Result.report": lambda: result.report("report.html"),
        "Result.plot_spectra": result.plot_spectra,
        "Result.plot_stabilisation": result.plot_stabilisation,
        "Result.plot_shapes": result.plot_shapes,
        "Result.plot_mac": result.plot_mac,
        "Result.drop": lambda: result.drop(result.modes[0]),
        "Result.accept": lambda: banded.accept(result.modes[0].frequency_hz),
        "merge, 2 setups": lambda: modalfw.merge(setups),
        f"track, {SERIES} records": lambda: modalfw.track(series, baseline=3).alerts,
        "compare": lambda: modalfw.compare(result, banded),
        "place": lambda: modalfw.place(record, size["sensors"]),
        "Engine.identify, with a population": lambda: informed.identify(record),
        "Tracking.report": lambda: tracked.report("trends.html"),
        "Stream, in chunks of 1 s": lambda: list(modalfw.Stream(record.fs, window_s, engine=engine).results(chunks)),
        "ops.reconstruction_loss": lambda: modalfw.ops.reconstruction_loss(shapes, responses, target).backward(),
        "ops.orthogonality_loss": lambda: modalfw.ops.orthogonality_loss(responses).backward(),
        "training.fit, 1 record, 1 epoch": lambda: modalfw.training.fit([record], "tuned", epochs=1, overwrite=True),
        "testing.score_decomposers, 1 record": lambda: score_decomposers(count=1, structure="truss", **size),
    }.items()


def time_call(call: Callable[[], object]) -> str:
    call()
    times: list[float] = []
    while len(times) < 5 and sum(times) < 0.3:
        began = time.process_time()
        call()
        times.append(time.process_time() - began)
    return f"{1e3 * min(times):.1f}"


def time_command(line: str) -> str:
    before, began = resource.getrusage(resource.RUSAGE_CHILDREN), time.perf_counter()
    ran = subprocess.run([sys.executable, "-m", "modalfw", *line.split("#")[0].split()], capture_output=True, text=True)
    wall, after = time.perf_counter() - began, resource.getrusage(resource.RUSAGE_CHILDREN)
    if ran.returncode:
        sys.exit(f"modalfw {line}: {ran.stderr}")
    return f"{after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime:.2f} ({wall:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=("commands", "calls"))
    parser.add_argument("--size", choices=SIZES)
    arguments = parser.parse_args()
    sizes = {name: size for name, size in SIZES.items() if arguments.size in (None, name)}
    tables: dict[str, dict[str, list[str]]] = {"Command, CPU s (wall s)": {}, "Call, CPU ms": {}}
    commands, called = tables.values()
    for name, size in sizes.items():
        with TemporaryDirectory() as folder, chdir(folder):
            record = make_inputs(size)
            values = size | {
                "first_hz": modalfw.identify(record).modes[0].frequency_hz,
                "window_s": record.duration_s / SERIES,
            }
            if arguments.only != "calls":
                for line in (*ANY_SIZE, *COMMANDS) if name == "small" else COMMANDS:
                    commands.setdefault(line, []).append(time_command(line.format(**values)))
            if arguments.only != "commands":
                for title, call in calls(record, size):
                    called.setdefault(title, []).append(time_call(call))
    headings = [f"{size['sensors']} x {size['fs'] * size['duration_s']:,}" for size in sizes.values()]
    for title, rows in tables.items():
        if rows:
            print(f"| {title} | {' | '.join(headings)} |\n|---|{'---:|' * len(headings)}")
            print(*(f"| `{row}` | {' | '.join(cells)} |" for row, cells in rows.items()), "", sep="\n")


if __name__ == "__main__":
    main()
