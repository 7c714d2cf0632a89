"""How a design's members scatter about its model: what is usual, and so what is not."""

from collections import defaultdict
from dataclasses import replace
from itertools import compress

import numpy as np

from modalfw import Geometry, Mode
from modalfw.mechanics import ModeTable, Tolerance, pair_with
from modalfw_plugins.populations.elastic.design import Catalogue, Design
from modalfw_plugins.populations.summaries import Summary, robust_spread, sample, unusual_limit

# All chosen.
_ROUNDS, _UPDATES = 2, 6
_LEAST_TOLERANCE, _FEW = Tolerance(0.002, 0.0003), 4  # a mode needs more pairs than this for a tolerance of its own
_USUAL_STIFFNESS, _PRIOR_MEMBERS = 0.01, 0.5
_SOUND, _SAMPLED = 0.85, 100  # the share of members that is taken to be sound, and how many are asked
_FAR_WORSE, _CLOSE = 6, 0.004  # times the best quarter's 1 - MAC; and one that is close in any case
_LEAST_SHARE = 0.15  # of the members, which must show a mode
_LEAST_LIMIT = 4.0  # tuned: the scores of sound simulated members pass it about once in a hundred
_LEAST_FIT = 0.4  # under this, the model has not understood the members


def calibrated(design: Design, members: list[Summary], shape_errors: np.ndarray) -> tuple[Design, list[int]]:
    """The design with its figures, and the numbers of the members that it fits."""
    cases = [(one, one.geometry, ModeTable.of(one.modes, len(one.channels))) for one in members if one.geometry]
    design = _with_scatter(design, [case[1:] for case in sample(cases, _SAMPLED)])

    # Only a few figures of each are kept, since a standing holds a whole model.
    standings = ((member, design.standing(geometry, table)) for member, geometry, table in cases)
    figures = [(member, one.fit, one.score, one.measured_ranks) for member, one in standings if one]
    if not figures or (usual_fit := float(np.quantile([fit for _, fit, *_ in figures], 0.75))) < _LEAST_FIT:
        return design, []
    design = replace(design, usual_fit=usual_fit)
    figures = [one for one in figures if design.includes(one[1])]
    modes = defaultdict(list)
    for member, *_, ranks in figures:
        for index, rank in ranks.items():
            modes[rank].append(member.modes[index])
    rows = [_figures(modes[rank], len(figures)) for rank in range(len(shape_errors))]
    catalogue = Catalogue._make([*map(np.array, zip(*rows, strict=True)), shape_errors])
    limit = unusual_limit([score for _, _, score, _ in figures], _LEAST_LIMIT)
    return replace(design, catalogue=catalogue, limit=limit), [member.number for member, *_ in figures]


def _with_scatter(design: Design, cases: list[tuple[Geometry, ModeTable]]) -> Design:
    """With each mode's tolerance, and each patch's spread between the members that score lowest.

    The spreads maximise the marginal likelihood, by MacKay's update: v = sum of (v a' C^-1 r)^2 / sum of v a' C^-1 a.
    """
    models = [(design.blueprint.model(geometry), geometry, table) for geometry, table in cases]
    pairings = [
        pair_with(model.solution, table, usual.loose, usual.shift)
        for model, one, table in models
        for usual in [design.variability(one)]
    ]
    # Members of another design that shares the drawing would hide each other, so those that fit far worse are left out.
    usual_misses = np.array([np.median(one.mismatch) if len(one.gaps) else 1 for one in pairings])
    kept = usual_misses <= max(_FAR_WORSE * np.quantile(usual_misses, 0.25), _CLOSE)
    models, pairings = list(compress(models, kept)), list(compress(pairings, kept))
    modes, *misses = (
        np.concatenate([getattr(one, name) for one in pairings]) for name in ("modelled", "gaps", "mismatch")
    )
    own = [np.abs(misses)[:, modes == mode] for mode in range(design.blueprint.count)]
    by_mode = [np.quantile(one, 0.6, axis=1) if one.shape[1] > _FEW else 3 * np.array(design.tolerance) for one in own]
    design = replace(design, tolerance=Tolerance(*np.clip(by_mode, _LEAST_TOLERANCE, Tolerance()).T))
    misfits = [
        model.misfit(model.solution, table, pairing, design.variability(one))
        for (model, one, table), pairing in zip(models, pairings, strict=True)
        if len(pairing.gaps)
    ]
    model, reference = models[0][0], design.blueprint.reference
    for _ in range(_ROUNDS * bool(misfits)):
        usual = design.variability(reference)
        sound = sorted(misfits, key=lambda misfit: model.damage(misfit, usual).score)[: round(_SOUND * len(misfits))]
        variances = model.variances(usual)
        for _ in range(_UPDATES):
            pulls, precisions = np.array([misfit.pulls(variances) for misfit in sound]).swapaxes(0, 1)
            squares = ((variances[:-1] * pulls) ** 2).sum(0) + _PRIOR_MEMBERS * _USUAL_STIFFNESS**2
            variances[:-1] = squares / (variances[:-1] * precisions.sum(0) + _PRIOR_MEMBERS)
        design = replace(design, stiffness=np.sqrt(variances[:-1]))
    return design


def _figures(modes: list[Mode], members: int) -> tuple[bool, float, float, float]:
    if len(modes) < max(_LEAST_SHARE * members, 2):
        return False, 0.0, 0.0, 0.0
    dampings = np.log([max(mode.damping_ratio, 1e-4) for mode in modes])
    decibels = np.median([mode.signal_to_noise_db or 10 for mode in modes])
    return True, float(np.median(dampings)), robust_spread(dampings), decibels * np.log(10) / 10
