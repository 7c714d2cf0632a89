"""The training runs. They advance in turns, from mark to mark, so that a stop at any time leaves a comparable set."""

import json
import math
import shutil
import time
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from cases import Split

from modalfw import Engine
from modalfw.base.atomic_files import atomic_write
from modalfw.training import History, Settings, prepare, train
from modalfw.training.presets import resolve

_MARKS = [*range(50, 1000, 50), *range(1000, 5001, 100)]  # epochs at which the weights are kept for scoring


@dataclass(frozen=True)
class Variant:
    label: str
    options: Mapping[str, Any] = field(default_factory=dict)
    without: str | None = None  # a loss term
    seed: int = 0


GROUPS = PUBLISHED, BRIDGE, OTHERS = "published", "bridge", "variants"
SEEDS = (PUBLISHED, "seed-1", "seed-2")
VARIANTS = {
    PUBLISHED: Variant("Published"),
    "seed-1": Variant("Published, seed 1", seed=1),
    "seed-2": Variant("Published, seed 2", seed=2),
    "no-gnn": Variant("No GNN", {"network": "no-gnn"}),
    "set2set": Variant("Set2Set", {"network": "set2set"}),
    "modes-5": Variant("P = 5", {"modes": 5}),
    "modes-9": Variant("P = 9", {"modes": 9}),
    "no-independence": Variant("No independence terms", {"independence": False}),
    "no-orthogonality": Variant("No orthogonality", without="modal-orthogonality"),
    "no-spectral": Variant("No spectral term", without="paper-spectral-independence"),
    "no-reconstruction": Variant("No reconstruction", without="reconstruction"),
}


@dataclass(frozen=True)
class Run:
    folder: Path
    variant: Variant
    split: Split
    options: Mapping[str, Any]  # of the plugin, for all runs
    device: str

    @property
    def cpu_seconds(self) -> dict[int, float]:
        """The time spent up to each mark that was reached."""
        path = self.folder / "cpu_seconds.json"
        return {int(mark): spent for mark, spent in json.loads(path.read_text()).items()} if path.exists() else {}

    @property
    def epochs(self) -> int:
        return max(self.cpu_seconds, default=0)

    @property
    def history(self) -> History:
        return History.from_dict(json.loads((self.folder / "paper.history.json").read_text()))

    def model(self, epochs: int) -> Path:
        return self.folder / f"epoch-{epochs}"

    def configured(self) -> tuple[Engine, Settings]:
        """An engine with the starting weights, and the published schedule."""
        variant = self.variant
        own = {**self.options, **variant.options, "untrained_seed": variant.seed}
        given = {"options": {"paper": own}, "device": self.device, "seed": variant.seed}
        plugins, schedule = resolve("paper", given | {"loss_weights": {variant.without: 0} if variant.without else {}})
        return Engine(**plugins), Settings(**schedule)

    def advance(self, epochs: int) -> None:
        started, spent = time.process_time(), self.cpu_seconds
        engine, settings = self.configured()
        settings = replace(settings, epochs=epochs, validation_share=0, checkpoint_seconds=math.inf)
        training, validation = (
            prepare([case.record for case in cases], engine, "decomposer", settings)
            for cases in (self.split.training, self.split.validation)
        )
        train(engine, replace(training, validation=validation.training), self.folder, settings, resume=True)
        self.model(epochs).mkdir(exist_ok=True)
        for name in ("paper.safetensors", "model.json"):
            shutil.copy(self.folder / name, self.model(epochs))
        spent[epochs] = spent.get(self.epochs, 0.0) + time.process_time() - started
        with atomic_write(self.folder / "cpu_seconds.json") as file:
            file.write(json.dumps(spent).encode())


def plan(work: Path, trusses: Split, bridge: Split | None, samples: int, device: str) -> dict[str, Run]:
    """All runs by name."""

    def run(name: str, variant: Variant, split: Split) -> Run:
        return Run(work / f"{name}-on-{len(split.training)}", variant, split, {"samples": samples}, device)

    runs = {name: run(name, variant, trusses) for name, variant in VARIANTS.items()}
    return runs | ({BRIDGE: run(BRIDGE, VARIANTS[PUBLISHED], bridge)} if bridge else {})


def targets_of(runs: Mapping[str, Run], groups: Collection[str], epochs: int, variant_epochs: int) -> dict[str, int]:
    """The epochs to reach, for the runs of these groups. No two groups share a folder, so they can train at once."""
    targets = {name: epochs for name in (PUBLISHED, BRIDGE) if name in groups and name in runs}
    if OTHERS in groups:
        targets |= {name: variant_epochs for name in VARIANTS if name != PUBLISHED}
    return targets


def equal_epochs(runs: Mapping[str, Run]) -> int:
    """The last mark that every variant has reached."""
    return max(set.intersection(*(set(runs[name].cpu_seconds) for name in VARIANTS)), default=0)


def train_in_turns(runs: Mapping[str, Run], targets: Mapping[str, int], minutes: float) -> None:
    """Advance the run that is furthest from its target, until all are there or no time is left to start a turn."""
    deadline, marks = time.monotonic() + 60 * minutes, sorted({*_MARKS, *targets.values()})
    while time.monotonic() < deadline and (waiting := [name for name in targets if runs[name].epochs < targets[name]]):
        name = min(waiting, key=lambda name: runs[name].epochs / targets[name])
        run = runs[name]
        run.advance(next(mark for mark in marks if mark > run.epochs))
        print(f"{name}: {run.epochs} epochs, {run.cpu_seconds[run.epochs] / 60:.1f} CPU minutes", flush=True)
        if name != PUBLISHED:  # whose earlier weights show the course of training
            for mark in run.cpu_seconds:
                if mark < (run.epochs if name == BRIDGE else equal_epochs(runs)):
                    shutil.rmtree(run.model(mark), ignore_errors=True)
