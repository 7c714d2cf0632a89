"""An elastic model should resonate where the structure does, and be no odder than the records ask."""

from torch import Tensor

from modalfw.learning import Prediction

_SMALL_CHANGE = 0.1  # chosen: under this, a change in a logarithm costs its square


class Resonance:
    """mean(ln(1 + (ln(f / measured) / tolerance)²)): Cauchy's misfit, so that a damaged member cannot drag the design.

    `extras["measured_hz"]` and the relative `extras["tolerances"]` are [B,P], like `frequencies_hz`. Padding has equal
    frequencies, and `mode_counts` says how many are not padding.
    """

    def __call__(self, prediction: Prediction) -> Tensor:
        found, measured, tolerances, counts = prediction.require(
            "frequencies_hz", "measured_hz", "tolerances", "mode_counts"
        )
        return (((found / measured).log() / tolerances).square().log1p().sum(1) / counts).mean()


class PlainSections:
    """The mean size of `extras["property_changes"]`, the logarithms by which the parts differ from uniform sections.

    It is a prior, so it is divided by `extras["population_size"]`. Its kink lets a few parts differ much.
    """

    def __call__(self, prediction: Prediction) -> Tensor:
        changes, size = prediction.require("property_changes", "population_size")
        return (changes.square() + _SMALL_CHANGE**2).sqrt().mean() / size
