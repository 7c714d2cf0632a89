"""Default settings on measured records, where the folder of measurements lies beside the project."""

import json
from functools import cache

import numpy as np
import pytest

import modalfw
from helpers.places import MEASURED, needs_measurements
from modalfw.data.mode import mac

pytestmark = needs_measurements


@cache
def reference(structure):
    return json.loads((MEASURED / structure / "reference.json").read_text())


@cache
def modes_of(record):
    return modalfw.identify(modalfw.read(MEASURED / f"{record}.npz")).modes


def bridge_modes_found(test, tolerance, least_mac):
    modes = modes_of(f"lab_bridge/{test}")
    return sum(
        any(
            abs(mode.frequency_hz / known["frequency_hz"] - 1) < tolerance
            and mac(mode.shape[:, 2], np.array(known["fe_shape"])[:, 2]) > least_mac
            for mode in modes
        )
        for known in reference("lab_bridge")["modes"]
    )


@pytest.mark.parametrize("test", ["test-01", "test-02", "test-12"])
def test_bridge_pull_and_release(test):
    assert bridge_modes_found(test, 0.015, 0.95) == 3


def test_bridge_under_a_vehicle():
    wanted = {"excitation": "vehicle", "state": "baseline"}
    tests = [name for name, kind in reference("lab_bridge")["tests"].items() if kind == wanted]
    assert sum(bridge_modes_found(test, 0.08, 0.9) for test in tests) >= 0.8 * 3 * len(tests) > 0


@pytest.mark.parametrize("setup", [1, 2, 3])
def test_tower_block(setup):
    modes = modes_of(f"heritage_court/setup-{setup}")
    known = [mode["frequency_hz"] for mode in reference("heritage_court")["modes"]]
    assert [mode.frequency_hz for mode in modes if mode.frequency_hz < 6.6] == pytest.approx(known, rel=0.015)


@pytest.mark.parametrize("record", ["lab_bridge/test-01", "lab_bridge/test-12", "heritage_court/setup-1"])
def test_the_reference_modes_have_no_doubts(record):
    for known in reference(record.split("/")[0])["modes"]:
        assert not min(modes_of(record), key=lambda mode: abs(mode.frequency_hz - known["frequency_hz"])).doubts


def test_a_large_decay_has_no_modes_at_its_overtones():
    first, *others = [mode.frequency_hz for mode in modes_of("ringdown/three-nodes")]
    assert first == pytest.approx(5.6, rel=0.01)
    assert any(hz == pytest.approx(36.4, rel=0.02) for hz in others)
    assert not [hz for hz in others if abs(hz / first - round(hz / first)) < 0.05]


def test_a_hard_pull_gives_no_mode_at_twice_the_first():
    first, *others = [mode.frequency_hz for mode in modes_of("lab_bridge/test-21")]
    assert not [hz for hz in others if abs(hz / first - 2) < 0.1]
