"""Arrays of 16 microphones, so that they share compiled code, and scenes made in NumPy."""

import numpy as np

from tests.analysis import scene

TURNS = np.pi * (1 + 5**0.5) * np.arange(16)
ROUND = np.c_[np.cos(TURNS), np.sin(TURNS), 0 * TURNS]
HEIGHTS = (np.arange(16) + 0.5) / 8 - 1
SPIRAL = 0.25 * np.sqrt((np.arange(16) + 0.5) / 16)[:, None] * ROUND
SPIRAL -= SPIRAL.mean(axis=0)
SPHERE = 0.1 * (ROUND * np.sqrt(1 - HEIGHTS**2)[:, None] + np.outer(HEIGHTS, [0, 0, 1]))
RING = np.array([[np.cos(a), np.sin(a), 0] for a in np.arange(16) * np.pi / 8])
LINE = np.outer(np.arange(16) * 0.04 - 0.3, [1, 0, 0])
LEVEL = 60.0
# The job reads the other methods as it does one of these; tests/beamforming runs them all.
METHODS = ("auto", "network", "conventional", "damas", "clean-sc", "nnls")


def unit(azimuth_deg, elevation_deg):
    a, e = np.radians([azimuth_deg, elevation_deg])
    return np.array([np.cos(e) * np.cos(a), np.cos(e) * np.sin(a), np.sin(e)])


def degrees_between(first, second):
    return np.degrees(np.arccos(np.clip(unit(*first) @ unit(*second), -1, 1)))


def tolerances(method, fitted, mapped):
    """Of a place, and of a level in dB. A map places to a cell, and 16 microphones leak a decibel
    between two sources; the network's own levels scatter twice as much."""
    return (fitted, 0.1) if method == "auto" else (mapped, 2.5 if method == "network" else 1.2)


def measured(mics, places, centre, powers=(1, 0.4), seed=0):
    """Three lines of a third octave; the first source has `LEVEL` at the centroid."""
    rng, frequencies, csm = np.random.default_rng(seed), centre * np.array([0.92, 1, 1.08]), []
    for frequency in frequencies:
        heard = np.array([scene.transfer(place, frequency, mics) for place in places]).T
        p = (
            heard
            * np.sqrt(powers[: len(places)])
            @ np.exp(2j * np.pi * rng.random((len(places), 800)))
        )
        p += 0.05 * abs(heard[:, :1]).mean() * rng.normal(size=(*p.shape, 2)) @ [1, 1j]
        csm.append(4e-4 / 3 * p @ p.conj().T / 800)
    return scene.stored(csm, frequencies, 800)


def run(mics, places, centre, **options):
    usual = {"array": mics, "distance": None, "area": None, "bands": (centre, centre)}
    return scene.run(measured(mics, places, centre), **usual | options)
