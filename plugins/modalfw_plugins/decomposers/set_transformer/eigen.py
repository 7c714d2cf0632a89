"""The modes of a state-space model. Two poles too close to tell apart are given real shapes.

With A = V Λ V⁻¹, the modal responses are x V, and their shapes the rows of V⁻¹ B. A is a regression on unit states, so
its rows have the covariance Q = cov(w) / rows. To first order δλ = (V⁻¹ δA V) on the diagonal, which gives

    var(λ) = |row of V⁻¹|² · vᴴ Q v,    half of it in the real part and half in the imaginary.

Eigenvectors move by δA over the distance between their poles, so those of a close pair are complex mixtures. The shapes
of a lightly damped structure are real. So in the real plane that the pair spans, its 2 x 2 block is written as
mean + [[stretch, shear + twist], [shear - twist, -stretch]], and the three parts are given one phase: then the
eigenvectors are real. This step is the project's own.
"""

from typing import NamedTuple

import numpy as np

# All tuned.
_LEAST_RADIUS = 0.5  # of a pole that rings
_LEAST_INDEPENDENCE = 0.2  # the volume that a pair's responses span in its plane; less is one complex shape, twice
_MOST_TWIST = 0.9  # of the symmetric part; at 1 the two shapes would be the same
_BLURRED = 8.0  # distance between two poles, in standard deviations, under which noise mixes their shapes
_LEAST_REAL_SHARE = 0.9  # of a pair's motion that lies in one real plane
_LEAST_SECOND_SHARE = 0.02  # of it, along that plane's lesser axis


class StateSpace(NamedTuple):
    """Rows of uncorrelated unit states: x[t+1] = x[t] transition + noise, and y[t] = x[t] outputs + noise."""

    transition: np.ndarray  # [K, K]
    noise: np.ndarray  # [K, K] the uncertainty of a row of `transition`, as a covariance
    outputs: np.ndarray  # [K, S]

    def leading(self, order: int) -> "StateSpace":
        return StateSpace(self.transition[:order, :order], self.noise[:order, :order], self.outputs[:order])


class Eigenmodes(NamedTuple):
    values: np.ndarray  # [K]
    deviations: np.ndarray  # [K] of a value's real or imaginary part
    from_modes: np.ndarray  # [K, K] each row is a mode's share of the states
    shapes: np.ndarray  # [K, S] for a modal response of unit variance


def eigenmodes(model: StateSpace) -> Eigenmodes:
    to_modes = np.linalg.eig(model.transition)[1].astype(complex)
    modes = _described(model, to_modes)
    spread = np.sqrt(np.maximum((to_modes.conj() * (model.noise @ to_modes)).sum(0).real, 1e-30))
    distance = np.abs(modes.values[:, None] - modes.values) / np.sqrt(np.outer(spread, spread))
    ringing = (np.abs(modes.values) > _LEAST_RADIUS) & (np.iscomplexobj(model.transition) | (modes.values.imag > 0))
    blurred = np.triu((distance < _BLURRED) & np.outer(ringing, ringing), 1) & (model.outputs.shape[1] > 1)
    done: set[int] = set()
    for pair in np.argwhere(blurred)[np.argsort(distance[blurred])].tolist():
        if done.isdisjoint(pair):
            turned = _with_real_shapes(to_modes[:, pair], modes.values[pair], modes.shapes[pair], spread[pair].mean())
            if turned is not None:
                to_modes[:, pair] = turned / np.linalg.norm(turned, axis=0)
                done.update(pair)
    return _described(model, to_modes) if done else modes


def _described(model: StateSpace, to_modes: np.ndarray) -> Eigenmodes:
    from_modes = np.linalg.inv(to_modes + 1e-13 * np.eye(len(to_modes)))
    noise = np.maximum((to_modes.conj() * (model.noise @ to_modes)).sum(0).real, 1e-18)
    return Eigenmodes(
        values=(from_modes * (model.transition @ to_modes).T).sum(1),
        deviations=np.sqrt(noise * (np.abs(from_modes) ** 2).sum(1) / 2),
        from_modes=from_modes,
        shapes=from_modes @ model.outputs,
    )


def _with_real_shapes(to_modes: np.ndarray, values: np.ndarray, shapes: np.ndarray, spread: float) -> np.ndarray | None:
    """[K, 2] the mixes of two modes that have real shapes and are as near to uncoupled as real shapes allow."""
    covariance = to_modes.conj().T @ to_modes
    powers, axes = np.linalg.eigh((shapes.conj().T @ covariance @ shapes).real)
    total = powers.sum()
    if powers[-2:].sum() < _LEAST_REAL_SHARE * total or powers[-2] < _LEAST_SECOND_SHARE * total:
        return None
    to_plane = shapes @ axes[:, -2:] / np.sqrt(powers[-2:])
    if abs(np.linalg.det(to_plane)) ** 2 * np.linalg.det(covariance).real < _LEAST_INDEPENDENCE:
        return None
    (a, b), (c, d) = np.linalg.solve(to_plane, values[:, None] * to_plane)
    parts = np.array([a - d, b + c, b - c]) / 2
    stretch, shear, twist = (parts * np.exp(-0.5j * np.angle(parts[:2] @ parts[:2]))).real
    twist *= twist**2 / (twist**2 + 2 * spread**2)  # shrunk by its noise, as only correlated responses need it
    twist = np.clip(twist, *(_MOST_TWIST * np.hypot(stretch, shear) * np.array([-1, 1])))
    return to_modes @ to_plane @ np.linalg.eig([[stretch, shear + twist], [shear - twist, -stretch]])[1]
