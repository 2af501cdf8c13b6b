"""From measured data to sources, maps and region spectra, with the checks that they need."""
