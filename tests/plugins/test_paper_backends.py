"""The `torch` back end against DGL's own layers."""

import subprocess
import sys
from importlib.util import find_spec

import numpy as np
import pytest
import torch

from modalfw import Engine, InputError, Setup
from modalfw.learning import Prediction
from modalfw.simulation import paper_truss
from modalfw.training import Settings, fit, prepare
from modalfw.training.objective import Objective

NETWORKS = ["set-transformer", "set2set", "no-gnn"]
needs_dgl = pytest.mark.skipif(not find_spec("dgl"), reason="the dgl extra is not installed")


def engine(device="cpu", **options):
    return Engine(decomposer="paper", shape_encoder="paper", device=device, options={"paper": options})


def records(count):
    """Trusses of different sizes. The first has a node without edges, a doubled edge and a loop."""
    first, *rest = (paper_truss((0, index)).record for index in range(count))
    edges = first.geometry.edges
    return [first.replace(edges=np.vstack([edges[(edges != 5).all(1)], edges[:1, ::-1], [[2, 2]]])), *rest]


def examples(chosen, count):
    return prepare(records(count), chosen, "decomposer", Settings(validation_share=0)).training


def outcome(chosen, batch, training=True):
    """The shapes, the responses, the loss, its gradients and the running statistics, by name."""
    objective = Objective(chosen, "decomposer", Settings())
    network = objective.plugin.network.train(training)
    prediction, loss = objective.plugin.predict(batch), objective(batch)["total"]
    loss.backward()
    stored = network.state_dict(keep_vars=True)
    values = {name: value.grad if value.requires_grad else value for name, value in stored.items()}
    return values | {"shapes": prediction.shapes, "responses": prediction.responses, "loss": loss}


def assert_alike(ours, theirs, tolerance):
    assert ours.keys() == theirs.keys()
    for name, expected in theirs.items():
        error = (ours[name].cpu() - expected).double().norm()
        assert error <= tolerance * expected.double().norm() + 1e-6 * tolerance, name


def twins(dtype, **options):
    """Both back ends with the same weights, moved off their starting values so that each one matters."""
    pair = [engine(backend=backend, **options) for backend in ("torch", "dgl")]
    fast, reference = (chosen.stages["decomposer"].network.to(dtype) for chosen in pair)
    generator = torch.Generator().manual_seed(1)
    for weight in fast.parameters():
        if weight.dim() == 1:
            weight.data += 0.1 * torch.randn(weight.shape, generator=generator)
    reference.load_state_dict(fast.state_dict())
    return pair


@needs_dgl
@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize("network", NETWORKS)
def test_outputs_and_gradients_are_dgls_in_float64(network, training):
    fast, reference = twins(torch.float64, network=network, samples=67, modes=5)
    batch = examples(fast, 9)
    assert_alike(outcome(fast, batch, training), outcome(reference, batch, training), 1e-8)


@needs_dgl
@pytest.mark.parametrize(("network", "samples"), [("set-transformer", 2000), ("set2set", 200), ("no-gnn", 500)])
def test_outputs_and_gradients_are_dgls_in_float32(network, samples):
    fast, reference = twins(torch.float32, network=network, samples=samples)
    batch = examples(fast, 2)
    ours, theirs = outcome(fast, batch), outcome(reference, batch)
    assert_alike(ours, theirs, 5e-3)
    assert_alike(*({key: values[key] for key in ("shapes", "responses", "loss")} for values in (ours, theirs)), 1e-4)


@needs_dgl
@pytest.mark.parametrize("network", NETWORKS)
def test_starting_weights_are_drawn_as_dgl_draws_them(network):
    ours, theirs = (
        engine(backend=backend, network=network, samples=256).stages["decomposer"].network.state_dict()
        for backend in ("torch", "dgl")
    )
    for name, weights in theirs.items():
        if weights.numel() >= 128:
            assert ours[name].norm().item() == pytest.approx(weights.norm().item(), rel=0.2), name


@needs_dgl
def test_a_model_trained_with_dgl_runs_on_either_back_end(tmp_path):
    trusses = records(3)
    fit(trusses, tmp_path, preset="paper", epochs=2, options={"paper": {"backend": "dgl", "samples": 256}})
    reference, fast = Engine(model=tmp_path), Engine(model=tmp_path, options={"paper": {"backend": "torch"}})
    assert type(reference.stages["decomposer"].network) is not type(fast.stages["decomposer"].network)
    theirs, ours = (chosen.identify(trusses[1]).modes for chosen in (reference, fast))
    assert ours
    np.testing.assert_allclose([mode.shape for mode in ours], [mode.shape for mode in theirs], atol=1e-4)


def test_the_loss_is_the_published_formula():
    objective = Objective(engine(samples=64), "decomposer", Settings())
    rng = np.random.default_rng(0)
    shapes, responses, target = (rng.standard_normal(size) for size in [(2, 9, 7), (2, 7, 2000), (2, 9, 2000)])
    counts = [9, 6]
    objective.plugin.predict = lambda batch: Prediction(*map(torch.tensor, (shapes, responses, target, counts)))

    def dependence(rows):
        return np.mean((np.corrcoef(rows) - np.eye(7)) ** 2)

    losses = [
        10 * np.mean((phi @ q - x)[:count] ** 2) + dependence(q) + dependence(np.abs(np.fft.rfft(q, 1024)))
        for phi, q, x, count in zip(shapes, responses, target, counts, strict=True)
    ]
    assert objective([])["total"].item() == pytest.approx(np.mean(losses), rel=1e-10)


@pytest.mark.parametrize("network", NETWORKS)
def test_a_graph_does_not_depend_on_its_batch(network):
    chosen = engine(network=network, samples=64)
    batch, predict = examples(chosen, 3), chosen.stages["decomposer"].predict
    together = predict(batch)
    for index, example in enumerate(batch):
        alone = predict([example])
        torch.testing.assert_close(together.responses[index], alone.responses[0], atol=1e-4, rtol=0)
        torch.testing.assert_close(together.shapes[index, : alone.node_counts[0]], alone.shapes[0], atol=1e-4, rtol=0)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="there is no GPU")
@pytest.mark.parametrize("network", NETWORKS)
def test_cuda_agrees_with_the_cpu(network):
    pair = [engine(device, network=network, samples=200) for device in ("cuda", "cpu")]
    for chosen in pair:
        chosen.stages["decomposer"].network.double()
    batch = examples(pair[1], 3)
    assert_alike(*(outcome(chosen, batch) for chosen in pair), 1e-8)


def test_dgl_is_refused_off_the_cpu():
    plain = engine(samples=64)
    setup = Setup(device="cuda", options={"backend": "dgl"}, imputer=plain.setup.imputer)
    with pytest.raises(InputError, match="only on the CPU"):
        plain.registry.create("decomposer", "paper", setup)


def test_without_the_extra_torch_works_and_dgl_says_what_to_install():
    program = """
import sys
sys.modules["dgl"] = None
import modalfw
for backend in ("torch", "dgl"):
    try:
        print(modalfw.Engine(decomposer="paper", options={"paper": {"backend": backend, "samples": 64}}))
    except modalfw.PluginError as error:
        print(error)
"""
    lines = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout
    fast, reference = lines.splitlines()
    assert "decomposer=paper" in fast
    assert "pip install '.[dgl]'" in reference
