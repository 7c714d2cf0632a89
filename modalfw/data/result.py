"""The modes of one record. What is heavy to import is imported by the method that needs it."""

import json
import os
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import InputError
from modalfw.data import result_json
from modalfw.data.geometry import Geometry
from modalfw.data.membership import Membership
from modalfw.data.mode import Mode, Rejected
from modalfw.data.provenance import check_record
from modalfw.data.record import Record

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from modalfw.pipeline.engine import Engine
    from modalfw.registry import Registry

FORMAT = 1
PathLike = str | os.PathLike[str]


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """Modes in rising frequency, with what was set aside and what produced them.

    A loaded result holds no signals, so the methods that need them take its `record` again.
    """

    modes: tuple[Mode, ...]
    rejected: tuple[Rejected, ...]
    harmonics_hz: tuple[float, ...]
    warnings: tuple[str, ...]
    unobserved_directions: tuple[str, ...] | None  # of x, y and z; None without a geometry
    source: Mapping[str, Any]  # the record's name, channels, rate, length, units, start time and temperature
    produced_by: Mapping[str, Any]  # versions, plugins and settings
    record: Record | None = None  # not stored
    geometry: Geometry | None = None  # with one sensor for each channel
    review: tuple[Mapping[str, Any], ...] = ()  # an engineer's choices, oldest first
    extra: Mapping[str, Any] = field(default_factory=dict)  # further stored fields, in plain JSON types
    registry: "Registry | None" = None  # where its plugins are, unless they are the installed ones; not stored
    population: Membership | None = None  # from a population's model, unless the structure is of another kind

    def responses(self, record: Record | None = None) -> np.ndarray:
        """[modes, samples] each mode's acceleration where its `sensor_shape` is 1.

        The unit is the record's, or `source["converted_to"]` if it holds velocities or displacements.
        """
        from modalfw.dsp.responses import modal_responses
        from modalfw.pipeline.engine import clean_again

        cleaned = clean_again(self, self.own_record(record))
        return cleaned.scale * modal_responses(cleaned.signals, self.modes, cleaned.kept)

    def own_record(self, record: Record | None = None) -> Record:
        """The record that this result was made from: the one that it holds, or the one given if that is the same."""
        record = record or self.record
        if record is None:
            raise InputError("A stored result holds no signals; pass its record as well.")
        check_record(record, self.source)
        ground = tuple(self.source.get("ground_channels", ()))
        return record if record.ground_channels == ground else record.replace(ground_channels=ground)

    def measured_nodes(self, mode: Mode) -> np.ndarray:
        """[N] True where a sensor gave this mode a value. The shape at the other nodes is inferred."""
        if self.geometry is None:
            raise InputError("This result has no geometry.")
        return np.isin(np.arange(len(self.geometry.nodes)), self.geometry.sensor_nodes[np.isfinite(mode.sensor_shape)])

    def drop(self, mode: Mode | float, note: str = "") -> "Result":
        """A new result without this mode, given as itself or by its frequency in Hz. It records the choice."""
        from modalfw.pipeline.review import drop

        return drop(self, mode, note)

    def accept(
        self,
        candidate: Rejected | float,
        note: str = "",
        *,
        record: Record | None = None,
        engine: "Engine | None" = None,
    ) -> "Result":
        """A new result with this rejected candidate estimated as a mode. It records the choice.

        `engine` is needed only if this result's engine had a `model`, or had a `registry` and the result was stored.
        """
        from modalfw.pipeline.review import accept

        return accept(self, candidate, note, record, engine)

    def report(self, path: PathLike, record: Record | None = None) -> None:
        """Write one HTML file that works offline. Without a record, it has no signals or spectra."""
        from modalfw.report.identification import write_report

        write_report(self, path, record)

    def plot_spectra(self, record: Record | None = None) -> "Figure":
        """Singular-value spectra with the fitted model, modes, harmonics and rejected candidates."""
        from modalfw.report.figures import spectra

        return spectra(self, self.own_record(record))

    def plot_stabilisation(self, record: Record | None = None) -> "Figure":
        """The poles that `ssi` finds at each model order, with this result's modes."""
        from modalfw.report.figures import stabilisation

        return stabilisation(self, self.own_record(record))

    def plot_shapes(self) -> "Figure":
        """Each mode's shape: on the structure, or by channel if there is no geometry."""
        from modalfw.report.figures import shapes

        return shapes(self)

    def plot_mac(self) -> "Figure":
        """The modal assurance criterion between the sensor shapes."""
        from modalfw.report.figures import mac_matrix

        return mac_matrix(self)

    def to_dataframe(self, table: str = "modes") -> "pd.DataFrame":
        """The table `modes` (a row a mode), `shapes` (a row for each mode and node) or `rejected`."""
        from modalfw.report.export import to_dataframe

        return to_dataframe(self, table)

    def to_csv(self, path: PathLike, table: str = "modes") -> None:
        """Write a table of `to_dataframe`."""
        from modalfw.report.export import write_csv

        write_csv(self, path, table)

    def to_uff(self, path: PathLike) -> None:
        """Write each mode as a UFF dataset 55, after the nodes and lines if there is a geometry."""
        from modalfw.report.export import write_uff

        write_uff(self, path)

    def to_dict(self) -> dict[str, Any]:
        """The stored form, in plain types that make strict JSON."""
        return {
            "format": FORMAT,
            "source": dict(self.source),
            "produced_by": dict(self.produced_by),
            "warnings": list(self.warnings),
            "harmonics_hz": list(self.harmonics_hz),
            "unobserved_directions": None if self.unobserved_directions is None else list(self.unobserved_directions),
            "population": self.population and self.population.to_dict(),
            "review": [dict(choice) for choice in self.review],
            "rejected": result_json.rejected_to_dicts(self.rejected),
            "modes": [result_json.mode_to_dict(mode) for mode in self.modes],
            "geometry": self.geometry and result_json.geometry_to_dict(self.geometry),
            **self.extra,
        }

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Result":
        """The reverse of `to_dict`. Fields that this version does not know are kept in `extra`."""
        left = {**fields}
        if (form := left.pop("format")) != FORMAT:
            raise InputError(f"it has format {form}, and this modalfw reads {FORMAT}")
        source, unobserved = left.pop("source"), left.pop("unobserved_directions")
        names, drawing = source["channel_names"], left.pop("geometry", None)
        geometry = drawing and result_json.geometry_from_dict(drawing, names)
        modes = tuple(result_json.mode_from_dict(mode, len(names)) for mode in left.pop("modes"))
        if geometry and any(mode.shape is not None and mode.shape.shape != geometry.nodes.shape for mode in modes):
            raise InputError(f"its shapes do not fit its {len(geometry.nodes)} nodes")
        return cls(
            modes=modes,
            rejected=tuple(result_json.rejected_from_dict(one, len(names)) for one in left.pop("rejected")),
            harmonics_hz=tuple(left.pop("harmonics_hz")),
            warnings=tuple(left.pop("warnings")),
            unobserved_directions=None if unobserved is None else tuple(unobserved),
            source=source,
            produced_by=left.pop("produced_by"),
            geometry=geometry,
            review=tuple(left.pop("review", ())),
            population=Membership.from_dict(standing) if (standing := left.pop("population", None)) else None,
            extra=left,
        )

    def save(self, path: PathLike) -> None:
        """Write JSON, whole or not at all."""
        text = json.dumps(self.to_dict(), allow_nan=False)
        with atomic_write(path) as file:
            file.write(text.encode() + b"\n")

    @classmethod
    def load(cls, path: PathLike) -> "Result":
        """Read what `save` wrote."""
        try:
            return cls.from_dict(json.loads(Path(path).read_bytes()))
        except KeyError as error:
            raise InputError(f"{path} is not a result: it lacks {error}.") from error
        except (OSError, ValueError, TypeError) as error:
            raise InputError(f"Cannot read the result {path}: {getattr(error, 'strerror', None) or error}") from error

    def __repr__(self) -> str:
        found = ", ".join(f"{mode.frequency_hz:.4g}" for mode in self.modes)
        return f"<Result {self.source['name']!r}: {f'modes at {found} Hz' if found else 'no modes'}>"

    def _repr_html_(self) -> str:
        from modalfw.report.tables import notebook_html

        return notebook_html(self)
