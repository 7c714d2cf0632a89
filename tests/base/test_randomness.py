import subprocess
import sys

import pytest
import torch
from torch.nn import functional

from modalfw.base.randomness import PrivateDraws

DRAWS = {
    "linear": lambda: torch.nn.Linear(3, 4).weight,
    "dropout": lambda: functional.dropout(torch.ones(50), 0.5),
    "attention": lambda: functional.scaled_dot_product_attention(*[torch.ones(1, 1, 9, 4)] * 3, dropout_p=0.5),
    "gumbel": lambda: functional.gumbel_softmax(torch.ones(9)),
    "randn": lambda: torch.randn(5, dtype=torch.float64),
    "randn_like": lambda: torch.randn_like(torch.ones(5)),
    "randint": lambda: torch.randint(2, 90, (9,)),
    "randperm": lambda: torch.randperm(20),
    "normal": lambda: torch.normal(torch.zeros(5), 2.0),
    "poisson": lambda: torch.poisson(torch.full((9,), 9.0)),
    "multinomial": lambda: torch.multinomial(torch.ones(30), 5),
}


@pytest.mark.parametrize("name", DRAWS)
def test_private_draws_are_the_seeds_and_leave_the_global_generator_alone(name):
    torch.manual_seed(7)
    expected, state = DRAWS[name](), torch.get_rng_state()
    with PrivateDraws(7) as draws:
        assert torch.equal(DRAWS[name](), expected)
    assert draws.used
    assert torch.equal(torch.get_rng_state(), state)


def test_what_draws_nothing_or_fails_does_so_as_ever():
    with PrivateDraws(7) as draws:
        functional.scaled_dot_product_attention(*[torch.ones(1, 1, 9, 4)] * 3)
        torch.rand(3, generator=torch.Generator())
        with pytest.raises(RuntimeError, match="std >= 0"):
            torch.ones(3).normal_(0, -1)
    assert not draws.used


def test_the_compiler_is_not_imported():
    code = """
import sys, torch
from modalfw.base.randomness import PrivateDraws
with PrivateDraws(0):
    torch.nn.Linear(2, 2)
sys.exit("torch._dynamo" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
