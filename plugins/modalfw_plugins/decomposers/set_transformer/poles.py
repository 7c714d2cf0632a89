"""The poles of one band, by canonical variate analysis weighted against a load that comes and goes.

Stack L past samples into a row p[t], and L future ones into f[t]. The singular values r of

    C = Σpp^(-1/2) Σpf Σff^(-1/2)

are the canonical correlations between past and future, and each carries -log(1 - r²) nats about the future. With U the
leading left singular vectors, the states are x[t] = p[t] Σpp^(-1/2) U. They are uncorrelated and of unit size, so least
squares gives the model x[t+1] = x[t] A + w, y[t] = x[t] B + v as A = E[xᴴ[t] x[t+1]] and B = E[xᴴ y]. The eigenvalues
of A are the poles (Larimore, Proceedings of the 29th IEEE Conference on Decision and Control, 1990).

It departs from the source in two ways. Each row counts by the inverse of its innovation variance; see
`modalfw.dsp.weighted_moments`. And the order is not chosen by an information criterion: it is one pole more than the
correlations above those of white noise, whose squares reach 4 c (1 - c) with c = values / rows (Wachter,
Annals of Statistics 8, 1980).
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import get_lapack_funcs

from modalfw.dsp import outer_products, weighted_moments
from modalfw_plugins.decomposers.set_transformer.eigen import StateSpace, eigenmodes

# The sizes of the model, all tuned. A row of the past holds directions times lags values.
_PAST, _MOST_PAST, _AMPLE_ROWS_A_VALUE = 24, 36, 20  # the past grows from the first to the second as rows allow
_ROWS_A_VALUE, _LEAST_ROWS_A_VALUE, _LEAST_ROWS = 10, 3, 12  # in a short band; and what its gaps must leave
_DIRECTIONS, _MOST_DIRECTIONS, _ROWS_A_DIRECTION = 6, 16, 60  # principal components; more only in a long band
_FEW_LAGS = 3
# In a short band a weak mode's state lies under the information of noise. So there, states are admitted from a share
# of it, and with two poles to spare; the gates sort them out.
_SHORT_ROWS, _ADMITTED = 500, 0.65
_EXTRA_POLES = 3  # in the larger model, against which each pole's stability is measured
_STRONG, _RANGE = 3.0, 1e-5  # a strong component's power over the weakest, taken as at least this share of the first


@dataclass(frozen=True)
class BandPoles:
    """P poles. Exponents are the logarithms of the discrete poles."""

    exponents: np.ndarray  # [P]
    deviations: np.ndarray  # [P] of an exponent's real or imaginary part
    shapes: np.ndarray  # [P, S] scaled to a response of unit variance
    significance: np.ndarray  # [P] the information that the pole alone carries, over the most that noise would
    purity: np.ndarray  # [P] the share of the pole's state that no other pole's state explains
    other_order: tuple[np.ndarray, np.ndarray]  # the exponents and shapes of a larger model
    crowding: float  # the share of the possible states that are significant
    contrast: float  # log of the innovation variance's arithmetic over its geometric mean


def band_poles(samples: np.ndarray, missing: np.ndarray) -> BandPoles | None:
    """The poles of `samples` [S, N], real or complex, or None if nothing in them can be told from noise."""
    per_pole = 1 if np.iscomplexobj(samples) else 2  # states
    present = int(np.count_nonzero(~missing))
    room = int(min(np.clip(present / _AMPLE_ROWS_A_VALUE, _PAST, _MOST_PAST) * per_pole**0.5, present / _ROWS_A_VALUE))
    if room < 2 * per_pole:
        return None
    series = _principal_components(samples, room // (_FEW_LAGS * per_pole), present // (_ROWS_A_DIRECTION * per_pole))
    width, length = series.shape
    lags = max(room // width, _FEW_LAGS if width > _DIRECTIONS else 2)
    usable = (
        np.convolve(missing, np.ones(2 * lags), "valid") == 0 if missing.any() else np.ones(length - 2 * lags + 1, bool)
    )
    past, rows = lags * width, np.count_nonzero(usable)
    if rows < max(_LEAST_ROWS, _LEAST_ROWS_A_VALUE * past):
        return None
    weights, gram, cross = weighted_moments(series, samples, lags, usable)

    whiten_past, whiten_future = _inverse_factor(gram[:past, :past]), _inverse_factor(gram[past:, past:])
    coupling = whiten_past @ gram[:past, past:] @ whiten_future.conj().T
    squares, directions = np.linalg.eigh(coupling @ coupling.conj().T)
    information = -np.log1p(-np.clip(squares[::-1], 0, 1 - 1e-12))
    noise_edge = -np.log1p(-4 * past / rows * (1 - past / rows))  # derived; see above
    share, spare = (_ADMITTED, 2) if rows < _SHORT_ROWS else (1, 1)
    significant, admitted = (int((information > edge).sum()) for edge in (noise_edge, share * noise_edge))
    if not admitted:
        return None
    most = past - width if lags > 2 else past
    order = min(admitted + spare * per_pole, most)
    larger = min(order + _EXTRA_POLES * per_pole, past)

    to_states = whiten_past.conj().T @ directions[:, ::-1][:, :larger]  # the states are uncorrelated, of unit size
    transition = to_states.conj().T @ gram[:past, width : past + width] @ to_states
    next_gram = to_states.conj().T @ gram[width : past + width, width : past + width] @ to_states
    outputs = to_states.conj().T @ cross / np.sqrt(weights.sum())

    model = StateSpace(transition, (next_gram - transition.conj().T @ transition) / rows, outputs)
    modes, others = eigenmodes(model.leading(order)), eigenmodes(model)
    shares = np.abs(modes.from_modes) ** 2
    inflation = shares.sum(1)
    return BandPoles(
        exponents=np.log(modes.values + 1e-30),
        deviations=modes.deviations / np.abs(modes.values + 1e-30),
        shapes=modes.shapes,
        significance=shares @ information[:order] / inflation / noise_edge,
        purity=1 / inflation,
        other_order=(np.log(others.values + 1e-30), others.shapes),
        crowding=significant / past,
        contrast=float(np.log(np.mean(1 / weights[usable])) + np.log(weights[usable]).mean()),
    )


def _principal_components(samples: np.ndarray, affordable: int, ample: int) -> np.ndarray:
    """[R, N] the strongest few, and in a long record all that stand over the weakest."""
    powers, directions = np.linalg.eigh(outer_products(samples))
    strong = int((powers > _STRONG * max(powers[0], _RANGE * powers[-1])).sum())
    count = max(min(_DIRECTIONS, affordable), min(strong, _MOST_DIRECTIONS, ample), 1)
    size = np.sqrt(max(powers[-1], 1e-60) / samples.shape[1])
    return (directions[:, ::-1][:, :count].conj().T / size).astype(samples.dtype) @ samples


def _inverse_factor(gram: np.ndarray) -> np.ndarray:
    """The inverse of the lower Cholesky factor."""
    (invert,) = get_lapack_funcs(("trtri",), (gram,))
    return invert(np.linalg.cholesky(gram), lower=1)[0]
