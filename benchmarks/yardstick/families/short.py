"""A family at the edge of what can be found."""

from numpy.random import Generator

from ..structures import Z, continuous_girder
from ..survey import Case, random_survey


def short(rng: Generator) -> Case:
    """A glance at a girder under white noise, through sensors whose noise exceeds the signal."""
    return random_survey(rng, continuous_girder(rng), [Z], fs=64).under_white_noise(rng, seconds=25, noise=1.3)
