"""The networks train and identify alike on every device, with the fused kernels or without."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from modalfw import Engine, ops
from modalfw.simulation import simulate
from modalfw.training import fit


@pytest.fixture(scope="module")
def records():
    return [simulate(seed, structure="beam", load="white", sensors=6, faults=False).record for seed in range(3)]


def test_fit_agrees_with_plain_torch_on_the_cpu(fused_device, records, tmp_path):
    with ops.use_kernels("off"):
        expected = fit(records, tmp_path / "plain", epochs=1).histories
    found = fit(records, tmp_path / "fused", epochs=1, device=fused_device).histories
    assert list(found) == ["decomposer", "shape-encoder"]
    for stage, history in found.items():
        for epoch, plain in zip(history.epochs, expected[stage].epochs, strict=True):
            assert epoch.validation == pytest.approx(plain.validation, rel=1e-3, abs=1e-6)


def test_identify_on_cuda_agrees_with_the_cpu(cuda, records):
    expected, found = (Engine(device=device).identify(records[0]).modes for device in ("cpu", cuda))
    assert expected
    for mode, other in zip(found, expected, strict=True):
        assert mode.frequency_hz == pytest.approx(other.frequency_hz, rel=1e-4)
        assert mode.damping_ratio == pytest.approx(other.damping_ratio, rel=1e-2)
        torch.testing.assert_close(abs(mode.shape), abs(other.shape), atol=1e-2, rtol=0)


@pytest.mark.skipif(torch.cuda.is_available(), reason="a real GPU is tested instead")
def test_no_tensor_stays_on_the_cpu_when_another_device_is_chosen(tmp_path):
    ended = subprocess.run([sys.executable, Path(__file__).with_name("pretend_gpu.py"), tmp_path], capture_output=True)
    assert ended.returncode == 0, ended.stderr.decode()
    outcomes = json.loads(ended.stdout)
    assert len(outcomes) == 4
    for network, (expected, found) in outcomes.items():
        assert expected["frequencies"], network
        assert found == {key: pytest.approx(values, rel=1e-3) for key, values in expected.items()}, network
