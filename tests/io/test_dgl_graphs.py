"""`to_dgl` and `from_dgl`."""

import os
import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from modalfw import InputError, Record, from_dgl, to_dgl
from modalfw.io.dgl import import_dgl
from modalfw.simulation import paper_truss

pytestmark = pytest.mark.skipif(not find_spec("dgl"), reason="the dgl extra is not installed")
TRUSS = paper_truss(0).record
VALUES = np.random.default_rng(0).standard_normal((300, 4))
SHARED_NODES = Record(
    VALUES,
    50,
    nodes=np.eye(3),
    edges=[[0, 1], [2, 1]],
    sensor_nodes=[2, 0, 2, 2],
    sensor_directions=[[0, 0, 1], [0.6, 0.8, 0], [1, 0, 0], [0, -1, 0]],
)


def assert_same_geometry(found, expected):
    assert set(map(frozenset, found.edges.tolist())) == set(map(frozenset, expected.edges.tolist()))
    for key in ("nodes", "fixed", "sensor_nodes", "sensor_directions"):
        np.testing.assert_allclose(getattr(found, key), getattr(expected, key))


def own_graph():
    graph = import_dgl().graph(([0, 1, 2, 1], [1, 2, 3, 1]))
    graph.ndata.update(xy=torch.arange(8.0).view(4, 2), signal=torch.tensor(VALUES.T), mask=torch.tensor([0, 1, 0, 1]))
    return graph


@pytest.mark.parametrize("record", [TRUSS, SHARED_NODES])
def test_records_and_structures_come_back(record):
    back = from_dgl(to_dgl(record), record.fs, units="g")
    np.testing.assert_array_equal(back.acceleration, record.acceleration)
    assert (back.fs, back.units[0]) == (record.fs, "g")
    assert_same_geometry(back.geometry, record.geometry)
    assert_same_geometry(from_dgl(to_dgl(record.geometry)), record.geometry)


def test_the_graph_suits_dgls_layers():
    graph, geometry = to_dgl(TRUSS), TRUSS.geometry
    assert graph.num_edges() == 2 * len(geometry.edges)
    np.testing.assert_array_equal(graph.ndata["acceleration"][geometry.sensor_nodes.tolist()].T, TRUSS.acceleration)
    assert not graph.ndata["acceleration"][~graph.ndata["mask"]].any()
    assert import_dgl().nn.SAGEConv(2000, 3, "pool")(graph, graph.ndata["acceleration"]).shape == geometry.nodes.shape


def test_a_users_own_graph():
    record = from_dgl(own_graph(), 100, keys={"position": "xy", "acceleration": "signal"})
    np.testing.assert_array_equal(record.acceleration, VALUES[:, [1, 3]])
    assert record.geometry.nodes[1].tolist() == [2, 0, 3]
    assert record.geometry.edges.tolist() == [[0, 1], [1, 2], [2, 3]]
    assert record.geometry.sensor_directions.tolist() == [[0, 0, 1]] * 2


def test_a_mask_hides_channels():
    graph = to_dgl(TRUSS)
    graph.ndata["mask"][TRUSS.geometry.sensor_nodes[0]] = False
    np.testing.assert_array_equal(from_dgl(graph, 200).acceleration, TRUSS.acceleration[:, 1:])


@pytest.mark.parametrize(
    ("call", "reason"),
    [
        (lambda: to_dgl(Record(VALUES, 50)), "a record without one"),
        (lambda: from_dgl(TRUSS), "takes a DGL graph"),
        (lambda: from_dgl(to_dgl(TRUSS)), "sampling rate"),
        (lambda: from_dgl(to_dgl(TRUSS.geometry), 200), "no node data 'acceleration'"),
        (lambda: from_dgl(import_dgl().batch([own_graph()] * 2)), "batch of 2"),
        (lambda: from_dgl(own_graph()), "no node data 'position'; it has xy, signal, mask"),
        (lambda: from_dgl(own_graph(), keys={"place": "xy"}), "keys names 'place'"),
        (lambda: from_dgl(own_graph(), 1, keys={"position": "xy", "acceleration": "mask"}), "has shape"),
    ],
)
def test_a_wrong_call_names_the_cause(call, reason):
    with pytest.raises(InputError, match=reason):
        call()


def test_importing_dgl_prints_nothing_and_leaves_nothing(tmp_path):
    environment = {key: value for key, value in os.environ.items() if not key.startswith("DGL")}
    program = "import os, modalfw.io.dgl as m; m.import_dgl(); assert 'DGLBACKEND' not in os.environ"
    run = subprocess.run(
        [sys.executable, "-c", program], env=environment | {"HOME": str(tmp_path)}, capture_output=True
    )
    assert (run.returncode, run.stdout, run.stderr) == (0, b"", b"")
    assert not list(tmp_path.iterdir())
