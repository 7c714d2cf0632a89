"""The paper's shape encoder, which is a branch of the `paper` decomposer's network."""

import numpy as np

from modalfw import Geometry, InputError, Mode


class PaperShapes:
    """Reports the shapes that the decomposer's network gave with its responses."""

    def encode(self, geometry: Geometry, modes: tuple[Mode, ...], imputed: np.ndarray) -> np.ndarray:
        if any(mode.shape is None for mode in modes):
            raise InputError(
                "The shape encoder 'paper' is a part of the decomposer 'paper', and these modes are from elsewhere; "
                "choose another with --shape-encoder."
            )
        return np.array([mode.shape for mode in modes])
