"""Natural frequencies, damping and mode shapes from a few accelerometers."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from modalfw import ops as ops
    from modalfw.dgl_graphs import from_dgl as from_dgl
    from modalfw.dgl_graphs import to_dgl as to_dgl
    from modalfw.engine import Engine as Engine
    from modalfw.engine import identify as identify
    from modalfw.errors import ClusterError as ClusterError
    from modalfw.errors import InputError as InputError
    from modalfw.errors import ModalError as ModalError
    from modalfw.errors import ModelError as ModelError
    from modalfw.errors import PluginError as PluginError
    from modalfw.geometry import Geometry as Geometry
    from modalfw.hookspecs import hookimpl as hookimpl
    from modalfw.merging import merge as merge
    from modalfw.mode import Mode as Mode
    from modalfw.mode import Rejected as Rejected
    from modalfw.reading import read as read
    from modalfw.record import Record as Record
    from modalfw.registry import register as register
    from modalfw.result import Result as Result
    from modalfw.signals import Signals as Signals
    from modalfw.stages import Decomposition as Decomposition
    from modalfw.stages import Setup as Setup
    from modalfw.stored import result_schema as result_schema
    from modalfw.streaming import Stream as Stream
    from modalfw.tracking import Tracking as Tracking
    from modalfw.tracking import track as track
    from modalfw.windows import read_windows as read_windows

# Names load on first use, so that the command line starts without NumPy or torch.
_EXPORTS = {
    "dgl_graphs": ("from_dgl", "to_dgl"),
    "engine": ("Engine", "identify"),
    "errors": ("ClusterError", "InputError", "ModalError", "ModelError", "PluginError"),
    "geometry": ("Geometry",),
    "hookspecs": ("hookimpl",),
    "merging": ("merge",),
    "mode": ("Mode", "Rejected"),
    "reading": ("read",),
    "record": ("Record",),
    "registry": ("register",),
    "result": ("Result",),
    "signals": ("Signals",),
    "stages": ("Decomposition", "Setup"),
    "stored": ("result_schema",),
    "streaming": ("Stream",),
    "tracking": ("Tracking", "track"),
    "windows": ("read_windows",),
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
_SUBPACKAGES = ("ops", "simulation", "testing", "training")
__all__ = sorted(_HOME)


def __getattr__(name: str) -> Any:
    if name in _HOME:
        return getattr(import_module(f"modalfw.{_HOME[name]}"), name)
    if name in _SUBPACKAGES:
        return import_module(f"modalfw.{name}")
    raise AttributeError(f"module 'modalfw' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, *_SUBPACKAGES, "__version__"]
