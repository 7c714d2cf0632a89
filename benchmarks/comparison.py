"""How often `compare` pairs the right modes, and how long it takes.

    python benchmarks/comparison.py pairing
    python benchmarks/comparison.py uncertainty
    python benchmarks/comparison.py speed

`pairing` measures up to eight of a simulated structure's lowest twelve modes, with 0.2 % of noise in frequency and 3 %
in shape. The other side has each member's stiffness and each mass drawn anew. A model is also up to 20 % off as a
whole, and has 40 modes on all nodes. Either lacks one measured mode, which should stay unpaired. Two modes are truly
the same if their whole shapes have a MAC of 0.2 or more, weighted by mass, since close modes mix.
"""

import argparse
import copy
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np

import modalfw
from modalfw.io.modes.mode_set import ModeSet, Nodes, Sensors
from modalfw.simulation import simulate
from modalfw.simulation.sensing import place_sensors
from modalfw.simulation.structures import BUILDERS
from modalfw.studies.comparison import compare_sets

SCATTER = {"campaign": 0.1, "model": 0.3}  # of the log of each stiffness; masses have a third of it


def measured(rng, frequencies, shapes, nodes, places) -> tuple[np.ndarray, ModeSet]:
    values = (shapes[:12, places[0]] * places[1]).sum(-1)
    strength = np.abs(values).max(1) / np.abs(shapes[:12]).max((1, 2))
    modes = np.flatnonzero((strength > 0.15) & (rng.random(len(values)) < 0.85))[:8]
    values = values[modes] / np.abs(values[modes]).max(1, keepdims=True)
    noisy = values + 0.03 * rng.standard_normal(values.shape)
    sensors = Sensors([f"s{n}" for n in range(values.shape[1])], noisy, np.full(values.shape, 0.03), *places)
    hertz = frequencies[modes] * (1 + 0.002 * rng.standard_normal(len(modes)))
    return modes, ModeSet("test", modes + 1, hertz, hertz * np.nan, 0.002 * hertz, nodes=nodes, sensors=sensors)


def cases(seeds: range):
    for seed in seeds:
        rng = np.random.default_rng(seed)
        built = list(BUILDERS.values())[seed % len(BUILDERS)](rng)
        frame, nodes = built.frame, Nodes(None, built.frame.nodes)
        frequencies, shapes = frame.modes()
        for kind, scatter in SCATTER.items():
            other = copy.deepcopy(frame)
            other.rigidities *= rng.lognormal(0, scatter, (len(other.rigidities), 1)) * rng.lognormal(0, scatter / 2, 6)
            other.masses *= rng.lognormal(0, scatter / 3, len(other.masses))
            hertz, fields = (part[:40] for part in other.modes())
            hertz = hertz * (1 + rng.uniform(-1, 1) * (0.2 if kind == "model" else 0.03))
            weight = np.sqrt(frame.masses)[:, None]
            same = modalfw.mac(*((one[:40] * weight).reshape(len(one[:40]), -1) for one in (shapes, fields)))
            for count in (2, 3, 4, 6, 12):
                if count > (free := ~frame.held[:, :3]).sum():
                    continue
                places = place_sensors(rng, frame.nodes, free, built.axes, count)
                ours, first = measured(rng, frequencies, shapes, nodes, places)
                if len(ours) < 2:
                    continue
                kept = np.flatnonzero(np.arange(len(hertz)) != same[rng.choice(ours)].argmax())
                second = ModeSet("model", kept + 1, hertz[kept], hertz[kept] * np.nan, nodes=nodes, fields=fields[kept])
                if kind == "campaign":
                    theirs, second = measured(rng, hertz[kept], fields[kept], nodes, places)
                    kept = kept[theirs]
                if len(kept):
                    yield kind, count, first, second, same[np.ix_(ours, kept)]


def pairing(seeds: range) -> None:
    tallies: dict[tuple[str, int], Counter] = {}
    for kind, count, first, second, same in cases(seeds):
        comparison, tally = compare_sets(first, second), tallies.setdefault((kind, count), Counter())
        clear = same.max(1) > 0.5
        tally["clear"] += clear.sum()
        by_mac = [(row, macs.argmax()) for row, macs in enumerate(comparison.mac) if macs.max() > 0.8]
        for name, pairs in (("own", [(pair.first, pair.second) for pair in comparison.pairs]), ("mac", by_mac)):
            tally[name, "found"] += sum(same[pair] >= 0.2 and clear[pair[0]] for pair in pairs)
            tally[name, "wrong"] += sum(same[pair] < 0.2 for pair in pairs)
            tally[name, "pairs"] += len(pairs)
        tally["marked"] += sum(same[pair.first, pair.second] < 0.2 for pair in comparison.pairs if pair.rivals)
    print("| Second side | Sensors | Modes | Found | Wrong | Wrong and unmarked | Best MAC over 0.8: found | Wrong |")
    print("|---" * 8 + "|")
    for (kind, count), tally in sorted(tallies.items()):
        own, mac = ((tally[n, "found"] / tally["clear"], tally[n, "wrong"] / tally[n, "pairs"]) for n in ("own", "mac"))
        shares = *own, own[1] - tally["marked"] / tally["own", "pairs"], *mac
        print(f"| {kind} | {count} | {tally['clear']} | " + " | ".join(f"{100 * s:.1f} %" for s in shares) + " |")


def uncertainty() -> None:
    """How often two records of an unchanged structure differ by more than their uncertainty."""
    engine, pairs = modalfw.Engine(), []
    for seed in range(40):
        records = (simulate(seed, load="white", take=take, faults=False, sensors=6).record for take in (0, 1))
        pairs += modalfw.compare(*records, engine=engine).pairs
    for figure in ("frequency", "damping", "shape"):
        share = np.mean([bool(getattr(pair, f"{figure}_exceeds_uncertainty")) for pair in pairs])
        print(f"{figure}: {100 * share:.1f} % of {len(pairs)} pairs")


def write_plate(path: Path, nodes: int, modes: int) -> modalfw.Result:
    """A simply supported plate in millimetres as UFF 55, and a result of it with twelve sensors."""
    across = round((nodes / 2.5) ** 0.5)
    x, y = (one.ravel() for one in np.meshgrid(np.linspace(0, 23, nodes // across), np.linspace(0, 10, across)))
    waves = sorted(((m / 23) ** 2 + (n / 10) ** 2, m, n) for m in range(1, 30) for n in range(1, 15))[:modes]
    sensors, found = np.random.default_rng(0).choice(len(x), 12, replace=False), []
    with path.open("w") as file:
        file.write("    -1\n  2411\n")
        rows = enumerate(zip(1e3 * x, 1e3 * y, strict=True), 1)
        file.writelines(f"{n:10d}{0:10d}{0:10d}{0:10d}\n{a:25.16E}{b:25.16E}{0:25.16E}\n" for n, (a, b) in rows)
        for number, (stiffness, m, n) in enumerate(waves, 1):
            shape = np.sin(m * np.pi * x / 23) * np.sin(n * np.pi * y / 10)
            found.append(modalfw.Mode(180 * stiffness, 0.01, shape[sensors], 0.2 * stiffness))
            file.write("    -1\n    -1\n    55\n" + "NONE\n" * 5 + "".join(f"{v:10d}" for v in (1, 2, 2, 8, 2, 3)))
            file.write(f"\n{2:10d}{4:10d}{1:10d}{number:10d}\n{200 * stiffness:13.5E}" + f"{0:13.5E}" * 3 + "\n")
            rows = np.column_stack([np.arange(len(x)) + 1, 1e-3 * shape, -1e-3 * shape, shape])
            file.write("%10d\n%13.5E%13.5E%13.5E\n" * len(x) % tuple(rows.ravel().tolist()))
        file.write("    -1\n")
    names, places = [f"s{n}" for n in range(12)], np.column_stack([x, y, 0 * x])[sensors]
    geometry = modalfw.Geometry.checked(names, places, None, None, range(12), ["z"] * 12)
    return modalfw.Result(
        tuple(found[:8]), (), (), (), (), {"name": "test", "channel_names": names}, {}, None, geometry
    )


def speed(folder: Path) -> None:
    import resource

    for take in (0, 1):
        record = simulate(1, structure="truss", load="white", sensors=8, duration_s=300, fs=100, take=take).record
        modalfw.identify(record).save(folder / f"take-{take}.json")
    write_plate(folder / "plate.unv", 100_000, 50).save(folder / "test.json")
    print("| Case | Pairs | Python, CPU s | Command with its page, CPU s |\n|---|---|---|---|")
    for names in (("take-0.json", "take-1.json"), ("test.json", "plate.unv"), ("plate.unv", "plate.unv")):
        first, second = (folder / name for name in names)
        modalfw.compare(folder / "take-0.json", folder / "take-1.json")  # the imports
        start = time.process_time()
        pairs = modalfw.compare(first, second).pairs
        inside, before = time.process_time() - start, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        command = [sys.executable, "-m", "modalfw", "compare", first, second, "--out", folder / "out", "--overwrite"]
        subprocess.run(command, check=True, capture_output=True)
        outside = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"| {' and '.join(names)} | {len(pairs)} | {inside:.3f} | {outside:.2f} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=["pairing", "uncertainty", "speed"])
    parser.add_argument("--seeds", type=int, nargs=2, default=(1000, 1120), help="constants were tuned on 0 to 48")
    arguments = parser.parse_args()
    if arguments.part == "pairing":
        pairing(range(*arguments.seeds))
    elif arguments.part == "uncertainty":
        uncertainty()
    else:
        with tempfile.TemporaryDirectory() as scratch:
            speed(Path(scratch))
