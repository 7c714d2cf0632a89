"""The modes that a simulated record really has."""

import os
from dataclasses import dataclass, field
from zipfile import BadZipFile

import numpy as np

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError

EXCITED_DB = 10.0


@dataclass(frozen=True, eq=False, repr=False)
class Truth:
    """Every mode under the Nyquist frequency, in rising order. A load drives only some of them."""

    structure: str
    excitation: str  # the kind of load
    frequency_hz: np.ndarray  # [M] undamped
    damping_ratio: np.ndarray  # [M]
    shapes: np.ndarray  # [M, N, 3] on the nodes of the drawing, with a largest entry of +1
    sensor_shapes: np.ndarray  # [M, S] on the same scale
    signal_to_noise_db: np.ndarray  # [M] the resonance over the noise and the other modes; -inf if not driven
    harmonics_hz: np.ndarray  # [H]
    observed_axes: np.ndarray  # [3] True for each of x, y and z that some sensor measures
    damage_at: np.ndarray = field(default_factory=lambda: np.zeros((0, 3)))  # [D, 3] metres, where it is weakened

    @property
    def excited(self) -> np.ndarray:
        """[M] True for the modes that stand clear of their background, and so ought to be found."""
        return self.signal_to_noise_db >= EXCITED_DB

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write an `.npz` file."""
        with atomic_write(path) as file:
            np.savez(file, **vars(self))

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> "Truth":
        """Read what `save` wrote."""
        try:
            with np.load(path) as stored:
                arrays = dict(stored)
            return cls(str(arrays.pop("structure")), str(arrays.pop("excitation")), **arrays)
        except (OSError, EOFError, BadZipFile, KeyError, TypeError, ValueError) as error:
            raise InputError(f"Cannot read the truth {path}: {error}") from error

    def __repr__(self) -> str:
        excited = ", ".join(f"{frequency:.4g}" for frequency in self.frequency_hz[self.excited])
        return f"<Truth {self.structure}, {self.excitation}: {f'excited at {excited} Hz' if excited else 'no modes'}>"
