"""Training one stage on prepared examples."""

import math
import os
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import torch

from modalfw.base.errors import ModelError
from modalfw.base.options import SEED_OPTION, Inquiry
from modalfw.learning import Example
from modalfw.pipeline.engine import Engine
from modalfw.pipeline.model_folder import save_choices
from modalfw.training.checkpoint import StageFiles
from modalfw.training.examples import Examples
from modalfw.training.history import TOTAL, Epoch, History
from modalfw.training.objective import Objective, SharedObjective
from modalfw.training.progress import Listener, Progress, unheard
from modalfw.training.settings import Settings
from modalfw.training.team import Team
from modalfw.weights import snapshot

_MANY_WEIGHTS = 1_000_000  # from here, the optimiser's passes over memory count


def stage_files(engine: Engine, stage: str, out: str | os.PathLike[str]) -> StageFiles:
    return StageFiles(Path(out), engine.registry.find(stage, engine.names[stage]).name)


def train(
    engine: Engine,
    examples: Examples,
    out: str | os.PathLike[str],
    settings: Settings | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    progress: Listener = unheard,
    distributed: bool = False,
) -> History:
    """Train the engine's stage in place, and leave it with the weights that validated best.

    The starting weights compete too, so the outcome is never worse than they are, unless the settings keep the last
    epoch. The folder `out` holds the kept weights, the history, the engine's choices and a checkpoint.
    """
    settings, stage = settings or Settings(), examples.stage
    team = Team.of(distributed)
    files = stage_files(engine, stage, out)
    if not overwrite:
        files.check_free(resume)
    objective = Objective(engine, stage, settings)
    network = objective.plugin.network
    if settings.from_scratch:
        network.load_state_dict(_untrained(engine, stage, settings.seed).state_dict())
    fused = sum(weight.numel() for weight in network.parameters()) > _MANY_WEIGHTS or None
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=settings.weight_decay, fused=fused)
    run = asdict(settings) | {
        "loss_weights": objective.weights,
        "loss_options": {name: own for name, own in settings.loss_options.items() if name in objective.weights} or None,
        "model": engine.setup.model and engine.setup.model.resolve().name,
        "options": engine.options.get(engine.names[stage]) or None,
        "records_digest": examples.records_digest,
        "upstream_digest": examples.upstream_digest,
    }
    del run["epochs"], run["checkpoint_seconds"]

    def validated() -> dict[str, float]:
        with _seeded(shared, team, settings.seed, 0):
            return _validate(shared, examples.validation, settings.batch_size)

    def report(epochs_done: float) -> None:
        progress(Progress(stage, "training", epochs_done, settings.epochs, best_loss))

    restored = files.restore(run, network, optimizer) if resume else None
    team.require_same(restored and len(restored[0].epochs), "checkpoints")
    shared = SharedObjective(objective, team, examples.training[0])
    if restored:
        history, best = restored
        if team.leads:
            files.publish(history, best)
    else:
        history, best = History(run, [Epoch(0, {}, validated())]), snapshot(network.state_dict())
        if not history.best.validation:
            raise ModelError(f"The loss of the {stage} {engine.names[stage]!r} is not finite at the start.")
    if team.leads:
        save_choices(files.folder, engine.names, engine.options)
    try:
        best_loss, saved_at = history.best.validation_loss, time.monotonic()
        for number in range(len(history.epochs), settings.epochs + 1):
            with _seeded(shared, team, settings.seed, number) as rng:
                shuffled = [examples.training[index] for index in rng.permutation(len(examples.training))]
                training, skipped = _train_epoch(shared, optimizer, shuffled, settings, number - 1, report)
            history.epochs.append(Epoch(number, training, validated(), skipped))
            if history.best.number == number:
                best = network.state_dict() if settings.keep == "last" else snapshot(network.state_dict())
                best_loss = history.best.validation_loss
            due = number == settings.epochs or time.monotonic() - saved_at >= settings.checkpoint_seconds
            if due and team.leads:
                files.save(history, network, optimizer, best)
                saved_at = time.monotonic()
            report(number)
    finally:
        network.load_state_dict(best)
        network.zero_grad()
        network.eval()
    return history


def _train_epoch(
    objective: SharedObjective,
    optimizer: torch.optim.Optimizer,
    examples: Sequence[Example],
    settings: Settings,
    epochs_before: int,
    report: Callable[[float], None],
) -> tuple[dict[str, float], int]:
    """The mean of each term, and the number of steps left out because they were not finite."""
    network = objective.network.train()
    batches = _batches(examples, settings.batch_size, settings.even_batches)
    seen = []
    for step, batch in enumerate(batches):
        epochs_done = epochs_before + step / len(batches)
        report(epochs_done)
        optimizer.param_groups[0]["lr"] = settings.rate(epochs_done)
        optimizer.zero_grad()
        terms = objective(batch, backward=True)
        norm = torch.nn.utils.get_total_norm(weight.grad for weight in network.parameters() if weight.grad is not None)
        if settings.max_gradient_norm:
            torch.nn.utils.clip_grads_with_norm_(network.parameters(), settings.max_gradient_norm, norm)
        if math.isfinite(norm.item() + terms[TOTAL]):
            optimizer.step()
            seen.append((len(batch), terms))
    if not seen:
        raise ModelError(f"Training diverged in epoch {epochs_before + 1}; try a lower learning rate.")
    return _mean(seen), len(batches) - len(seen)


def _validate(objective: SharedObjective, examples: Sequence[Example], batch_size: int) -> dict[str, float]:
    objective.network.eval()
    means = _mean([(len(batch), objective(batch)) for batch in _batches(examples, batch_size)])
    return means if math.isfinite(means[TOTAL]) else {}


def _batches(examples: Sequence[Example], size: int, even: bool = True) -> list[Sequence[Example]]:
    """Batches of nearly equal size if `even`, so that no step rests on a few left-over examples."""
    if not even:
        return [examples[start : start + size] for start in range(0, len(examples), size)]
    count = math.ceil(len(examples) / size)
    return [examples[start::count] for start in range(count)]


def _mean(batches: list[tuple[int, dict[str, float]]]) -> dict[str, float]:
    count = sum(size for size, _ in batches)
    return {name: sum(size * terms[name] for size, terms in batches) / count for name in batches[0][1]}


def _untrained(engine: Engine, stage: str, seed: int) -> torch.nn.Module:
    name = engine.names[stage]
    options = {key: value for key, value in engine.options.get(name, {}).items() if key != SEED_OPTION}
    return engine.registry.create(
        stage, name, replace(engine.setup, options=options, untrained_seed=seed), Inquiry()
    ).network


@contextmanager
def _seeded(objective: SharedObjective, team: Team, seed: int, epoch: int) -> Iterator[np.random.Generator]:
    """Random numbers that depend on the seed and the epoch alone.

    A GPU's dropout takes no generator, so the GPU's own is seeded, and put back afterwards.
    """
    rng = np.random.default_rng([seed, epoch])
    torch_seed = int(rng.integers(2**62)) + team.rank
    objective.seed(torch_seed)
    with ExitStack() as stack:
        for index in {weight.device.index for weight in objective.network.parameters() if weight.is_cuda}:
            generator = torch.cuda.default_generators[index]
            stack.callback(generator.set_state, generator.get_state())
            generator.manual_seed(torch_seed)
        yield rng
