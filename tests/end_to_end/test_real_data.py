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


def bridge_modes_found(test, tolerance, least_mac):
    modes = modalfw.identify(modalfw.read(MEASURED / "lab_bridge" / f"{test}.npz")).modes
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
    modes = modalfw.identify(modalfw.read(MEASURED / "heritage_court" / f"setup-{setup}.npz")).modes
    known = [mode["frequency_hz"] for mode in reference("heritage_court")["modes"]]
    assert [mode.frequency_hz for mode in modes if mode.frequency_hz < 6.6] == pytest.approx(known, rel=0.015)
