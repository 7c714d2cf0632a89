"""The transfer from the ground to the structure in one band, fitted by weighted least squares.

    y(k) = sum_m shape_m (participation_m . u(k)) / (k - pole_m) + B(k) u(k) + noise(k)

k is the FFT bin, and a pole is the damped frequency + i half-width, in bins. The inputs u are the ground channels and
an impulse at each cut of the record, which stands for the unknown state there. The polynomial B holds the rigid motion
and the tails of distant modes. This is the local rational model of Pintelon and Schoukens (System Identification: A
Frequency Domain Approach, 2012), with a residue of rank one. Shapes and B are linear, and are eliminated by variable
projection (Golub and Pereyra, 1973), with Kaufman's Jacobian (1975).
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

_RIDGE = 1e-10  # chosen: well above the rounding in a Gram matrix
_SETTLED = 0.2  # chosen: a fall in the cost, in noise variances, that is not worth a step


def orthonormal(columns: np.ndarray, least: float = _RIDGE) -> np.ndarray:
    """A basis [K, R] for the span of `columns` [K, N], without axes under the share `least` of the most energy."""
    energies, axes = np.linalg.eigh(columns.conj().T @ columns)
    kept = energies > least * energies[-1]
    return columns @ (axes[:, kept] / np.sqrt(energies[kept]))


def inverse(gram: np.ndarray) -> np.ndarray:
    return np.linalg.inv(gram + np.eye(gram.shape[-1]) * (_RIDGE * gram.real + 1e-100))


def energy(values: np.ndarray) -> np.ndarray:
    return values.real**2 + values.imag**2


class Spectra(NamedTuple):
    """K bins of a record."""

    bins: np.ndarray  # [K]
    inputs: np.ndarray  # [K, I] the ground's G, then the cuts'
    grounds: int  # G
    background: np.ndarray  # [K, N] the terms that have no pole
    outputs: np.ndarray  # [K, S]


class Band:
    """Spectra, weighted so that the noise has about unit variance in every bin and direction."""

    def __init__(self, spectra: Spectra, weights: np.ndarray) -> None:
        self.spectra, self.bins, self.weights = spectra, spectra.bins, weights  # weights [K]
        self.inputs = spectra.inputs * weights[:, None]  # [K, I]
        self.background = orthonormal(spectra.background * weights[:, None])
        self.to_background = self.background.conj().T
        self.outputs = self.without_background(spectra.outputs * weights[:, None])  # [K, S]

    def without_background(self, columns: np.ndarray) -> np.ndarray:
        return columns - self.background @ (self.to_background @ columns)


@dataclass(frozen=True, eq=False)
class Fit:
    """M poles and their participations, with the shapes that suit them best."""

    band: Band
    poles: np.ndarray  # [M]
    participations: np.ndarray  # [M, I]
    resonances: np.ndarray  # [K, M] 1 / (k - pole)
    responses: np.ndarray  # [K, M] of the modes, without what the background can imitate
    covariance: np.ndarray  # [M, M] of one direction's shape entries
    shapes: np.ndarray  # [M, S]
    residual: np.ndarray  # [K, S]

    @classmethod
    def of(cls, band: Band, poles: np.ndarray, participations: np.ndarray) -> "Fit":
        resonances = 1 / (band.bins[:, None] - poles)
        responses = band.without_background(band.inputs @ participations.T * resonances)
        adjoint = responses.conj().T
        covariance = inverse(adjoint @ responses)
        shapes = covariance @ (adjoint @ band.outputs)
        return cls(
            band, poles, participations, resonances, responses, covariance, shapes, band.outputs - responses @ shapes
        )

    @cached_property
    def cost(self) -> float:
        return float(np.vdot(self.residual, self.residual).real)

    def without(self, indices: list[int]) -> "Fit":
        if not indices:
            return self
        return Fit.of(self.band, np.delete(self.poles, indices), np.delete(self.participations, indices, axis=0))

    @cached_property
    def directions(self) -> np.ndarray:
        """[M, S] the shapes at unit length."""
        return self.shapes / (np.linalg.norm(self.shapes, axis=1, keepdims=True) + 1e-100)

    @cached_property
    def noise(self) -> np.ndarray:
        """[M] the residual's variance along each shape, around its pole; at least the band's."""
        near = np.abs(self.responses)
        powers = energy(self.residual @ self.directions.conj().T)
        return np.maximum((near * powers).sum(0) / ((1 - self.leverage) @ near + 1e-100), 1)

    @cached_property
    def plain_gains(self) -> np.ndarray:
        """[M] the rise in the cost without each pole, if the others stay where they are."""
        return energy(self.shapes).sum(1) / self.covariance.diagonal().real

    def gains(self) -> np.ndarray:
        """[M] the same if the others may move, by Wald's quadratic forecast, and in variances of its own noise."""
        count, size = len(self.poles), 1 + self.band.inputs.shape[1]
        matrix, _, modal = self.normal_equations
        # How each parameter moves each shape along itself.
        moves = modal @ self.covariance * np.repeat(self.shapes.conj() @ self.directions.T, size, axis=0)
        covariance, own = inverse(matrix), np.arange(count)
        spread = covariance @ moves
        blocks = covariance.reshape(count, size, count, size)[own, :, own]
        through_own = spread.reshape(count, size, count)[own, :, own][..., None]
        by_others = (moves.conj() * spread).sum(0) - (
            through_own.conj().swapaxes(1, 2) @ inverse(blocks) @ through_own
        )[:, 0, 0]
        return energy(self.shapes).sum(1) / (self.covariance.diagonal().real + np.abs(by_others)) / self.noise

    @cached_property
    def leverage(self) -> np.ndarray:
        """[K] the share of each bin's noise that the linear terms absorb."""
        modal = (self.responses @ self.covariance * self.responses.conj()).real.sum(1)
        return energy(self.band.background).sum(1) + modal

    def unexplained(self, columns: np.ndarray) -> np.ndarray:
        """What the linear terms leave of `columns` [K, N]."""
        columns = self.band.without_background(columns)
        return columns - self.responses @ (self.covariance @ (self.responses.conj().T @ columns))

    def sensitivities(self) -> np.ndarray:
        """[K, M (1 + I)] the derivatives of each mode's response by its pole and its participations."""
        inputs = self.band.inputs
        columns = np.empty((*self.resonances.shape, 1 + inputs.shape[1]), complex)
        columns[..., 0] = inputs @ self.participations.T * self.resonances**2
        np.multiply(self.resonances[..., None], inputs[:, None], out=columns[..., 1:])
        return columns.reshape(len(inputs), -1)

    @cached_property
    def normal_equations(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The Gauss-Newton matrix, the direction of descent, and the sensitivities' products with the responses.

        Each column of the Jacobian is a sensitivity times a shape.
        """
        count, size = len(self.poles), 1 + self.band.inputs.shape[1]
        columns, shapes = self.sensitivities(), np.repeat(self.shapes, size, axis=0)
        adjoint = columns.conj().T
        gram, plain, modal = adjoint @ columns, adjoint @ self.band.background, adjoint @ self.responses
        gram += np.diag(_RIDGE * gram.diagonal()) - plain @ plain.conj().T - modal @ self.covariance @ modal.conj().T
        # A participation's scale belongs to the shape, so it is held.
        own, unit = np.arange(count), self.participations
        held = unit[:, :, None] * unit.conj()[:, None] / self.covariance.diagonal()[:, None, None]
        gram.reshape(count, size, count, size)[own, 1:, own, 1:] += held
        return gram * (shapes.conj() @ shapes.T), (adjoint @ self.residual * shapes.conj()).sum(1), modal


def refined(fit: Fit, steps: int, tolerance: float = 0.0) -> Fit:
    """Levenberg-Marquardt steps, until one gains less than the share `tolerance` of the cost."""
    damping, bins = 1e-4, fit.band.bins
    span = bins[-1] - bins[0]
    for _ in range(steps if len(fit.poles) else 0):
        matrix, descent, _ = fit.normal_equations
        enough = _SETTLED + tolerance * fit.cost
        while True:
            damped = matrix + np.diag(damping * np.abs(matrix.diagonal()) + 1e-100)
            step = np.linalg.solve(damped, descent).reshape(len(fit.poles), -1)
            if (descent.conj() @ step.ravel()).real < _SETTLED:
                return fit
            step /= np.maximum(np.abs(step[:, :1]) / (np.abs(fit.poles.imag[:, None]) + 1), 1)  # at most its width
            poles = fit.poles + step[:, 0]
            poles = poles.real.clip(bins[0] - span, bins[-1] + span) + 1j * poles.imag.clip(-span, span)
            participations = fit.participations + step[:, 1:]
            trial = Fit.of(fit.band, poles, participations / np.linalg.norm(participations, axis=1, keepdims=True))
            if trial.cost < fit.cost:
                break
            damping *= 30
            if damping > 100:
                return fit
        settled = fit.cost - trial.cost < enough
        fit, damping = trial, damping / 10
        if settled:
            break
    return fit
