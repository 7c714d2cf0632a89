"""The shape encoder that changes nothing."""

import numpy as np

from modalfw import Geometry, Mode, Setup


class KeepImputed:
    """Reports the imputer's shapes as they are."""

    def __init__(self, setup: Setup) -> None:
        pass

    def encode(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> np.ndarray:
        return imputed
