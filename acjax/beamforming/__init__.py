"""Source maps by conventional beamforming, DAMAS, CLEAN-SC and non-negative least squares."""
