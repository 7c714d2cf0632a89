"""Finding the poles of one band, and their number: add where the residual still follows the ground, refit, prune.

A pole stays if it lowers the cost by more than noise would. Its residue, I inputs by S directions, takes about
(sqrt(I) + sqrt(S))^2 from pure noise: the largest eigenvalue of a Wishart matrix.
"""

import numpy as np

from modalfw_plugins.estimators.likelihood.ground.noise import reweighted
from modalfw_plugins.estimators.likelihood.ground.transfer import Band, Fit, Spectra, energy, inverse, refined

_MARGIN = 10.0  # of a pole's gain over that of noise, since the best of many places is taken; tuned
_ROUNDS, _PLACES = 12, 8  # chosen: bounds on the work, in rounds and in places tried in each
_WEAKEST = 0.1  # of a round's best gain; weaker places wait, as they may be its skirts; tuned
_RIDGE = 1e-3  # of a trial column's energy; tuned
_NEAR = 2.0  # summed half-widths; tuned
_ROUGH_STEPS, _ROUGH_TOLERANCE, _FINE_STEPS = 5, 0.03, 6  # tuned


def search(spectra: Spectra) -> Fit:
    (bins, inputs), outputs = spectra.inputs.shape, spectra.outputs.shape[1]
    threshold = (np.sqrt(inputs) + np.sqrt(outputs)) ** 2 + _MARGIN
    # Half of the data must stay free to tell the noise.
    most = min(outputs * (bins - spectra.background.shape[1]) // (2 * (inputs + outputs)), bins // 4)
    fit = reweighted(Fit.of(Band(spectra, np.ones(bins)), np.zeros(0, complex), np.zeros((0, inputs), complex)))
    for _ in range(_ROUNDS):
        count, grown = len(fit.poles), _grown(fit, threshold, most)
        if grown is fit:
            break
        fit = _pruned(reweighted(refined(grown, _ROUGH_STEPS, _ROUGH_TOLERANCE)), threshold - _MARGIN / 2)
        if len(fit.poles) <= count:
            break
    if not len(fit.poles):
        return fit
    return refined(_pruned(refined(reweighted(fit), _FINE_STEPS), threshold - _MARGIN / 2), 1)


def _grown(fit: Fit, threshold: float, most: int) -> Fit:
    """With a pole at each place where one pays. Poles that grow in time are tried too, since they tell of a fault."""
    band, places = fit.band, _places(fit, threshold)
    if not len(places) or len(fit.poles) >= most:
        return fit
    trials = np.concatenate([places, places.conj()])
    columns = band.inputs[:, None] * (1 / (band.bins[:, None] - trials))[..., None]
    # Without a ridge, a pole could live on the near cancellation of two cuts, and could then not move.
    ridge = _RIDGE * energy(columns).sum(0)[..., None] * np.eye(columns.shape[2])
    columns = fit.unexplained(columns.reshape(len(band.bins), -1)).T.reshape(len(trials), -1, len(band.bins))
    adjoint = columns.conj()
    products = adjoint @ fit.residual
    residues = inverse(adjoint @ columns.swapaxes(1, 2) + ridge) @ products  # [trials, I, S]
    gains, directions = (part[..., -2:] for part in np.linalg.eigh(products.conj().swapaxes(1, 2) @ residues))
    # As a likelihood ratio, with the noise along the shape unknown: a missing mode has inflated it.
    totals = (directions.conj() * (fit.residual.conj().T @ fit.residual @ directions)).real.sum(1)
    gains = -(len(band.bins) - fit.leverage.sum()) * np.log1p(-np.clip(gains / (totals + 1e-100), 0, 0.999))
    gains[len(places) :] *= gains[len(places) :] > 2 * gains[: len(places)]
    least = max(threshold, _WEAKEST * gains.max())
    added: list[tuple[complex, np.ndarray, np.ndarray]] = []
    for trial, rank in zip(*np.unravel_index(np.argsort(-gains, axis=None), gains.shape), strict=True):
        if gains[trial, rank] < least or len(fit.poles) + len(added) >= most:
            break
        pole, direction = trials[trial], directions[trial, :, rank]
        if not any(_are_neighbours(pole, direction, *other[:2]) for other in added):
            participation = residues[trial] @ direction
            added.append((pole, direction, participation / np.linalg.norm(participation)))
    if not added:
        return fit
    poles, _, participations = zip(*added, strict=True)
    return Fit.of(band, np.r_[fit.poles, poles], np.vstack([fit.participations, participations]))


def _are_neighbours(pole: complex, shape: np.ndarray, other: complex, other_shape: np.ndarray) -> bool:
    """Whether one could stand in for the other. Shapes are of unit length."""
    near = abs(pole.real - other.real) < _NEAR * (abs(pole.imag) + abs(other.imag) + 1)
    return near and abs(np.vdot(shape, other_shape)) ** 2 > 0.5


def _places(fit: Fit, threshold: float) -> np.ndarray:
    """Trial poles, best first: the boxes of bins, of any width, in which the residual follows the ground."""
    bins, ground = fit.band.bins, fit.band.inputs[:, : fit.band.spectra.grounds]
    products = (ground.conj()[:, :, None] * fit.residual[:, None]).reshape(*ground.shape, -1)
    own_products = products.reshape(len(bins), -1)
    powers, size, boxes = energy(ground), 1, []
    while len(powers) > 4:
        products, powers = products[:-1] + products[1:], powers[:-1] + powers[1:]  # boxes that overlap by half
        scores = (energy(products).sum(2) / (powers + 1e-100)).sum(1) - products[0].size
        best = np.argsort(-scores)[: 3 * _PLACES]
        boxes += [(scores[box], bins[0] + (box + 1) * size - 0.5, size) for box in best.tolist()]
        products, powers, size = products[::2], powers[::2], 2 * size
    # A pole may stand for two modes. Its noise curve then hides the second from the boxes.
    own = (fit.resonances.conj().T @ own_products).reshape(len(fit.poles), *products.shape[1:])
    scores = (energy(own).sum(2) / (energy(fit.resonances).T @ energy(ground) + 1e-100)).sum(1) - products[0].size
    boxes += zip(2 * scores, fit.poles.real, np.abs(fit.poles.imag) / 0.7, strict=True)
    places: list[complex] = []
    for score, centre, half in sorted(boxes, reverse=True):
        if score < threshold / 3 or len(places) == _PLACES:
            break
        if all(abs(centre - other.real) > half + other.imag for other in places):
            places.append(centre + 0.7j * half)
    return np.array(places)


def _pruned(fit: Fit, threshold: float) -> Fit:
    """Without the poles that the others can replace, once these have moved."""
    while len(fit.poles):
        weak: list[int] = []
        for index in sorted(np.flatnonzero(fit.gains() < threshold).tolist(), key=fit.plain_gains.__getitem__):
            own = fit.poles[index], fit.directions[index]
            if not any(_are_neighbours(*own, fit.poles[other], fit.directions[other]) for other in weak):
                weak.append(index)
        # The gains are only a forecast, so a refit decides: on all of the weak at once, or else on one of them.
        for dropped in [weak] * (len(weak) > 1) + [[index] for index in weak]:
            fewer = refined(fit.without(dropped), _ROUGH_STEPS, _ROUGH_TOLERANCE)
            if fewer.cost - fit.cost < 2 * threshold * fit.noise[dropped].sum():
                break
        else:
            break
        fit = fewer
    return fit
