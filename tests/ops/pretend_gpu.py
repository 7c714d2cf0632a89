"""A pretend accelerator, "pretend": the CPU's arithmetic under a GPU's rules, so a tensor left behind is an error.

Importing this registers the device for good, so it runs in a process of its own: `python pretend_gpu.py FOLDER` trains
and identifies with each network on both devices, and prints what came out as JSON.
"""

import json
import sys
from pathlib import Path

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

from modalfw import Engine
from modalfw.simulation import paper_truss, simulate
from modalfw.training import fit

_setup_privateuseone_for_python_backend("pretend")
torch._C._set_only_lift_cpu_tensors(True)  # or `torch.tensor` would bypass the mode

aten = torch.ops.aten
TAKE_HOST_TENSORS = {aten.copy_.default, aten.index.Tensor, aten.index_put.default, aten.index_put_.default}


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, host):
        layout = host.shape, host.stride(), host.storage_offset()
        remote = torch.Tensor._make_wrapper_subclass(cls, *layout, dtype=host.dtype, device="pretend:0")
        remote.host = host
        return remote

    def tolist(self):
        return self.host.tolist()

    @classmethod
    def __torch_dispatch__(cls, func, types, args=(), kwargs=None):
        return dispatch(func, args, kwargs or {})


class PretendGpu(TorchDispatchMode):
    def __torch_dispatch__(self, func, types, args=(), kwargs=None):
        return dispatch(func, args, kwargs or {})


def dispatch(func, args, kwargs):
    tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
    stays_remote = any(isinstance(tensor, Remote) for tensor in tensors)
    left_behind = any(tensor.ndim and not isinstance(tensor, Remote) for tensor in tensors)
    if stays_remote and left_behind and func not in TAKE_HOST_TENSORS:
        raise RuntimeError(f"{func} mixes devices")
    if device := kwargs.get("device"):
        stays_remote, kwargs = device.type == "pretend", kwargs | {"device": torch.device("cpu")}
    args, kwargs = tree_map_only(Remote, lambda remote: remote.host, (args, kwargs))
    outputs = func(*args, **kwargs)
    return tree_map_only(torch.Tensor, Remote, outputs) if stays_remote else outputs


def outcome(device, folder, records, **choices):
    """The losses after an epoch and after a resumed one, then the frequencies that the model finds."""
    fit(records, folder / device, epochs=1, device=device, **choices)
    histories = fit(records, folder / device, epochs=2, device=device, resume=True, **choices).histories.values()
    modes = Engine(model=folder / device, device=device).identify(records[0]).modes
    losses = [epoch.validation_loss for history in histories for epoch in history.epochs]
    return {"losses": losses, "frequencies": [mode.frequency_hz for mode in modes]}


def on_both(*arguments, **choices):
    expected = outcome("cpu", *arguments, **choices)
    with PretendGpu():
        return expected, outcome("pretend", *arguments, **choices)


if __name__ == "__main__":
    with PretendGpu(), pytest.raises(RuntimeError, match="mixes devices"):
        torch.ones(2, device="pretend") + torch.ones(2)
    beams = [simulate(seed, structure="beam", load="white", sensors=6, faults=False).record for seed in range(3)]
    trusses = [paper_truss(seed).record for seed in range(3)]
    outcomes = {"default": on_both(Path(sys.argv[1], "default"), beams)}
    for network in ("set-transformer", "set2set", "no-gnn"):
        options = {"paper": {"samples": 256, "network": network}}
        outcomes[network] = on_both(Path(sys.argv[1], network), trusses, preset="paper", options=options)
    print(json.dumps(outcomes))
