"""The report of a campaign, from the record of its runs."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from acjax.outcome import FLAGS
from acjax.report import words
from acjax.report.page import TEMPLATES, page
from acjax.report.payload import data_url
from acjax.report.records import Record, plain

# Each picture takes about 50 kB. The others are still in the folder.
_MOST_PICTURED = 60
_PLACES = {
    "x_m": "x [m]", "y_m": "y [m]", "z_m": "z [m]",
    "azimuth_deg": "Azimuth [deg]", "elevation_deg": "Elevation [deg]",
}  # fmt: skip


def render_campaign(record: Record, labels: Sequence[str], root: Path, figures: Path) -> str:
    """The page for what `save_campaign` returns.

    Args:
        record: With the `summary`, the `runs`, the `power_law` and the `notes`.
        labels: The columns of the summary that are the user's own.
        root: Holds the folder of each run.
        figures: Holds the pictures of their differences.
    """
    summary = record["summary"]
    done = [row for row in summary if not row["error"]]
    runs = [
        {
            "name": row["run"],
            "labels": [row[label] for label in labels],
            "curves": _curves(record["runs"][row["folder"]]),
            "pictures": _pictures(row["folder"], root, figures) if index < _MOST_PICTURED else [],
        }
        for index, row in enumerate(done)
    ]
    # The reason names files with their folders, which a page that is sent on must not hold.
    doubts = [f"{row['run']} was refused; summary.csv says why." for row in summary if row["error"]]
    doubts += [
        f"{row['run']} is without channel(s) {row['left_out']}." for row in done if row["left_out"]
    ]
    doubts += words.merged_notes(
        {row["run"]: record["runs"][row["folder"]]["checks"]["notes"] for row in done}
    )
    table, sentence = _table(done, labels), _sentence(done, record["power_law"])
    flags = {flag for row in done for flag in (row["flags"] or "").split()}
    data = {
        "sentence": sentence,
        "doubts": [*doubts, *record["notes"]],
        "table": table,
        "legend": {flag: meaning for flag, meaning in FLAGS.items() if flag in flags},
        "labels": labels,
        "runs": runs,
        "laws": record["power_law"],
    }
    title, own = f"A campaign of {len(summary)} runs", [TEMPLATES / "campaign.js"]
    return page(title, plain(data), own, without_script=[sentence, table, *doubts])


def _sentence(done: list[Record], laws: list[Record]) -> str:
    heard = [row for row in done if row["sources"]]
    if not heard:
        return "No source was found in any run."
    if len({row["level_unit"] for row in heard}) > 1:
        return "The levels of the runs have different units, so they are not ranked."
    first, last = (pick(heard, key=lambda row: row["level_db"]) for pick in (max, min))
    sentence = (
        f"The loudest source is that of {first['run']}, with {first['level_db']:.1f} "
        f"{first['level_unit']} over all bands."
    )
    if last is not first:
        sentence += (
            f" That of {last['run']} is {first['level_db'] - last['level_db']:.1f} dB lower."
        )
    for law in laws[:3]:
        name = ", ".join(filter(None, (law["region"], law["condition"])))
        exponent = f"{law['exponent']:.1f} ±{law['exponent_std']:.1f}"
        sentence += f" The sound of {name} goes with {law['label']} to the power of {exponent}."
    return sentence


def _table(done: list[Record], labels: Sequence[str]) -> Record:
    """A row for each run, with its loudest source."""
    in_metres = all(row["x_m"] is not None for row in done if row["sources"])
    places = list(_PLACES)[:3] if in_metres else list(_PLACES)[3:]
    forms = dict.fromkeys(places, "z.3f" if in_metres else "z.1f") | {"level_db": "z.1f"}

    def figure(row: Record, column: str) -> str:
        if row[column] is None:
            return "not measurable" if row["sources"] else "no source"
        return format(row[column], forms[column])

    rows = [
        [
            row["run"],
            *("not given" if row[label] is None else str(row[label]) for label in labels),
            str(row["sources"]),
            *(figure(row, column) for column in forms),
            row["level_unit"],
            row["flags"] or "",
        ]
        for row in done
    ]
    titles = ["Run", *labels, "Sources", *map(_PLACES.get, places), "Level", "Unit", "Flags"]
    return {"titles": titles, "rows": rows, "folders": [row["folder"] for row in done]}


def _curves(run: Record) -> list[Record]:
    """The spectrum of each region, then that of all sources together."""
    frequencies = run["checks"]["frequencies_hz"]
    regions: dict[str, list[Record]] = {}
    for row in run["regions"]:
        regions.setdefault(row["region"], []).append(row)
    curves = []
    for name, rows in regions.items():
        faint = ["floor" in row["flags"].split() for row in rows]
        levels = np.array([row["level_db"] for row in rows], float)
        curves.append(
            {
                "name": name,
                "unit": rows[0]["level_unit"],
                "levels": np.where(faint, np.nan, levels),
                "floor": np.where(faint, levels, np.nan) if any(faint) else None,
                "spread": [row["level_std_db"] for row in rows],
                "doubtful": [bool(row["flags"]) for row in rows],
            }
        )
    power = dict.fromkeys(frequencies, 0.0)
    for row in (row for row in run["sources"] if row["level_db"] is not None):
        power[row["frequency_hz"]] += 10 ** (row["level_db"] / 10)
    total = [round(10 * np.log10(each), 3) if each else None for each in power.values()]
    curves.append({"name": "All sources together", "unit": run["level_unit"], "levels": total})
    return [
        curve | {"frequencies": frequencies, "weights": run["band_weights"]} for curve in curves
    ]


def _pictures(folder: str, root: Path, figures: Path) -> list[Record]:
    files = (
        ("Its map over all bands", root / folder / "map.png", "image/png"),
        ("Its difference from its reference", figures / f"difference-{folder}.png", "image/png"),
        (
            "Its difference from its reference",
            figures / f"difference-{folder}.svg",
            "image/svg+xml",
        ),
    )
    return [
        {"text": text, "url": data_url(kind, file.read_bytes())}
        for text, file, kind in files
        if file.exists()
    ]
