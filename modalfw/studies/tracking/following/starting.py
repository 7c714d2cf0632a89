"""The baseline's one structure, and the modes of it that can be watched. Constants are chosen."""

from collections.abc import Sequence

import numpy as np

from modalfw.studies.tracking.following.follower import Follower, Sighting
from modalfw.studies.tracking.following.tracks import Track
from modalfw.studies.tracking.observation import Observation

_WATCHED_SHARE = 0.7  # of a short baseline's records must show a mode, for it to be judged
_WATCHED_COUNT, _WATCHED_LEAST_SHARE = 10, 0.25  # or this many, and this share of a long one
_APART = 0.05  # in log frequency: a gap that no weather leaves between the records of one structure

Sightings = list[Sighting] | None  # None for a record of another structure


def follow_baseline(observations: Sequence[Observation], warmths: Sequence[float]) -> tuple[Follower, list[Sightings]]:
    """Follows the structure that most of the records are of, or on a tie the first."""

    def followed(among: np.ndarray) -> tuple[Follower, list[Sightings]]:
        follower, records = Follower(), zip(observations, warmths, among.tolist(), strict=True)
        return follower, [follower.add(one, warmth) if taken else None for one, warmth, taken in records]

    def refused(sightings: list[Sightings]) -> np.ndarray:
        return np.array([found is None for found in sightings])

    follower, sightings = followed(np.ones(len(observations), bool))
    if refused(sightings).sum() > sum(map(bool, sightings)):
        other = followed(refused(sightings) | [not found for found in sightings])
        if refused(other[1]).sum() < refused(sightings).sum():
            follower, sightings = other
    if (apart := _apart(observations, sightings, np.array(warmths))).any():
        follower, sightings = followed(~apart & ~refused(sightings))
    follower.is_healthy = False
    return follower, sightings


def watched_tracks(follower: Follower, sightings: list[Sightings]) -> list[Track]:
    count = sum(map(bool, sightings))
    least = min(_WATCHED_SHARE * count, max(_WATCHED_COUNT, _WATCHED_LEAST_SHARE * count))
    tracks = dict.fromkeys(sighting.track for found in sightings for sighting in found or ())
    watched = [track for track in tracks if track.seen >= least]
    follower.tracks += [track for track in watched if track not in follower.tracks]
    for track in watched:
        track.watched = True
    return watched


def _apart(observations: Sequence[Observation], sightings: list[Sightings], warmths: np.ndarray) -> np.ndarray:
    """The records of a sibling: the same shapes, with all frequencies well off, and no temperature to explain that."""
    firsts: dict[Track, float] = {}
    shifts = np.full(len(observations), np.nan)
    for record, (one, found) in enumerate(zip(observations, sightings, strict=True)):
        hz = one.figures[:, 0].tolist()
        ratios = sorted(hz[s.mode] / firsts.setdefault(s.track, hz[s.mode]) for s in found or () if s.track.seen > 1)
        if len(ratios) > 1 and not one.is_row:
            shifts[record] = np.log(ratios[len(ratios) // 2])
    known = np.sort(shifts[np.isfinite(shifts)])
    if len(known) < 3:
        return np.zeros(len(shifts), bool)
    groups = np.searchsorted(known[1:][np.diff(known) > _APART], shifts, "right")[np.isfinite(shifts)]
    sizes = np.bincount(groups)
    main = groups[sizes[groups].argmax()]
    apart = np.zeros(len(shifts), bool)
    apart[np.isfinite(shifts)] = (groups != main) & (sizes[main] > 1)
    return apart & (warmths >= warmths[~apart].min()) & (warmths <= warmths[~apart].max())
