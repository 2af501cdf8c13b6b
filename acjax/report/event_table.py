"""The rows of events.csv."""

import numpy as np

from acjax.outcome import Analysis
from acjax.report.records import Record, plain
from acjax.report.words import Listing, placed_listing
from acjax.spaces.directions import Directions, angles_deg

EVENTS_NAME = "events.csv"
_LEVELS = (
    "peak_db", "exposure_db", "peak_c_db", "exposure_a_db", "fast_max_a_db", "slow_max_a_db"
)  # fmt: skip
EVENT_COLUMNS = (
    "event", "time_s", "duration_s", "hits", "x_m", "y_m", "z_m", "azimuth_deg", "elevation_deg",
    *_LEVELS, "level_unit", "flags",
)  # fmt: skip


def event_rows(analysis: Analysis) -> list[Record]:
    """One row for each event, in order of time."""
    checks, rows = analysis.checks, []
    for number, event in enumerate(analysis.events, 1):
        angles = angles_deg(event.position - checks.mics.mean(axis=0))
        row = (
            number,
            round(event.time, 5),
            round(event.duration, 5),
            event.hits,
            *np.where(isinstance(analysis.grid, Directions), np.nan, event.position).round(5) + 0.0,
            *np.where(checks.measured_angles, angles, np.nan).round(3) + 0.0,
            *(round(getattr(event, name), 2) for name in _LEVELS),
            checks.pressure_reference[0],
            " ".join(event.flags),
        )
        rows.append(dict(zip(EVENT_COLUMNS, plain(row), strict=True)))
    return rows


def event_listing(rows: list[Record], last: dict[str, str]) -> Listing:
    """The main columns of the `event_rows`, and then the `last`, by title and key."""
    first = {"Event": "event", "Time [s]": "time_s", "Hits": "hits"}
    return placed_listing(rows, first, {"Peak": "peak_db", "Exposure": "exposure_db"} | last)
