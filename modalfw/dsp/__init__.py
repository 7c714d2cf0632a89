"""Signal processing that the default plugins share, and that any plugin may use."""

from modalfw.base.arrays import read_only
from modalfw.data.mode import aligned, collinearity
from modalfw.dsp.baseband import Baseband
from modalfw.dsp.levels import channel_scales, outer_products, variance_levels
from modalfw.dsp.moments import weighted_moments
from modalfw.dsp.resonance import ResonanceFit, fit_changing_resonance, fit_steady_resonance
from modalfw.dsp.responses import modal_responses

__all__ = [
    "Baseband",
    "ResonanceFit",
    "aligned",
    "channel_scales",
    "collinearity",
    "fit_changing_resonance",
    "fit_steady_resonance",
    "modal_responses",
    "outer_products",
    "read_only",
    "variance_levels",
    "weighted_moments",
]
