"""The processes that train together. Each takes a share of every batch, so the steps are those of one process."""

import ctypes
import gc
import os
import socket
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from modalfw.base.errors import ClusterError, InputError, describe

Item = TypeVar("Item")
_LOOPBACK = "127.0.0.1"
_PATIENCE = timedelta(hours=12)  # one process may prepare far larger records than another


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @classmethod
    def of(cls, together: bool) -> "Team":
        """This process alone, or all those of torch's default process group."""
        if not together:
            return cls()
        if not distributed.is_initialized():
            raise InputError("Distributed training needs torch.distributed.init_process_group() first.")
        return cls(distributed.get_rank(), distributed.get_world_size())

    @property
    def leads(self) -> bool:
        """Only the leader writes files."""
        return self.rank == 0

    def share(self, items: Sequence[Item]) -> Sequence[Item]:
        return items[self.rank :: self.size]

    def gather(self, value: Item) -> list[Item]:
        """Every process's value, by rank."""
        if self.size == 1:
            return [value]
        values: list[Any] = [None] * self.size
        with _faults():
            distributed.all_gather_object(values, value)
        return values

    def sum(self, values: Tensor) -> Tensor:
        if self.size > 1:
            with _faults():
                distributed.all_reduce(values)
        return values

    def require_same(self, value: object, what: str) -> None:
        if any(other != value for other in self.gather(value)):
            raise InputError(f"The training processes see different {what}; they need one shared file system.")


@contextmanager
def joined_team(device: str, meeting: str | None = None) -> Iterator[str]:
    """Join the processes that `torchrun` started, or that meet at the file `meeting`, and yield this one's device.

    On one machine they use loopback.
    """
    rank, size = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    store: distributed.Store | None = None
    if int(os.environ.get("LOCAL_WORLD_SIZE", 0)) == size:
        interface = _loopback_interface()
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            os.environ[variable] = interface if meeting else os.environ.get(variable, interface)
        if meeting:
            store = distributed.FileStore(meeting, size)
        elif os.environ.get("TORCHELASTIC_USE_AGENT_STORE") != "True":
            store = _loopback_store(rank, size)
    if on_gpus := device == "cuda":
        local = int(os.environ.get("LOCAL_RANK", 0))
        if local >= torch.cuda.device_count():
            raise InputError(f"Each process needs a GPU of its own, and this machine has {torch.cuda.device_count()}.")
        torch.cuda.set_device(device := f"cuda:{local}")
    with _faults():
        backend = "nccl" if on_gpus else "gloo"
        distributed.init_process_group(backend, timeout=_PATIENCE, store=store, rank=rank, world_size=size)
    try:
        yield device
    finally:
        gc.collect()  # DDP's cycles would keep the group's threads alive into the interpreter's shutdown
        distributed.destroy_process_group()


def _loopback_interface() -> str:
    if sys.platform == "win32":  # Gloo wants the name that people see, of interface 1
        windows, identifier, alias = ctypes.windll.iphlpapi, (ctypes.c_uint64 * 1)(), ctypes.create_unicode_buffer(257)
        windows.ConvertInterfaceIndexToLuid(1, identifier)
        windows.ConvertInterfaceLuidToAlias(identifier, alias, len(alias))
        return alias.value or "Loopback Pseudo-Interface 1"
    return next((name for _, name in socket.if_nameindex() if name in ("lo", "lo0")), "lo")


def _loopback_store(rank: int, size: int) -> distributed.Store:
    """Left to itself, torch's store listens on every interface."""
    port = int(os.environ["MASTER_PORT"])
    listening = socket.create_server((_LOOPBACK, port)).detach() if rank == 0 else None
    with _faults():
        return distributed.TCPStore(_LOOPBACK, port, size, is_master=rank == 0, master_listen_fd=listening)


@contextmanager
def _faults() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        raise ClusterError(f"Lost touch with the other training processes ({describe(error)[:200]}).") from error
