"""From time signals to cross-spectra, and from bins to frequency bands."""
