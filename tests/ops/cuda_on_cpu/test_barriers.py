"""The emulator must notice the loss of any one barrier."""

import emulated_cuda
import pytest
from loss_cases import make_case

from helpers.places import ROOT

BARRIERS = [
    (path.name, number)
    for path in sorted(ROOT.glob("csrc/cuda/*"))
    for number, line in enumerate(path.read_text().splitlines(), 1)
    if "__syncthreads()" in line
]


def check_both_losses(device):
    make_case("reconstruction", (2, 70, 12, 600), device).check()
    make_case("orthogonality", (6, 0, 12, 600), device).check()


def test_with_every_barrier_the_losses_are_right(device):
    assert BARRIERS
    check_both_losses(device)


@pytest.mark.parametrize(("file_name", "line"), BARRIERS)
def test_without_one_they_are_not(device, file_name, line):
    emulated_cuda.remove_barrier(file_name, line)
    try:
        with pytest.raises((AssertionError, RuntimeError)):  # wrong values, or a rule of CUDA's broken
            check_both_losses(device)
    finally:
        emulated_cuda.remove_barrier("", 0)
