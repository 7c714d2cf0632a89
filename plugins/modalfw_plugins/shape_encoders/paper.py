"""The paper's shape encoder, which is a branch of the `paper` decomposer's network."""

import numpy as np

from modalfw import Geometry, Mode, Setup


class PaperShapes:
    """Reports the shapes that the network gave with its responses. Another decomposer's modes keep the imputer's."""

    def __init__(self, setup: Setup) -> None:
        pass

    def encode(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> np.ndarray:
        pairs = zip(modes, imputed, strict=True)
        return np.array([spread if mode.shape is None else mode.shape for mode, spread in pairs])
