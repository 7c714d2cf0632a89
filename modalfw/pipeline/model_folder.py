"""`MODEL/model.json`: the plugins and options that a model was trained with, which an engine then uses by default."""

import hashlib
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from modalfw.base.atomic_files import atomic_write
from modalfw.base.errors import ModelError
from modalfw.base.options import SEED_OPTION

Options = Mapping[str, Mapping[str, Any]]
_FILE = "model.json"


def save_choices(folder: Path, plugins: Mapping[str, str], options: Options) -> None:
    """A seed for untrained weights is left out, since it would set the stored ones aside."""
    kept = {name: {key: own[key] for key in own if key != SEED_OPTION} for name, own in options.items()}
    with atomic_write(folder / _FILE) as file:
        file.write(json.dumps({"plugins": plugins, "options": kept}, indent=1).encode() + b"\n")


def load_choices(folder: Path | None) -> tuple[dict[str, str], Options]:
    """The plugins' names by kind, and their options by name. Both are empty for a folder of bare weights."""
    if folder is None or not (folder / _FILE).is_file():
        return {}, {}
    try:
        stored = json.loads((folder / _FILE).read_bytes())
        return {kind: str(name) for kind, name in stored["plugins"].items()}, merged_options(stored["options"], {})
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise ModelError(f"{folder / _FILE} is damaged ({error}); `modalfw fit` writes it.") from error


def model_digests(folder: Path) -> dict[str, str]:
    digests = {
        path.name: hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(folder.glob("*.safetensors"))
    }
    if not digests:
        raise ModelError(f"{folder} is not a folder with weights; `modalfw fit --out` writes one.")
    return digests


def merged_options(defaults: Options, given: Options) -> dict[str, dict[str, Any]]:
    return {name: {**defaults.get(name, {}), **given.get(name, {})} for name in {**defaults, **given}}
