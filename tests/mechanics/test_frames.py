"""The simulator's mechanics against closed forms."""

import numpy as np
import pytest
from scipy.signal import lsim

from modalfw.data.mode import mac
from modalfw.mechanics.frames import Frame, deformations
from modalfw.simulation.response import modal_acceleration
from modalfw.simulation.structures import BUILDERS
from modalfw.simulation.structures.parts import lattice, lines

ORIGIN = np.zeros(1)


def uniform_beam(direction=(1, 0, 0), **properties):
    """Of unit length and unit mass."""
    frame = Frame(np.outer(np.linspace(0, 1, 41), direction / np.linalg.norm(direction)))
    frame.add(lines(np.arange(41)), **{"axial": 1e7, "bending": 1.0, "density": 1.0} | properties)
    return frame


@pytest.mark.parametrize("shear", [np.inf, 100.0])
def test_simply_supported_beam(shear):
    frame = uniform_beam(shear=shear)
    frame.keep_in_plane()
    frame.held[[0, -1], :3] = True
    frequencies, shapes = frame.modes()
    waves = np.pi * np.arange(1, 5)
    np.testing.assert_allclose(2 * np.pi * frequencies[:4], waves**2 / np.sqrt(1 + waves**2 / shear), rtol=5e-3)
    assert mac(shapes[:4, :, 2], np.sin(np.outer(waves, frame.nodes[:, 0]))).diagonal() == pytest.approx(1)


@pytest.mark.parametrize("direction", [(1, 0, 0), (0, 0, 1), (0, 0, -1), (1, -2, 3)])
def test_cantilever_bends_in_two_planes(direction):
    frame = uniform_beam(direction, sideways=4.0)
    frame.held[0] = True
    roots = np.array([1.875104, 4.694091]) ** 2
    np.testing.assert_allclose(2 * np.pi * frame.modes()[0][:4], np.outer(roots, [1, 2]).ravel(), rtol=2e-3)


def test_chain_of_springs():
    frame = Frame(np.outer(np.arange(8.0), [1, 0, 0]))
    frame.add(lines(np.arange(8)), axial=9.0)
    frame.masses[:] = 4.0
    frame.held[0] = frame.held[:, 1:] = True
    frequencies, shapes = frame.modes()
    np.testing.assert_allclose(2 * np.pi * frequencies, 3 * np.sin(np.arange(1, 15, 2) * np.pi / 30))
    np.testing.assert_allclose(4 * shapes[..., 0] @ shapes[..., 0].T, np.eye(7), atol=1e-12)


def test_grillage_with_equal_twist_and_bending_is_a_plate():
    side = np.linspace(0, 1, 13)
    frame, grid = lattice(side, side, ORIGIN)
    for axis in (0, 1):
        frame.add(lines(grid, axis), axial=1.0, bending=1.0, torsion=1.0, density=0.5)
    frame.held[:, [0, 1, 5]] = frame.held[grid[[0, -1]], 2] = frame.held[grid[:, [0, -1]], 2] = True
    np.testing.assert_allclose(2 * np.pi * frame.modes()[0][:3], np.pi**2 * np.array([2, 5, 5]), rtol=0.05)


def test_rigid_motion_deforms_nothing():
    rng = np.random.default_rng(0)
    spans, shift, turn = np.vstack([rng.standard_normal((5, 3)), np.eye(3)]), *rng.standard_normal((2, 3))
    motion = np.hstack(np.broadcast_arrays(shift, turn, shift + np.cross(turn, spans), turn))
    rows = deformations(spans)
    np.testing.assert_allclose(np.einsum("eij,ej->ei", rows, motion), 0, atol=1e-12)
    assert (np.linalg.matrix_rank(rows) == 6).all()


@pytest.mark.parametrize(("frequency", "damping"), [(0.004, 0.002), (0.1, 0.02), (0.45, 0.06)])
def test_response_solves_the_equation_of_motion(frequency, damping):
    force = np.r_[0, np.random.default_rng(0).standard_normal(500)]
    omega = 2 * np.pi * frequency
    expected = lsim(([1, 0, 0], [1, 2 * damping * omega, omega**2]), force, np.arange(501.0))[1]
    np.testing.assert_allclose(modal_acceleration(force, frequency, damping), expected, atol=1e-9)


@pytest.mark.parametrize("kind", BUILDERS)
def test_no_structure_is_a_mechanism(kind):
    for seed in range(12):
        frequencies, _ = BUILDERS[kind](np.random.default_rng(seed)).frame.modes()
        assert 0 < frequencies[1] < 10 * frequencies[0]
