"""From an input and its settings to checked, calibrated cross-spectra in bands."""
