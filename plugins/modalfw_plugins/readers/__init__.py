"""Readers: files to records, by suffix."""

from typing import TYPE_CHECKING

from modalfw import hookimpl
from modalfw_plugins.lazy import lazy

if TYPE_CHECKING:
    from modalfw.stages import Factory


@hookimpl
def modalfw_readers() -> "dict[str, Factory]":
    return {
        ".npz": lazy(__name__, "npz:NpzReader"),
        ".csv": lazy(__name__, "delimited:DelimitedReader"),
        ".tsv": lazy(__name__, "delimited:DelimitedReader"),
    }
