"""Signal processing that the default plugins share, and that any plugin may use."""

from modalfw.base.arrays import read_only
from modalfw.data.mode import aligned, collinearity
from modalfw.data.signals import channel_scales
from modalfw.dsp.baseband import Baseband, unit_turns
from modalfw.dsp.departures import (
    LocalPoles,
    Loudness,
    ResonancePath,
    amplification,
    local_poles,
    loudness,
    passing_lines,
    resonance_path,
    wavering,
)
from modalfw.dsp.levels import cross_spectra, energy, leading_directions, outer_products, variance_levels
from modalfw.dsp.moments import weighted_moments
from modalfw.dsp.poles import BandPoles, PeakProfiles, band_poles, peak_histories, peak_profiles
from modalfw.dsp.resonance import ResonanceFit, fit_changing_resonance, fit_steady_resonance, untangle
from modalfw.dsp.responses import modal_responses
from modalfw.dsp.series import remove_trend, resampled, runs
from modalfw.dsp.transfer import TransferFit, TransferModel, fit_transfer

__all__ = [
    "BandPoles",
    "Baseband",
    "LocalPoles",
    "Loudness",
    "PeakProfiles",
    "ResonanceFit",
    "ResonancePath",
    "TransferFit",
    "TransferModel",
    "aligned",
    "amplification",
    "band_poles",
    "channel_scales",
    "collinearity",
    "cross_spectra",
    "energy",
    "fit_changing_resonance",
    "fit_steady_resonance",
    "fit_transfer",
    "leading_directions",
    "local_poles",
    "loudness",
    "modal_responses",
    "outer_products",
    "passing_lines",
    "peak_histories",
    "peak_profiles",
    "read_only",
    "remove_trend",
    "resampled",
    "resonance_path",
    "runs",
    "unit_turns",
    "untangle",
    "variance_levels",
    "wavering",
    "weighted_moments",
]
