"""Options are checked in one way, and none is ignored in silence."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
import pytest

from modalfw import Decomposition, Engine, InputError, Setup, option
from modalfw.registry import Registry
from modalfw.testing.samples import beam_record


@dataclass(frozen=True)
class Options:
    order: int | None = option(None, "The model's order.", least=2, most=50)
    share: float = option(0.5, "A share.", above=0)
    rule: Literal["near", "far"] = "near"
    exact: bool = False


def engine_with(start, **options):
    class Mine:
        def __init__(self, setup):
            self.kept = start(setup)

        def decompose(self, signals):
            return Decomposition(warnings=(str(self.kept.options["late"]),))

    registry = Registry()
    registry.add("decomposer", "mine", Mine)
    return Engine(decomposer="mine", options={"mine": options}, registry=registry, lazy=True)


def test_declared_options_are_typed():
    given = {"order": np.int64(4), "share": 2, "rule": "far"}
    assert Setup(options=given).parse(Options) == Options(4, 2, "far")


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"oder": 4}, "'mine' has no option 'oder'; its options are order, share, rule, exact"),
        ({"order": 4.5}, "mine.order must be a whole number at least 2 and at most 50, not 4.5"),
        ({"order": 51}, "at most 50"),
        ({"share": True}, "a number above 0"),
        ({"share": float("inf")}, "a number above 0"),
        ({"rule": "Far"}, "one of near, far"),
        ({"exact": 1}, "true or false"),
        ({"untrained_seed": 0}, "no option 'untrained_seed'"),
    ],
)
def test_a_wrong_option_is_named(given, message):
    with pytest.raises(InputError, match=message):
        engine_with(lambda setup: setup.parse(Options), **given)


def test_a_typo_shows_even_if_the_plugin_declares_nothing():
    with pytest.raises(InputError, match="no option 'lag'; its options are lags"):
        engine_with(lambda setup: setup.options.get("lags", 40), lag=3)
    with pytest.raises(InputError, match="no option 'lag'; it takes none"):
        Engine(options={"likelihood": {"lag": 3}})


@pytest.mark.parametrize(
    "read",
    [
        lambda options: options["lags"],
        lambda options: options.pop("lags", 1),
        lambda options: (lambda lags: lags)(**options),
        lambda options: ({"lags": 1} | options)["lags"],
        lambda options: next(value for _, value in options.items()),
    ],
)
def test_options_may_be_read_by_hand(read):
    assert engine_with(lambda setup: read(setup.options), lags=3).stages["decomposer"].kept == 3


def test_options_may_be_read_later():
    assert engine_with(lambda setup: setup, late=3).identify(beam_record(300)).warnings[0] == "3"


def test_the_command_lists_a_plugins_options(run):
    lines = run("plugins set-transformer").out.splitlines()
    assert [line.split()[0] for line in lines[2:]] == ["gate", "rule", "teacher", "untrained_seed"]
    assert "one of network, threshold" in lines[3]
    assert run("plugins paper").out.splitlines()[-1].endswith(" has no options.")
    assert "variable" in run("plugins .mat").out
    assert run("plugins nothing").status == 2
