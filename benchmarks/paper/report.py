"""From the runs to the tables and figures."""

from collections.abc import Mapping
from pathlib import Path

import figures
import numpy as np
from cases import Split
from runs import BRIDGE, PUBLISHED, SEEDS, VARIANTS, Run, equal_epochs
from scoring import Scores, score

from modalfw import Engine, InputError
from modalfw.base.atomic_files import atomic_write, make_folder
from tables import Row, filled, score_table, seed_table

# The classic methods give sensor shapes, which the paper's Feature Propagation spreads.
_RIVALS: dict[str, dict[str, str]] = {
    "EFDD": {"decomposer": "efdd", "estimator": "none", "shape_encoder": "none"},
    "SSI": {"decomposer": "ssi", "estimator": "none", "shape_encoder": "none"},
    "modalfw's default": {},
}
_COURSE = (100, 300, 1000, 2000, 3000)  # epochs at which the published configuration is also scored


def write_report(runs: Mapping[str, Run], out: Path, page: Path | None) -> None:
    if not (epochs := equal_epochs(runs)):
        raise InputError("There is nothing to compare yet, since some runs have not started; train for longer.")
    make_folder(out)
    published = runs[PUBLISHED]
    variants = {name: _trained(runs[name], epochs) for name in VARIANTS}
    final, rivals = _trained(published, published.epochs), _rivals(published.split)
    course = [
        _trained(published, mark) for mark in _COURSE if mark in published.cpu_seconds and mark < published.epochs
    ]
    tables = {
        "trusses": score_table([_untrained(published), *course, final, *rivals]),
        "seeds": seed_table([variants[name] for name in SEEDS]),
        "ablations": score_table(list(variants.values())),
    }
    figures.save(figures.box_plots([final, *rivals]), out / "boxes.png")
    figures.save(figures.ablations(list(variants.values())), out / "ablations.png")
    _draw_examples(published, out, "truss")
    histories = {"trusses": published.history}
    if (bridge := runs.get(BRIDGE)) and bridge.epochs:
        tables["bridge"] = score_table([_untrained(bridge), _trained(bridge, bridge.epochs), *_rivals(bridge.split)])
        _draw_examples(bridge, out, "bridge")
        histories["bridge"] = bridge.history
    figures.save(figures.loss_curves(histories), out / "losses.png")

    text = "".join(f"## {name.capitalize()}\n\n{table}\n\n" for name, table in tables.items())
    print(text, end="")
    with atomic_write(page or out / "tables.md") as file:
        file.write((filled(page.read_text("utf-8"), tables) if page else text).encode())


def _scored(engine: Engine, split: Split) -> dict[str, Scores]:
    return {name: score(engine, cases) for name, cases in split.scored.items()}


def _trained(run: Run, epochs: int) -> Row:
    """A model's scores are stored beside its weights."""
    paths = {name: run.model(epochs) / f"{name}-scores.npz" for name in run.split.scored}
    if not all(path.exists() for path in paths.values()):
        for name, scores in _scored(Engine(model=run.model(epochs), device=run.device), run.split).items():
            with atomic_write(paths[name]) as file:
                np.savez(file, **vars(scores))
    stored = {}
    for name, path in paths.items():
        with np.load(path) as arrays:
            stored[name] = Scores(**arrays)
    return Row(run.variant.label, stored, epochs, run.cpu_seconds[epochs] / 60)


def _untrained(run: Run) -> Row:
    """What matches by chance."""
    return Row("Untrained", _scored(run.configured()[0], run.split), 0)


def _rivals(split: Split) -> list[Row]:
    return [Row(label, _scored(Engine(**plugins), split)) for label, plugins in _RIVALS.items()]  # type: ignore[arg-type]


def _draw_examples(run: Run, out: Path, prefix: str) -> None:
    """The first training record and the first unseen one, whatever comes out."""
    engine = Engine(model=run.model(run.epochs), device=run.device)
    found = {name: (cases[0], engine.identify(cases[0].record).modes) for name, cases in run.split.scored.items()}
    for name, (case, modes) in found.items():
        figures.save(figures.decomposition(case, modes), out / f"{prefix}-modes-{name}.png")
    figures.save(figures.shapes(found), out / f"{prefix}-shapes.png")
