"""What a report opens with: the loudest sources over all bands, and what makes them doubtful."""

import numpy as np

from acjax.outcome import FLAGS, Analysis, Detection
from acjax.report import views, words
from acjax.report.records import places
from acjax.spaces.directions import Directions

MOST_RANKED = 5


def sentence(analysis: Analysis) -> str:
    """How many sources there are, and where and how loud the first is; then the same of events."""
    return _sources(analysis) + (_events(analysis) if analysis.checks.settings.events else "")


def _events(analysis: Analysis) -> str:
    if not (count := len(analysis.events)):
        return " No event was found."
    loudest = max(analysis.events, key=lambda event: event.peak_db)
    level = f"{loudest.peak_db:.1f} {analysis.checks.pressure_reference[0]}"
    which = "The one event" if count == 1 else f"The loudest of {count} events"
    return f" {which} peaks at {level}, at {loudest.time:.3f} s."


def _sources(analysis: Analysis) -> str:
    ranked, bands = views.markers(analysis, None), words.band_name(analysis, None)
    bands = f"from {bands}" if len(analysis.frequencies) > 1 else f"at {bands}"
    if not ranked:
        return f"No source was found {bands}."
    levels = analysis.level_db(np.array([found.power for found in ranked[:2]]))
    where = _where(analysis, ranked[0])
    level = f" and gives {levels[0]:.1f} {analysis.level_unit}" * bool(np.isfinite(levels[0]))
    if len(ranked) == 1:
        return f"One source was found {bands}. It is {where}{level}."
    if level:
        lead = levels[0] - levels[1]
        level += f", {lead:.1f} dB more than the next" if lead >= 0.05 else ", as does the next"
    first = "loudest" if level else "first"
    return f"{len(ranked)} sources were found {bands}. The {first} is {where}{level}."


def _where(analysis: Analysis, found: Detection) -> str:
    values, _ = places(analysis, found)
    if isinstance(analysis.grid, Directions):
        angles = zip(("azimuth", "elevation"), values[3:], strict=True)
        return "at " + ", ".join(f"{name} {a:z.1f}°" for name, a in angles if np.isfinite(a))
    return "at x = {:z.3f} m, y = {:z.3f} m, z = {:z.3f} m".format(*values)


def doubts(analysis: Analysis) -> list[str]:
    """A sentence for each flag on the ranked sources, then the faulty channels and the notes."""
    flagged: dict[str, list[str]] = {}
    for number in (found.source for found in views.markers(analysis, None)[:MOST_RANKED]):
        rows = [found for found in analysis.sources if found.source == number]
        for flag in dict.fromkeys(flag for row in rows if not row.confident for flag in row.flags):
            bands = [row.band for row in rows if flag in row.flags]
            which = f" in {len(bands)} of its {len(rows)} bands"
            if len(bands) == 1:
                which = f" at {words.band_name(analysis, bands[0])}"
            flagged.setdefault(flag, []).append(
                f"source {number}{which * (len(bands) < len(rows))}"
            )
    flagged.pop("extended", None)
    lines = [
        f"Flagged {flag}: {', '.join(which)}. That means: {FLAGS[flag]}."
        for flag, which in flagged.items()
    ]
    if not analysis.checks.calibrated:
        lines.append("The input is not calibrated, so levels are in dBFS and only compare sources.")
    return lines + words.warnings(analysis.checks)
