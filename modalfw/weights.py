"""Storing a plugin's network: `MODEL/NAME.safetensors`, where NAME is the plugin's name."""

from collections.abc import Callable, Mapping
from pathlib import Path
from threading import Lock
from typing import TypeVar

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import ModelError
from modalfw.base.randomness import PrivateDraws
from modalfw.stages import Setup

__all__ = ["load_network", "weights_file"]

FORMAT = "1"
Network = TypeVar("Network", bound=torch.nn.Module)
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


def load_network(build: Callable[[], Network], name: str, setup: Setup, shipped: Path | None = None) -> Network:
    """Build a network, in evaluation mode on the setup's device, without touching torch's global generator.

    `name` is `setup.name`, for the network that `fit` trains. The weights come from the setup's model if that has any
    for `name`, or else from the file `shipped`. With `setup.untrained_seed`, or with no weights anywhere, the network
    keeps its seeded initial values.
    """
    setup.loaded.add(name)
    with _building, PrivateDraws(int(setup.untrained_seed or 0)):
        network = build()
    path = weights_file(setup.model, name) if setup.model and weights_file(setup.model, name).exists() else shipped
    if setup.untrained_seed is None and path:
        try:
            network.load_state_dict(load_file(path))
        except (OSError, SafetensorError, RuntimeError) as error:
            raise ModelError(f"Cannot load the weights in {path}: {' '.join(str(error).split())[:200]}") from error
    return network.to(setup.device).eval()
