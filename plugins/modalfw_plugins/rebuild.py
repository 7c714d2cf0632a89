"""Rebuild the shipped weights from the simulator: `python -m modalfw_plugins.rebuild DIR`."""

from collections.abc import Iterator
from pathlib import Path
from shutil import copyfile
from typing import Annotated

import numpy as np
import torch
import typer
from safetensors.torch import save_file

from modalfw import Engine
from modalfw.training import Examples, prepare, train
from modalfw.weights import weights_file
from modalfw_plugins.decomposers.set_transformer import recipe as decomposer_recipe
from modalfw_plugins.estimators.likelihood import recipe as doubts_recipe
from modalfw_plugins.estimators.likelihood.doubts import SHIPPED as DOUBTS
from modalfw_plugins.shape_encoders.graphsage import recipe as encoder_recipe

RECIPES = {"decomposer": decomposer_recipe, "shape-encoder": encoder_recipe}


def trained_stages(out: Path, seed: int) -> Iterator[Examples]:
    """Train each network from scratch into `out`, the second on the modes of the first, and yield its examples."""
    engine = Engine(options={name: {"untrained_seed": seed} for name in ("set-transformer", "graphsage")})
    for stage, recipe in RECIPES.items():
        settings = recipe.settings(seed)
        if recipe is decomposer_recipe:
            examples = recipe.examples(engine, seed)
        else:
            examples = prepare(recipe.records(seed), engine, stage, settings)
        train(engine, examples, out, settings, resume=True)
        yield examples


def main(
    out: Annotated[Path, typer.Argument(help="The folder for the model and its checkpoints.")],
    seed: int = 0,
    install: Annotated[bool, typer.Option(help="Also put the weights in place of the shipped ones.")] = False,
) -> None:
    torch.set_num_threads(1)
    for examples in trained_stages(out, seed):
        typer.echo(f"Trained the {examples.stage} on {len(examples.training)} examples.")
    engine = Engine(model=out)
    rows = [
        row for at in range(doubts_recipe.STRUCTURE_COUNT) for row in doubts_recipe.structure_examples(engine, seed, at)
    ]
    save_file(doubts_recipe.trained(np.array(rows), seed), out / DOUBTS.name)
    typer.echo(f"Trained the doubts on {len(rows)} modes.")
    if install:
        copyfile(out / DOUBTS.name, DOUBTS)
        for stage, name in engine.names.items():
            if stage in RECIPES:
                copyfile(weights_file(out, name), weights_file(Path(str(RECIPES[stage].__file__)).parent, name))


if __name__ == "__main__":
    typer.run(main)
