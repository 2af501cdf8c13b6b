"""The figures of a report, each drawn on matplotlib axes that the caller owns."""

from acjax.report.figures import array, region_spectra, source_map, source_spectra

__all__ = ["array", "region_spectra", "source_map", "source_spectra"]
