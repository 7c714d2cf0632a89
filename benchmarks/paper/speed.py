"""Times an epoch of the paper's network on both back ends, and a training step with the fused kernels on and off.

python benchmarks/paper/speed.py [--page benchmarks/results/paper_speed.md]
"""

import argparse
import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

import cases
import numpy as np
import torch
from torch import Tensor

from modalfw import Engine, ModalError, ops
from modalfw.base.threads import limited_threads
from modalfw.learning import Example, Prediction
from modalfw.profiling import measure_machine
from modalfw.simulation.paper_trusses import COUNT
from modalfw.training import Settings, prepare
from modalfw.training.history import TOTAL
from modalfw.training.objective import Objective
from tables import filled, markdown

BATCH = 64


def loop_loss(prediction: Prediction) -> Tensor:
    """The published loss in plain torch, one graph at a time."""
    assert prediction.node_counts is not None
    mse, losses = torch.nn.functional.mse_loss, []
    graphs = prediction.shapes, prediction.responses, prediction.target, prediction.node_counts.tolist()
    for shapes, responses, target, nodes in zip(*graphs, strict=True):
        identity, spectra = torch.eye(len(responses)).to(responses), torch.fft.rfft(responses, n=1024).abs()
        independence = mse(responses.corrcoef(), identity) + mse(spectra.corrcoef(), identity)
        losses.append(10 * mse(shapes[:nodes] @ responses, target[:nodes]) + independence)
    return torch.stack(losses).mean()


class Trainer:
    def __init__(self, backend: str) -> None:
        self.engine = Engine(decomposer="paper", shape_encoder="paper", options={"paper": {"backend": backend}})
        self.objective = Objective(self.engine, "decomposer", Settings())
        # A rate of zero does the same work, and keeps the weights as they are.
        self.optimizer = torch.optim.Adam(self.objective.plugin.network.train().parameters(), lr=0, fused=True)

    def steps(self, examples: Sequence[Example], loss: str) -> None:
        """`loss` is "loop", or a choice of kernels for the loss plugins."""
        objective = self.objective
        for start in range(0, len(examples), BATCH):
            batch = examples[start : start + BATCH]
            self.optimizer.zero_grad()
            with ops.use_kernels("off" if loss == "loop" else loss):
                (loop_loss(objective.plugin.predict(batch)) if loss == "loop" else objective(batch)[TOTAL]).backward()
            self.optimizer.step()


def cpu_times(rivals: Mapping[str, Callable[[], None]], turns: int) -> str:
    """A table of CPU seconds. The rivals take turns, after one to warm up, so that other load falls on all alike."""
    times = np.empty((turns + 1, len(rivals)))
    for row in times:
        for index, rival in enumerate(rivals.values()):
            start = time.process_time()
            rival()
            row[index] = time.process_time() - start
    low, median, high = np.percentile(times[1:], [25, 50, 75], axis=0)
    rows = [
        [label, f"{median[index]:.3f}", f"{low[index]:.3f} to {high[index]:.3f}", f"{median[0] / median[index]:.2f}"]
        for index, label in enumerate(rivals)
    ]
    return markdown(["Back end and loss", "CPU s, median", "Quartiles", "Gain"], rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--turns", type=int, default=9)
    parser.add_argument("--page", type=Path, help="a Markdown page whose marked tables are replaced")
    options = parser.parse_args()
    fast, reference = Trainer("torch"), Trainer("dgl")
    records = [case.record for case in cases.trusses(COUNT).training]
    examples = prepare(records, fast.engine, "decomposer", Settings(validation_share=0)).training
    epochs = {
        "`dgl`, loop over graphs": partial(reference.steps, examples, "loop"),
        "`torch`, fused kernels": partial(fast.steps, examples, "cpu"),
    }
    steps = {
        "`torch`, kernels off": partial(fast.steps, examples[:BATCH], "off"),
        "`torch`, fused kernels": partial(fast.steps, examples[:BATCH], "cpu"),
    }
    tables = {"epoch": cpu_times(epochs, options.turns), "step": cpu_times(steps, 3 * options.turns)}
    print(measure_machine(), *(f"One {name}:\n{table}" for name, table in tables.items()), sep="\n\n")
    if options.page:
        options.page.write_text(filled(options.page.read_text("utf-8"), tables), "utf-8")


if __name__ == "__main__":
    try:
        with limited_threads(1):
            main()
    except (ModalError, OSError) as error:
        raise SystemExit(f"Error: {error}") from None
