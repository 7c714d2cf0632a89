"""Signal processing that the default plugins share, and that any plugin may use."""

from modalfw.dsp.baseband import Baseband as Baseband
from modalfw.dsp.levels import channel_scales as channel_scales
from modalfw.dsp.levels import outer_products as outer_products
from modalfw.dsp.levels import variance_levels as variance_levels
from modalfw.dsp.moments import weighted_moments as weighted_moments
from modalfw.dsp.resonance import ResonanceFit as ResonanceFit
from modalfw.dsp.resonance import fit_changing_resonance as fit_changing_resonance
from modalfw.dsp.resonance import fit_steady_resonance as fit_steady_resonance
