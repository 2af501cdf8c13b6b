"""Cross-spectra in rooms and ducts, from image sources."""

import itertools

import numpy as np

LINE = np.c_[np.arange(16) * 0.04 - 0.3, np.zeros((16, 2))]
TURN = np.pi * (1 + 5**0.5) * np.arange(1, 33)
SPIRAL = 0.4 * np.sqrt(np.arange(1, 33) / 32)[:, None] * np.c_[np.cos(TURN), np.sin(TURN), 0 * TURN]
THIRD = 2 ** (np.linspace(-1, 1, 8) / 7)
SOUNDS = {
    "tone": lambda f: np.array([f]),
    "narrow": lambda f: f * np.linspace(0.99, 1.01, 3),
    "third": lambda f: f * THIRD,
    "harmonics": lambda f: f * np.arange(1, 4),
    "broad": lambda f: f * np.outer(2 ** (np.arange(4) / 3), THIRD[::2]).ravel(),
}


def images(rng, kind):
    """Positions and strengths, for an array at the origin. Sabine gives the room 0.3 s."""
    source = np.r_[rng.uniform(-0.4, 0.4, 2), rng.uniform(0.8, 1.6)]
    if kind == "room":
        size, before = np.array([5.0, 3, 4]), rng.uniform([1.5, 1, 0.5], [3.5, 2, 2])
        orders, reflection = [range(-3, 4)] * 3, 0.81
    elif kind == "tunnel":
        size, before = np.array([1.0, 1.2, 2]), np.array([0.5, 0.6, 0])
        orders, reflection = [[0], range(-3, 4), [0, 1]], 0.9
    else:
        size, before = np.array([1.0, 9, 9]), np.array([0.5, rng.uniform(0.5, 1.2), 1])
        orders, reflection = [[0], [0, -1], [0]], 0.95
    index = np.array(list(itertools.product(*orders)))
    inside = np.where(index % 2, size - source - before, source + before)
    return index * size + inside - before, reflection ** abs(index).sum(axis=1)


def scene(rng, kind, sound, mics):
    """Matrices and their frequencies, with 0.3 dB of gain error and noise 15 to 50 dB down."""
    frequencies = SOUNDS[sound](500 * 8 ** rng.random())
    points, strengths = images(rng, kind)
    r = np.linalg.norm(mics[:, None] - points, axis=-1).astype(np.float32)
    phase = (2 * np.pi / 343 * frequencies).astype(np.float32)[:, None, None] * r
    p = (np.cos(phase) / r) @ strengths - 1j * (np.sin(phase) / r) @ strengths
    p *= 10 ** (rng.normal(0, 0.3, len(mics)) / 20) / np.sqrt(np.mean(abs(p) ** 2))
    noise = 10 ** -rng.uniform(1.5, 5) * np.eye(len(mics))
    return p[:, :, None] * p[:, None].conj() + noise, frequencies
