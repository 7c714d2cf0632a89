"""Cleaners: a record to the signals that the other stages see."""

from modalfw import hookimpl


@hookimpl
def modalfw_cleaners() -> dict[str, str]:
    return {"standard": f"{__name__}.standard.cleaner:StandardCleaner", "none": f"{__name__}.none:KeepSamples"}
