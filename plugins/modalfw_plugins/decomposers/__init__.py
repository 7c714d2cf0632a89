"""Decomposers: the modes in a record, and their number."""

from modalfw import hookimpl


@hookimpl
def modalfw_decomposers() -> dict[str, str]:
    return {
        "set-transformer": f"{__name__}.set_transformer.decomposer:SetTransformerDecomposer",
        "ssi": f"{__name__}.ssi:Ssi",
        "efdd": f"{__name__}.efdd:Efdd",
        "paper": f"{__name__}.paper.decomposer:PaperDecomposer",
    }


@hookimpl
def modalfw_presets() -> dict[str, str]:
    return {"paper": f"{__name__}.paper.preset:PaperPreset"}
