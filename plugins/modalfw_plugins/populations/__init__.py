"""Population stages: what many records have in common, put to use on each."""

from modalfw import hookimpl


@hookimpl
def modalfw_populations() -> dict[str, str]:
    return {"shared-modes": f"{__name__}.shared_modes:SharedModes"}
