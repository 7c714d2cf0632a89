"""The poles of the transfer from measured inputs to a structure, in one band of K bins.

A pole is the damped frequency + i half-width, in bins. The equations open csrc/cpu/transfer.h, and the files beside it
have the search, the weights and the errors.
"""

from typing import NamedTuple

import numpy as np

from modalfw import _native


class TransferModel(NamedTuple):
    """What drives the modes. The background is `ground` and `cuts` times a polynomial and the `tails`."""

    first_bin: int
    ground: np.ndarray  # [G, K]
    cuts: np.ndarray  # [.., K] impulses, for the unknown state where the record starts
    gap_ends: np.ndarray  # [.., K] further impulses that only the modes answer
    powers: int  # terms of the polynomial
    tails: np.ndarray  # poles outside the band
    others: np.ndarray  # [.., K] further terms of the background


class TransferFit(NamedTuple):
    """M poles, of which W are described, on C channels."""

    poles: np.ndarray  # [M]
    described: np.ndarray  # [W] their indices
    # [W, 6] a pole's variance; its influence's energy; the variance's degrees of freedom; the energy of its answer to
    # the ground, in the band's noise variances; its peak's power over the residual's; 1 if a growing twin mirrors it
    figures: np.ndarray
    acting: np.ndarray  # [2 W, K] each pole's influence on its estimate, then the noise on which each acts
    shapes: np.ndarray  # [W, C]
    shape_variances: np.ndarray  # [W, C]
    noise: np.ndarray  # [C, K] the residual, whitened in each channel
    residual: np.ndarray  # [C, K]
    duals: np.ndarray  # [M, K] the part of each response that no other term can imitate
    covariance: np.ndarray  # [M, M] of one channel's amplitudes
    amplitudes: np.ndarray  # [C, M] of the responses, by least squares

    def residual_without(self, poles: np.ndarray) -> np.ndarray:
        """[C, K] what would be left without the poles of these indices."""
        if not len(poles):
            return self.residual
        return self.residual + self.amplitudes[:, poles] @ np.linalg.solve(
            self.covariance[poles][:, poles], self.duals[poles]
        )


def fit_transfer(
    model: TransferModel, outputs: np.ndarray, channels: np.ndarray, core: tuple[float, float]
) -> TransferFit:
    """Finds the poles, and describes those that decay and lie between the two bins of `core`.

    The search is on `outputs` [S, K], which are a few even mixes of the `channels` [C, K].
    """
    first_bin, ground, cuts, gap_ends, powers, tails, others = model
    inputs, smooth = np.concatenate([ground, cuts, gap_ends]), len(ground) + len(cuts)
    found = _native.fit_transfer(
        first_bin, inputs, len(ground), smooth, powers, tails, others, outputs, channels, *core
    )
    return TransferFit(*found)
