"""What modalfw should reach. A target that is set against the peers is left out where they did not run."""

from math import inf, nan, nextafter
from typing import NamedTuple

from .scoring import Figures


class Target(NamedTuple):
    figure: str
    least: float = -inf
    most: float = inf


ALWAYS = [Target("no_result", most=0)]
COVERAGE = [Target("frequency_coverage_pct", 90, 99), Target("damping_coverage_pct", 90, 99)]
TEXTBOOK = [Target("spurious_per_record", most=0.1), *COVERAGE]
FOUND = Target("found_pct", least=97)
FIELD = [FOUND, Target("spurious_per_record", most=0.15), *COVERAGE]
SIGNED = [Target("wrong_signed_per_record", most=0.05), Target("right_signed_pct", least=90)]
HALVES = [
    Target("recurring_pct", least=95),
    Target("frequency_agrees_pct", least=92),
    Target("damping_agrees_pct", least=92),
]
ABSOLUTE = {
    "damper": [*SIGNED, Target("right_pct", least=55)],
    "stays": [*SIGNED, Target("right_pct", least=95)],
    "chimney": [*SIGNED, Target("right_pct", least=70)],
    "rattle": [*SIGNED, Target("right_pct", least=92)],
    "medley": [*SIGNED, Target("right_pct", least=96)],
    "crowd": COVERAGE,
    "dwell": COVERAGE,
    "paper": [*TEXTBOOK, Target("found_pct", least=95)],
    "traffic": TEXTBOOK,
    "ambient": TEXTBOOK,
    "tower": TEXTBOOK,
    "silence": [Target("spurious_per_record", most=0)],
    "footbridge": [*FIELD, Target("damping_error_pct", most=12)],
    "turbine": FIELD,
    "quake": [
        FOUND,
        Target("spurious_per_record", most=0.3),
        *COVERAGE,
        Target("frequency_error_pct", most=0.1),
        Target("damping_error_pct", most=3),
    ],
    "wireless": [*FIELD, Target("shape_error", most=0.001)],
    "mixed": [*FIELD, Target("shape_error", most=0.001)],
    "longspan": FIELD,
    "drifting": [*FIELD, Target("damping_error_pct", most=8)],
}
VERDICTS = [Target("undoubted_true_pct", least=99), Target("true_undoubted_pct", least=90)]  # over all families

# How many times smaller than the better peer's: errors in frequency and damping, shape error; and than KOMA's CPU time.
POLE_GAIN = {"paper": 10, "traffic": 5, "ambient": 1 / 1.1, "tower": 1 / 1.1}
SHAPE_GAIN, SPEED_GAIN = 3, 3


def family_targets(family: str, peers: dict[str, Figures]) -> list[Target]:
    targets = ALWAYS + ABSOLUTE.get(family, [])
    most_found = max((peer.get("found_pct", 0) for peer in peers.values()), default=0)
    if peers and family == "short":
        targets.append(Target("found_pct", least=nextafter(most_found, inf)))  # a tie is not enough
    if peers and family in POLE_GAIN:
        targets.append(Target("found_pct", least=most_found))
        gain = POLE_GAIN[family]
        for figure, times in ("frequency_error_pct", gain), ("damping_error_pct", gain), ("shape_error", SHAPE_GAIN):
            targets.append(Target(figure, most=min(peer[figure] for peer in peers.values()) / times))
        if "koma" in peers:
            targets.append(Target("cpu_ms", most=peers["koma"]["cpu_ms"] / SPEED_GAIN))
    return targets


def missed(targets: list[Target], figures: Figures) -> list[Target]:
    """A figure that could not be measured misses its target."""
    return [target for target in targets if not target.least <= figures.get(target.figure, nan) <= target.most]
