"""Learning a template: revise every record by it, estimate it anew from them, and repeat (empirical Bayes).

A figure's mean and spread over the members maximise the product of the records' likelihoods, each averaged over a
Gaussian with that mean and spread. So a spread is what remains beyond the records' own errors. A flat part in each
average keeps damaged members out of it.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np

from modalfw import Decomposition, Member, Mode, Signals
from modalfw_plugins.populations.repeats.seeding import first_guess, likeliest_group
from modalfw_plugins.populations.repeats.template import Template, places_of
from modalfw_plugins.populations.summaries import FEWEST, Summary, robust_spread, sample, unusual_limit
from modalfw_plugins.populations.weak.expectation import Expectation
from modalfw_plugins.populations.weak.listening import DAMPINGS
from modalfw_plugins.populations.weak.revision import DAMPING_GRID, Revision
from modalfw_plugins.populations.weak.shifts import GRID, refinement

# All chosen.
_ROUNDS, _FAILURES = 3, 3
_LEAST_SHARE = 0.25  # of the members, which must show a mode
_ODD = 0.1  # the chance of a member's lying anywhere
_SCATTERS, _DAMPING_SPREADS = np.geomspace(0.0007, 0.03, 16), np.geomspace(0.04, 1, 12)
_PRIOR_MEMBERS = 2  # the weight of the three usual figures below, which keeps a small population cautious
_USUAL_SCATTER, _USUAL_DAMPING_SPREAD, _USUAL_SHIFT = 0.002, 0.08, 0.015
_REACH = 20  # steps of a grid, by which a round may move a mean
_HOLD, _HIGHER = 0.2, 0.5  # the first guess's share of the log damping, and how far the log height may rise over it
_ASTRAY = 0.02  # a mode that is often heard further off than this is being taken for another
_LEAST_LIMIT = 3.2  # the score at which a change is as likely as none
_LEAST_MISMATCH, _MOST_MISMATCH = 5e-4, 0.15  # what has no steadier shape is no mode


def learn_templates(
    summaries: list[Summary], members: Sequence[Member], find_modes: Callable[[Signals], Decomposition]
) -> Iterator[tuple[Template, dict[int, tuple[Mode, ...]]]]:
    """One for each structure that enough records hear with the same sensors, and their revised modes by member."""
    layouts = defaultdict(list)
    for summary in summaries:
        layouts[places_of(summary.geometry) if summary.geometry else (), summary.channels].append(summary)
    for (places, channels), rest in layouts.items():
        failures = 0
        while len(rest) >= FEWEST and failures < _FAILURES:
            tried = sample(rest)
            group = likeliest_group(tried)
            alike = [tried[index] for index in group]
            guess = first_guess(alike, list(group.values()), members, find_modes) if len(alike) >= FEWEST else None
            template = guess and _refined(Template(channels, places, guess, _USUAL_SHIFT), alike, members)
            # Only a few figures of each are kept, since a revision holds its grids.
            heard = (
                {
                    number: (
                        template.score(one),
                        sorted([*one.expected.values(), *one.others], key=lambda m: m.frequency_hz),
                    )
                    for number, one in _revisions(template, rest, members)
                }
                if template
                else {}
            )
            if template and len(heard) >= FEWEST:
                limit = unusual_limit([score for score, _ in heard.values()], _LEAST_LIMIT)
                yield replace(template, limit=limit), {number: tuple(modes) for number, (_, modes) in heard.items()}
                rest = [summary for summary in rest if summary.number not in heard]
            else:
                failures, spent = failures + 1, {summary.number for summary in alike}
                rest = [summary for summary in rest if summary.number not in spent]


def _revisions(
    template: Template, summaries: list[Summary], members: Sequence[Member]
) -> Iterator[tuple[int, Revision]]:
    """Of those that are of the template's structure."""
    columns = list(range(len(template.channels)))
    revisions = ((one.number, template.revise(members[one.number].signals, one.modes, columns)) for one in summaries)
    return ((number, revision) for number, revision in revisions if template.evidence(revision))


def _refined(template: Template, summaries: list[Summary], members: Sequence[Member]) -> Template | None:
    """A peak that is taken too high hides flanks, which raises it further. So the first guess holds it back."""
    first = template.expected
    for _ in range(_ROUNDS):
        revisions = [revision for _, revision in _revisions(template, summaries, members)]
        rows = range(len(template.expected.shapes))
        seen = np.array([[row in revision.expected for row in rows] for revision in revisions], bool)
        if len(revisions) < FEWEST or not (common := seen.sum(0) >= max(_LEAST_SHARE * len(revisions), 3)).any():
            return None
        shifts = np.array([revision.shift for revision in revisions])
        spread = np.sqrt(
            np.average([robust_spread(shifts) ** 2, _USUAL_SHIFT**2], weights=[len(shifts), _PRIOR_MEMBERS])
        )
        expected = _estimated(template.expected.pick(common), revisions, seen[:, common], np.flatnonzero(common))
        first = first.pick(common)
        expected = expected._replace(
            log_frequency=expected.log_frequency + np.median(shifts),
            log_damping=expected.log_damping + _HOLD * (first.log_damping - expected.log_damping),
            log_height=np.minimum(expected.log_height, first.log_height + _HIGHER),
        )
        moves = np.array([np.abs(one.shifts.means - one.shifts.common) for one in revisions])[:, common]
        astray = ((moves > _ASTRAY + 3 * expected.scatter) & seen[:, common]).mean(0) > _LEAST_SHARE
        order = expected.log_frequency.argsort()
        if not len(order := order[((expected.mismatch < _MOST_MISMATCH) & ~astray)[order]]):
            return None
        template, first = (
            replace(template, expected=expected.pick(order), shift_spread=float(spread)),
            first.pick(order),
        )
    return template


def _estimated(expected: Expectation, revisions: list[Revision], seen: np.ndarray, rows: np.ndarray) -> Expectation:
    """`seen` [members, K] goes with the expectation, whose modes are these `rows` of the revisions."""
    parts = np.array([revision.shifts.own_parts()[rows] for revision in revisions])
    dampings, heights, shapes, noises = (
        np.array(column)[:, rows] for column in zip(*(r.heard for r in revisions), strict=True)
    )
    dampings = dampings @ refinement(len(DAMPINGS))
    dampings = np.exp(dampings - dampings.max(2, keepdims=True))
    modes = []
    for row, those in enumerate(seen.T):
        move, scatter, _ = _mean_and_spread(parts[those, row], GRID, _SCATTERS, _USUAL_SCATTER)
        change, *spreads = _mean_and_spread(dampings[those, row], DAMPING_GRID, _DAMPING_SPREADS, _USUAL_DAMPING_SPREAD)
        shape, mismatch = _mean_shape(shapes[those, row], noises[those, row].sum(1))
        frequency, damping = expected.log_frequency[row] + move, expected.log_damping[row] + change
        modes.append(
            (frequency, scatter, damping, math.hypot(*spreads), np.median(heights[those, row]), mismatch, shape)
        )
    return Expectation(*map(np.array, zip(*modes, strict=True)))


def _mean_and_spread(
    curves: np.ndarray, grid: np.ndarray, spreads: np.ndarray, usual: float
) -> tuple[float, float, float]:
    """Posterior means from the members' likelihoods [members, grid], and the standard error of the first."""
    means = grid[len(grid) // 2 + np.arange(-_REACH, _REACH + 1)]
    priors = np.exp(-(((grid - means[:, None]) / spreads[:, None, None]) ** 2) / 2)
    priors = (1 - _ODD) * priors / priors.sum(2, keepdims=True) + _ODD / len(grid)
    fits = np.log(priors @ curves.T + 1e-300).sum(2)
    fits -= _PRIOR_MEMBERS * (np.log(spreads) + (usual / spreads) ** 2 / 2)[:, None]
    weights = np.exp(fits - fits.max())
    weights /= weights.sum()
    mean = weights.sum(0) @ means
    return mean, weights.sum(1) @ spreads, np.sqrt(weights.sum(0) @ (means - mean) ** 2)


def _mean_shape(shapes: np.ndarray, noises: np.ndarray) -> tuple[np.ndarray, float]:
    """Of shapes [members, S] with these squared errors, and the mismatch between members beyond them."""
    mean = np.median(shapes, axis=0)
    for _ in range(3):  # Cauchy's location, by reweighting
        misses = ((shapes - mean) ** 2).sum(1)
        mean = np.average(shapes, axis=0, weights=1 / (misses + noises + np.median(misses) + 1e-12))
    mismatch = max(np.quantile(misses - noises, 0.65), _LEAST_MISMATCH) + np.median(misses) / len(shapes)
    return mean / np.linalg.norm(mean), mismatch
