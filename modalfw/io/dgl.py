"""Structures and records as DGL graphs. DGL is an extra, and is imported only when it is needed."""

import os
import sys
from importlib import import_module
from typing import Any

import numpy as np

from modalfw.base.errors import InputError, PluginError, describe
from modalfw.data.geometry import Geometry
from modalfw.data.record import Record, default_names

_VERTICAL = (0.0, 0.0, 1.0)


def import_dgl() -> Any:
    """DGL with its torch layers. Unless told its back end, it would print, and write a file in the user's home."""
    unset = "DGLBACKEND" not in os.environ
    os.environ.setdefault("DGLBACKEND", "pytorch")
    try:
        import_module("dgl")
        import_module("dgl.nn")
    except (ImportError, OSError, RuntimeError) as error:
        raise PluginError(
            f"This needs DGL 1.1.3; install it with `pip install '.[dgl]'`, on Python 3.11 ({describe(error)})."
        ) from error
    finally:
        if unset:
            del os.environ["DGLBACKEND"]
    return sys.modules["dgl"]


def to_dgl(source: Record | Geometry) -> Any:
    """A graph with each edge both ways, and these node data. A node has C places for sensors, as few as will do.

    `position` [N,3], `fixed` [N,3], `channel` [N,C] (the sensor's number, or -1), `mask` [N,C] (True for a sensor),
    `direction` [N,C,3] and, from a record, `acceleration` [N,C,T]. If C is 1, that axis is left out.
    """
    geometry = source.geometry if isinstance(source, Record) else source
    if not isinstance(geometry, Geometry):
        given = "a record without one" if isinstance(source, Record) else f"a {type(source).__name__}"
        raise InputError(f"to_dgl takes a Geometry, or a Record that has one, not {given}.")
    dgl = import_dgl()
    import torch

    nodes = geometry.sensor_nodes
    channel = np.full((len(geometry.nodes), np.bincount(nodes).max()), -1)
    channel[nodes, np.tril(nodes[:, None] == nodes, -1).sum(1)] = np.arange(len(nodes))
    channel = channel[:, 0] if channel.shape[1] == 1 else channel
    data = {"position": geometry.nodes, "fixed": geometry.fixed, "channel": channel, "mask": channel >= 0}
    per_sensor = {"direction": geometry.sensor_directions}
    if isinstance(source, Record):
        per_sensor["acceleration"] = source.acceleration.T
    data |= {key: np.where(channel[..., None] >= 0, rows[channel], 0) for key, rows in per_sensor.items()}

    edges = np.unique(np.vstack([geometry.edges, geometry.edges[:, ::-1]]), axis=0)
    graph = dgl.graph(tuple(torch.tensor(ends, dtype=torch.int64) for ends in edges.T), num_nodes=len(geometry.nodes))
    graph.ndata.update({key: torch.tensor(values) for key, values in data.items()})
    return graph


def from_dgl(graph: Any, fs: float | None = None, *, keys: dict[str, str] | None = None, **fields: Any) -> Any:
    """A `Record` at `fs` Hz from a graph with the node data of `to_dgl`; a `Geometry` if it has no `acceleration`.

    Only `position` is required; [N,2] is taken as x and z. Sensors are vertical without `direction`, and on every node
    without `mask` or `channel`. `keys` gives your names for the data, such as `{"acceleration": "acc_Y"}`.
    `fields` go to `Record`, such as `channel_names` and `units`, which a graph does not hold.
    """
    if not isinstance(graph, import_dgl().DGLGraph) or not graph.is_homogeneous:
        raise InputError(f"from_dgl takes a DGL graph with one type of node and edge, not this {type(graph).__name__}.")
    if graph.batch_size > 1:
        raise InputError(f"This is a batch of {graph.batch_size} graphs; convert each of dgl.unbatch(graph).")
    data = _node_data(graph, keys or {})
    count = graph.num_nodes()
    position = data["position"]
    if position.shape == (count, 2):
        position = np.insert(position, 1, 0, axis=1)
    if "channel" in data and "mask" in data and data["channel"].shape != data["mask"].shape:
        raise InputError("The node data channel and mask differ in shape.")
    mask = data["channel"] >= 0 if "channel" in data else np.ones(count, bool)
    mask = mask & (data["mask"] != 0) if "channel" in data and "mask" in data else data.get("mask", mask) != 0
    if not mask.any():
        raise InputError("The graph has no sensors: its mask is False on every node.")
    order = np.argsort(data["channel"][mask], kind="stable") if "channel" in data else slice(None)

    def per_sensor(key: str) -> np.ndarray:
        if data[key].shape[:-1] != mask.shape:
            raise InputError(
                f"The node data {key} has shape {list(data[key].shape)}, "
                f"which is not one row for each place of the mask {list(mask.shape)}."
            )
        return data[key][mask][order]

    edges = np.unique(np.sort(np.stack([ends.cpu().numpy() for ends in graph.edges()], 1), axis=1), axis=0)
    drawing: dict[str, Any] = {
        "nodes": position,
        "edges": edges[edges[:, 0] != edges[:, 1]],
        "fixed": data.get("fixed"),
        "sensor_nodes": np.nonzero(mask)[0][order],
        "sensor_directions": per_sensor("direction") if "direction" in data else [_VERTICAL] * int(mask.sum()),
    }
    if "acceleration" in data:
        if fs is None:
            raise InputError("A graph does not hold its sampling rate; give from_dgl the argument fs.")
        return Record(per_sensor("acceleration").T, fs, **drawing, **fields)
    if fs is not None or fields:
        raise InputError(f"The graph has no node data 'acceleration' for a record; it has {', '.join(graph.ndata)}.")
    return Geometry.checked(default_names(int(mask.sum())), **drawing)


def _node_data(graph: Any, keys: dict[str, str]) -> dict[str, np.ndarray]:
    known = ("position", "fixed", "channel", "mask", "direction", "acceleration")
    for key in keys.keys() - set(known):
        raise InputError(f"keys names {key!r}, but the node data are {', '.join(known)}.")
    for name in {"position": "position", **keys}.values():
        if name not in graph.ndata:
            raise InputError(f"The graph has no node data {name!r}; it has {', '.join(graph.ndata) or 'none'}.")
    names = {key: keys.get(key, key) for key in known}
    return {key: graph.ndata[name].detach().cpu().numpy() for key, name in names.items() if name in graph.ndata}
