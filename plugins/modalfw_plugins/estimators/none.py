"""The estimator that changes nothing."""

from modalfw import Decomposition, Setup, Signals


class KeepValues:
    """Keeps the decomposer's own frequencies, damping and shapes."""

    def __init__(self, setup: Setup) -> None:
        pass

    def estimate(self, signals: Signals, decomposition: Decomposition) -> Decomposition:
        return decomposition
