"""What must stay the same for all of a run's records."""

import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from modalfw.base.errors import InputError

if TYPE_CHECKING:
    from modalfw.studies.tracking.run import Tracking


def analysis_settings(produced_by: Mapping[str, Any]) -> dict[str, Any]:
    """What decides the frequencies. Were it to change within a run, that could look like damage."""
    plugins, settings = produced_by.get("plugins", {}), produced_by.get("settings", {})
    names = {kind: plugins[kind]["name"] for kind in ("cleaner", "decomposer", "estimator") if kind in plugins}
    options = {name: own for name, own in settings.get("options", {}).items() if name in names.values()}
    return json.loads(json.dumps(names | {key: settings.get(key) for key in ("band", "model")} | {"options": options}))


def check_same_settings(run: Mapping[str, Any], new: Mapping[str, Any]) -> None:
    for key in sorted(run.keys() & new.keys()):
        if run[key] != new[key]:
            was, now = (json.dumps(settings[key]) if settings[key] else "none" for settings in (run, new))
            raise InputError(f"The run's records have the {key} {was[:80]}, not {now[:80]}; a run keeps its settings.")


def baseline_in_windows(earlier: "Tracking", window: float | None) -> int | None:
    """The run's baseline in records of another length, so that it takes in no later ones."""
    kept, was = earlier.kept_baseline, earlier.settings.get("window")
    if not (kept and was):
        return kept
    rows = sum(one.is_row for one in earlier.observations[:kept])
    if window:
        return max(rows + int((kept - rows) * was / window), 1)
    return rows + len({one.origin.get("file") for one in earlier.observations[:kept] if not one.is_row})
