"""directivities.csv: the level of each source towards each microphone."""

from collections.abc import Iterator

from acjax.outcome import Analysis
from acjax.report.records import Record, plain
from acjax.results import level_db
from acjax.spaces.directions import angles_deg

DIRECTIVITY_COLUMNS = (
    "source", "frequency_hz", "channel", "azimuth_deg", "elevation_deg", "relative_db", "level_db",
    "level_unit",
)  # fmt: skip


def directivity_rows(analysis: Analysis) -> Iterator[Record]:
    """One row per source, band and microphone; the angles are those at which the sound leaves."""
    checks = analysis.checks
    for found in analysis.sources:
        if found.directivity is None:
            continue
        angles = angles_deg(checks.mics[checks.used] - found.position).round(3) + 0.0
        relative = level_db(found.directivity, reference=1).round(3) + 0.0
        levels = analysis.level_db(found.power * found.directivity).round(3)
        which = found.source, analysis.frequencies[found.band]
        for cells in zip(checks.channels[checks.used], *angles.T, relative, levels, strict=True):
            row = *which, *cells, analysis.level_unit
            yield dict(zip(DIRECTIVITY_COLUMNS, plain(row), strict=True))
