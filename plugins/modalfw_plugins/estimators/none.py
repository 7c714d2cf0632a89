"""The estimator that changes nothing."""

from modalfw import Decomposition, Signals
from modalfw_plugins.options import WithoutOptions


class KeepValues(WithoutOptions):
    """Keeps the decomposer's own frequencies, damping and shapes."""

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        return decomposition
