"""The shortest record that any cleaner passes on."""

from modalfw import InputError
from modalfw.stages import MIN_SAMPLES

OUTSIDE_GAPS = "Outside its gaps, the record has"


def require_length(samples: int, fs: float, subject: str) -> None:
    if samples < MIN_SAMPLES:
        raise InputError(
            f"{subject} {samples} samples ({samples / fs:g} s); it needs at least {MIN_SAMPLES} "
            f"({MIN_SAMPLES / fs:g} s at {fs:g} Hz), and ten cycles of the lowest mode."
        )
