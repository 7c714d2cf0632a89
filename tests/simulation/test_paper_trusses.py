"""The paper's population, and its mechanics against closed forms."""

import numpy as np
import pytest

from modalfw.cli import main
from modalfw.simulation import paper_truss
from modalfw.simulation.paper_trusses import simply_supported, trapezoid

MODULUS, DENSITY = 200e9, 16_000


def test_a_triangle_has_its_closed_form_modes():
    """An equilateral triangle on a pin and a roller: the roller's x and the apex's x and z can move."""
    side, root = 3.0, np.sqrt(3)
    nodes = side * np.array([[0, 0, 0], [1, 0, 0], [0.5, 0, root / 2]])
    frequencies, _ = simply_supported(nodes, np.array([[0, 1], [0, 2], [1, 2]]), MODULUS).modes()
    # In units of EA/L over a node's mass, det(K - x I) = 0 is 16 x³ - 52 x² + 48 x - 12 = 0.
    squares = np.sort(np.roots([16, -52, 48, -12]).real) * MODULUS / (DENSITY * side**2)
    np.testing.assert_allclose(frequencies, np.sqrt(squares) / (2 * np.pi), rtol=1e-9)


def test_a_slender_truss_bends_as_a_simply_supported_beam():
    span, height = 600.0, 3.0
    nodes, bars = trapezoid(span, height, [1.5, 1.5])
    frequencies, shapes = simply_supported(nodes, bars, MODULUS).modes()
    rigidity, mass = MODULUS * height**2 / 2, DENSITY * (2 + 2 * np.hypot(1.5, height) / 3)
    for order in (1, 2, 3):
        beam = order**2 * np.pi / (2 * span**2) * np.sqrt(rigidity / mass)
        assert frequencies[order - 1] == pytest.approx(beam, rel=0.005)
        assert abs(np.corrcoef(shapes[order - 1, :, 2], np.sin(order * np.pi * nodes[:, 0] / span))[0, 1]) > 0.9999


def test_the_population_is_as_published():
    for index in range(100):
        record, truth = paper_truss((0, index))
        geometry = record.geometry
        span, _, height = np.ptp(geometry.nodes, axis=0)
        assert 40 <= span <= 80 and 3 <= height <= 6
        runs, _, rises = np.abs(np.diff(geometry.nodes[geometry.edges], axis=1))[:, 0].T
        np.testing.assert_allclose(runs[rises == 0], 3, rtol=0.2)
        assert 2.25 <= rises.max() <= 4.5  # the height, in the nearest whole number of 3 m layers
        assert record.acceleration.shape == (2000, round(0.18 * len(geometry.nodes))) and record.fs == 200
        assert geometry.observed_axes.tolist() == [False, False, True]
        assert geometry.fixed[:, [0, 2]].sum(0).tolist() == [1, 2]
        assert truth.frequency_hz[0] > 0.5  # no mechanism
        np.testing.assert_allclose(truth.damping_ratio[:2], 0.01)
        omega = truth.frequency_hz
        assert np.ptp(np.diff(truth.damping_ratio * omega) / np.diff(omega**2)) < 1e-12  # Rayleigh's rule


def test_the_second_half_is_the_free_decay_of_the_true_modes():
    record, truth = paper_truss(3)
    omega, damping = 2 * np.pi * truth.frequency_hz, truth.damping_ratio
    decays = np.exp(np.arange(2000)[:, None] / record.fs * omega * (-damping + 1j * np.sqrt(1 - damping**2)))

    def misfit(start):
        values = record.acceleration[start:]
        waves = np.hstack([decays.real, decays.imag])[: len(values)]
        columns = (waves[:, None] * np.tile(truth.sensor_shapes.T, 2)).reshape(values.size, -1)
        return np.std(values.ravel() - columns @ np.linalg.lstsq(columns, values.ravel())[0]) / values.std()

    assert misfit(1002) < 1e-5
    assert misfit(950) > 0.1


def test_the_command_writes_one_hundred(tmp_path, capsys):
    for extra, status in [([], 0), (["--fs", "50"], 2)]:
        with pytest.raises(SystemExit) as stop:
            main(["simulate", "--preset", "paper", "--out", str(tmp_path), *extra])
        assert stop.value.code == status
    assert len(list(tmp_path.glob("*.npz"))) == len(list(tmp_path.glob("truth/*.npz"))) == 100
    assert "fixes the structure" in capsys.readouterr().err
