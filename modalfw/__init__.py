"""Natural frequencies, damping and mode shapes from a few accelerometers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.2.0.dev0"

if TYPE_CHECKING:
    from modalfw import ops as ops
    from modalfw.base.errors import ClusterError as ClusterError
    from modalfw.base.errors import InputError as InputError
    from modalfw.base.errors import ModalError as ModalError
    from modalfw.base.errors import ModelError as ModelError
    from modalfw.base.errors import PluginError as PluginError
    from modalfw.base.options import option as option
    from modalfw.data.geometry import Geometry as Geometry
    from modalfw.data.membership import Membership as Membership
    from modalfw.data.membership import Unseen as Unseen
    from modalfw.data.mode import Mode as Mode
    from modalfw.data.mode import Rejected as Rejected
    from modalfw.data.mode import Variation as Variation
    from modalfw.data.mode import mac as mac
    from modalfw.data.pairing import match_modes as match_modes
    from modalfw.data.record import Record as Record
    from modalfw.data.result import Result as Result
    from modalfw.data.result_json import result_schema as result_schema
    from modalfw.data.signals import Signals as Signals
    from modalfw.fleet.index import write_index as write_index
    from modalfw.hookspecs import hookimpl as hookimpl
    from modalfw.io.dgl import from_dgl as from_dgl
    from modalfw.io.dgl import to_dgl as to_dgl
    from modalfw.io.read import read as read
    from modalfw.io.windows import read_windows as read_windows
    from modalfw.pipeline.engine import Engine as Engine
    from modalfw.pipeline.engine import identify as identify
    from modalfw.registry import register as register
    from modalfw.stages import Cleaned as Cleaned
    from modalfw.stages import Decomposition as Decomposition
    from modalfw.stages import Member as Member
    from modalfw.stages import Setup as Setup
    from modalfw.studies.comparison import Comparison as Comparison
    from modalfw.studies.comparison import compare as compare
    from modalfw.studies.merging import merge as merge
    from modalfw.studies.placement import Placement as Placement
    from modalfw.studies.placement import place as place
    from modalfw.studies.streaming import Stream as Stream
    from modalfw.studies.tracking import Tracking as Tracking
    from modalfw.studies.tracking import track as track

# Names load on first use, so that the command line starts without NumPy or torch.
_EXPORTS = {
    "base.errors": ("ClusterError", "InputError", "ModalError", "ModelError", "PluginError"),
    "base.options": ("option",),
    "data.geometry": ("Geometry",),
    "data.membership": ("Membership", "Unseen"),
    "data.mode": ("Mode", "Rejected", "Variation", "mac"),
    "data.pairing": ("match_modes",),
    "data.record": ("Record",),
    "data.result": ("Result",),
    "data.result_json": ("result_schema",),
    "data.signals": ("Signals",),
    "fleet.index": ("write_index",),
    "hookspecs": ("hookimpl",),
    "io.dgl": ("from_dgl", "to_dgl"),
    "io.read": ("read",),
    "io.windows": ("read_windows",),
    "pipeline.engine": ("Engine", "identify"),
    "registry": ("register",),
    "stages": ("Cleaned", "Decomposition", "Member", "Setup"),
    "studies.comparison": ("Comparison", "compare"),
    "studies.merging": ("merge",),
    "studies.placement": ("Placement", "place"),
    "studies.streaming": ("Stream",),
    "studies.tracking": ("Tracking", "track"),
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBPACKAGES = (
    "_native",
    "dsp",
    "hookspecs",
    "io",
    "learning",
    "mechanics",
    "ops",
    "profiling",
    "registry",
    "simulation",
    "stages",
    "tables",
    "testing",
    "training",
    "weights",
)
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in _HOME:
        return getattr(import_module(f"modalfw.{_HOME[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"modalfw.{name}")
    raise AttributeError(f"module 'modalfw' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
