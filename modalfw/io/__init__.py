"""Files and foreign objects, in to records and geometries."""

from modalfw.base.size_limits import check_size
from modalfw.data.geometry import GEOMETRY_FIELDS
from modalfw.io.dgl import import_dgl
from modalfw.io.drawings.universal import NODE_SETS, UniversalFile, from_sets
from modalfw.io.file_errors import parsed_as
from modalfw.io.npz import load_arrays

__all__ = [
    "GEOMETRY_FIELDS",
    "NODE_SETS",
    "UniversalFile",
    "check_size",
    "from_sets",
    "import_dgl",
    "load_arrays",
    "parsed_as",
]
