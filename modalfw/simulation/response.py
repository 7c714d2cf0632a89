"""How one mode answers a force."""

import numpy as np
import scipy  # loads its slow submodules on first use


def modal_acceleration(force: np.ndarray, frequency: float, damping: float) -> np.ndarray:
    """[T] the acceleration of a unit mass from rest, exact for a force [T] that is linear between its samples.

    `frequency` is the undamped natural frequency in cycles a sample.
    """
    decay = np.exp(-2 * np.pi * frequency * damping)
    turn = 2 * np.pi * frequency * np.sqrt(1 - damping**2)
    gain = decay * np.sin(turn) / turn
    return scipy.signal.lfilter([gain, -2 * gain, gain], [1, -2 * decay * np.cos(turn), decay**2], force)
