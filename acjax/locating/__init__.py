"""The library's estimator: cross-spectra in, sources and maps out. No files and no settings."""
