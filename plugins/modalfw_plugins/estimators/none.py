"""The estimator that changes nothing."""

from modalfw import Decomposition, Signals


class KeepValues:
    """Keeps the decomposer's own frequencies, damping and shapes."""

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        return decomposition
