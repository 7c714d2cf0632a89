"""Hundreds of channels, and dozens of setups."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import fft

import modalfw
from modalfw import mac

FREQUENCIES = np.array([1.5, 4.0, 9.0])
ALONG = np.linspace(0, 1, 202)
SHAPES = np.sin(np.pi * np.outer([1, 2, 3], ALONG))


@pytest.fixture(scope="module")
def beam():
    rng, hz = np.random.default_rng(0), fft.rfftfreq(4000, 1 / 40)[:, None]
    loads = fft.rfft(rng.standard_normal((4000, 3)), axis=0)
    responses = fft.irfft(loads * hz**2 / (FREQUENCIES**2 - hz**2 + 0.04j * FREQUENCIES * hz), axis=0)
    nodes = np.r_[1:201][np.r_[1:201] % 5 > 0]
    record = modalfw.Record(
        responses @ SHAPES[:, nodes] + 0.5 * rng.standard_normal((4000, len(nodes))),
        40,
        nodes=np.outer(30 * ALONG, [1, 0, 0]),
        edges=np.c_[:201, 1:202],
        fixed=np.outer(ALONG % 1 == 0, [True] * 3),
        sensor_nodes=nodes,
        sensor_directions=np.tile([0, 0, 1], (len(nodes), 1)),
    )
    return modalfw.identify(record)


def test_many_channels_give_the_modes_and_their_shapes(beam):
    assert [mode.frequency_hz for mode in beam.modes] == pytest.approx(FREQUENCIES, rel=0.01)
    assert min(mac(mode.shape[:, 2], shape) for mode, shape in zip(beam.modes, SHAPES, strict=True)) > 0.999


@pytest.mark.parametrize("chained", [False, True])
def test_many_setups_join_even_a_mode_that_the_richest_lack(beam, chained):
    def setup(number):
        own = np.r_[4 * number : 4 * number + 7] if chained else np.r_[30, 100, 40 + 2 * number, 41 + 2 * number]
        shown = beam.modes[:2] if number < 20 else beam.modes[1:]
        modes = [replace(mode, complex_shape=mode.complex_shape[own], sensor_shape_std=None) for mode in shown]
        source = beam.source | {"name": f"setup-{number}", "channel_names": [f"at {index}" for index in own]}
        return replace(beam, modes=tuple(modes), rejected=(), source=source, geometry=None)

    merged = modalfw.merge(list(map(setup, range(26))))
    assert [len(mode.extra["setups"]) for mode in merged.modes] == [20, 26, 6]
    channels = [int(sensor["name"][3:]) for sensor in merged.extra["sensors"]]
    assert mac(merged.modes[1].sensor_shape, beam.modes[1].sensor_shape[channels]) > 0.9999
