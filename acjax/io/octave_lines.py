"""The edges of the lines of a spectrum that is stored in fractional-octave bands."""

import numpy as np

_OCTAVE = 10**0.3  # the base-ten octave of IEC 61260-1


def line_edges(frequencies: np.ndarray, bands_per_octave: int) -> tuple[np.ndarray, np.ndarray]:
    """The lower and upper edge in Hz of the band that each frequency is the centre of.

    Nominal centres such as 1,600 Hz, and base-two ones, stand for the standard's bands: they are
    within 2% of the exact centres, which for narrow bands must also be within a quarter band.
    """
    ratio = _OCTAVE ** (1 / bands_per_octave)
    # With an even number of bands to the octave, 1 kHz is an edge and not a centre.
    anchor = 1000.0 if bands_per_octave % 2 else 1000 * ratio**0.5
    centres = np.maximum(frequencies, 1e-9)
    standard = anchor * ratio ** np.round(np.log(centres / anchor) / np.log(ratio))
    if np.allclose(centres, standard, rtol=min(0.02, ratio**0.25 - 1)):
        centres = standard
    return centres / ratio**0.5, centres * ratio**0.5
