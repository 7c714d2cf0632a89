"""Times a whole training step of the default networks with the fused kernels on and off, and writes the table.

python benchmarks/ops_training.py [--device cuda]
"""

import argparse
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from statistics import median

import torch

from modalfw import Engine, ops
from modalfw.base.atomic_files import atomic_write
from modalfw.learning import Example
from modalfw.profiling import measure_machine
from modalfw.profiling.clock import time_in_turns
from modalfw.simulation import simulate
from modalfw.training import Settings, prepare
from modalfw.training.history import TOTAL
from modalfw.training.objective import Objective

RECORDS = 20


def step(objective: Objective, optimizer: torch.optim.Optimizer, batch: list[Example], kernels: str) -> None:
    with ops.use_kernels(kernels):
        optimizer.zero_grad()
        objective(batch)[TOTAL].backward()
        torch.nn.utils.clip_grad_norm_(objective.plugin.network.parameters(), Settings.max_gradient_norm)
        optimizer.step()


def report(device: str, seconds: float) -> Iterator[str]:
    yield f"# A training step on {device.upper()}\n"
    yield "Written by `python benchmarks/ops_training.py`. Medians of network, losses, backward and optimiser.\n"
    yield f"{measure_machine(device)}\n"
    yield "| Network | B,N,P,T | Kernels on, ms | Kernels off, ms | Gain |\n|---|---|---|---|---|"
    engine = Engine(device=device)
    records = [simulate(seed).record for seed in range(RECORDS)]
    for stage in ("decomposer", "shape-encoder"):
        batch = prepare(records, engine, stage, Settings(validation_share=0)).training[: Settings.batch_size]
        objective = Objective(engine, stage, Settings())
        prediction = objective.plugin.predict(batch)
        size = ",".join(map(str, (*prediction.shapes.shape, prediction.target.shape[2])))
        # A rate of zero does the same work, and keeps the weights the same for both rivals.
        optimizer = torch.optim.AdamW(objective.plugin.network.train().parameters(), lr=0)
        steps = {kernels: partial(step, objective, optimizer, batch, kernels) for kernels in ("all", "off")}
        on, off = map(median, time_in_turns(steps, torch.device(device), seconds).values())
        yield f"| {engine.names[stage]} | {size} | {1e3 * on:.1f} | {1e3 * off:.1f} | {off / on:.2f} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--seconds", type=float, default=3, help="of timing, for each row")
    parser.add_argument("--out", type=Path, help="default: benchmarks/results/ops_training_DEVICE.md; - only prints")
    options = parser.parse_args()
    torch.set_num_threads(1)
    text = "\n".join(report(options.device, options.seconds)) + "\n"
    print(text, end="")
    if options.out != Path("-"):
        with atomic_write(options.out or Path(__file__).parent / f"results/ops_training_{options.device}.md") as file:
            file.write(text.encode())


if __name__ == "__main__":
    main()
