"""Chain5: five 1 kg masses on 1000 N/m springs, fixed at one end, with 2 % damping in every mode."""

import numpy as np

FS = 50.0
DAMPING = 0.02
ORDERS = 2 * np.arange(1, 6) - 1
FREQUENCIES = 2 * np.sqrt(1000) * np.sin(ORDERS * np.pi / 22) / (2 * np.pi)
SHAPES = np.sin(np.outer(ORDERS, np.arange(1, 6)) * np.pi / 11) * 2 / np.sqrt(11)  # [mode, mass], mass-normalised


def respond(force, fs=FS):
    """Accelerations [T, 5] under a periodic force [T, 5]."""
    f = np.fft.rfftfreq(len(force), 1 / fs)[:, None]
    accelerance = -(f**2) / (FREQUENCIES**2 - f**2 + 2j * DAMPING * FREQUENCIES * f)
    return np.fft.irfft((np.fft.rfft(force, axis=0) @ SHAPES.T * accelerance) @ SHAPES, len(force), axis=0)


def ambient(seconds=600, seed=0, fs=FS):
    """Accelerations under independent white noise on each mass."""
    length = round(seconds * fs)
    return respond(np.random.default_rng(seed).standard_normal((2 * length, 5)), fs)[:length]


def free_decay(seconds=30, fs=FS):
    """Accelerations after mass 5 is released from 1 mm."""
    poles = 2 * np.pi * FREQUENCIES * (-DAMPING + 1j * np.sqrt(1 - DAMPING**2))
    amplitudes = 1e-3 * SHAPES[:, 4] * (1 + 1j * poles.real / poles.imag)
    time = np.arange(round(seconds * fs))[:, None] / fs
    return (amplitudes * poles**2 * np.exp(poles * time)).real @ SHAPES
