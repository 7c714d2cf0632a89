"""Storing a plugin's network: `MODEL/NAME.safetensors`, where NAME is the plugin's name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Lock
from typing import TypeVar

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import ModelError, describe
from modalfw.base.randomness import PrivateDraws
from modalfw.stages import Setup

__all__ = ["load_arrays", "load_network", "seeded_network", "weights_file"]

FORMAT = "1"
Network = TypeVar("Network", bound=torch.nn.Module)
Built = TypeVar("Built")
_building = Lock()


def weights_file(folder: Path, name: str) -> Path:
    return folder / f"{name}.safetensors"


def snapshot(state: Mapping[str, torch.Tensor]) -> dict[str, torch.Tensor]:
    """Copies on the CPU that share no memory with a network, or with each other."""
    return {key: tensor.detach().to("cpu", copy=True).contiguous() for key, tensor in state.items()}


def save_network(network: torch.nn.Module, folder: Path, name: str) -> None:
    save_tensors(network.state_dict(), folder, name)


def save_tensors(state: Mapping[str, torch.Tensor], folder: Path, name: str) -> None:
    tensors = snapshot(state)
    with atomic_write(weights_file(folder, name)) as file:
        file.write(save(tensors, metadata={"format": FORMAT}))


def save_arrays(arrays: Mapping[str, np.ndarray], folder: Path, name: str) -> None:
    save_tensors({key: torch.tensor(np.array(array, order="C")) for key, array in arrays.items()}, folder, name)


def load_arrays(build: Callable[[dict[str, np.ndarray]], Built], setup: Setup) -> Built | None:
    """What `build` makes of the arrays that a population stage has learnt, or None if the setup's model has none."""
    if not (setup.model and (path := weights_file(setup.model, setup.name)).exists()):
        return None
    try:
        return build({key: tensor.numpy().copy() for key, tensor in load_file(path).items()})
    except (OSError, SafetensorError, ValueError, LookupError, TypeError) as error:
        raise ModelError(f"Cannot load {path}: {describe(error)[:200]}") from error


def seeded_network(build: Callable[[], Network], seed: int) -> Network:
    """With its initial values drawn from the seed, and torch's global generator untouched."""
    with _building, PrivateDraws(int(seed)):
        return build()


def load_network(build: Callable[[], Network], name: str, setup: Setup, shipped: Path | None = None) -> Network:
    """Build a network, in evaluation mode on the setup's device, without touching torch's global generator.

    `name` is `setup.name`, for the network that `fit` trains. The weights come from the setup's model if that has any
    for `name`, or else from the file `shipped`. With `setup.untrained_seed`, or with no weights anywhere, the network
    keeps its seeded initial values.
    """
    setup.loaded.add(name)
    network = seeded_network(build, setup.untrained_seed or 0)
    path = weights_file(setup.model, name) if setup.model and weights_file(setup.model, name).exists() else shipped
    if setup.untrained_seed is None and path:
        try:
            network.load_state_dict(load_file(path))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise ModelError(f"Cannot load the weights in {path}: {' '.join(str(error).split())[:200]}") from error
    return network.to(setup.device).eval()
