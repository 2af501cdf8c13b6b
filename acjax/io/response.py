"""How each channel's gain and phase depart from those of an ideal microphone."""

import re
from typing import NamedTuple

import numpy as np
from jaxtyping import Complex, Float
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.columns import Columns, counts_rows, read_columns
from acjax.io.files import PathLike, shorten, writing

_TITLE = re.compile(r"(?i)\W*(gain|phase)(.*)")
_UNITS = {"gain": "db", "phase": r"deg(?:rees?)?|°"}
# A channel further off than this is broken, or the file holds sensitivities.
_MOST_GAIN_DB = 60


class Response(NamedTuple):
    """What each channel gives where an ideal one gives 1, for the time factor exp(+jωt).

    Attributes:
        frequencies: In Hz, rising. Between them values are interpolated, and beyond them held.
        gain_db: Positive for a channel that reads high.
        phase_deg: Positive for a channel that leads.
    """

    frequencies: Float[np.ndarray, " freq"]
    gain_db: Float[np.ndarray, "freq channel"]
    phase_deg: Float[np.ndarray, "freq channel"]

    def of_channels(self, columns: np.ndarray) -> "Response":
        """The same for some channels, counted from 0."""
        return Response(self.frequencies, self.gain_db[:, columns], self.phase_deg[:, columns])

    def at(self, frequencies: ArrayLike) -> Complex[np.ndarray, "freq channel"]:
        """The complex factors at these frequencies in Hz."""
        phases = np.unwrap(np.radians(self.phase_deg), axis=0)
        logs = self.gain_db * np.log(10) / 20 + 1j * phases
        wanted = np.asarray(frequencies, float)
        return np.exp(np.stack([np.interp(wanted, self.frequencies, log) for log in logs.T], -1))


def read_response(path: PathLike) -> Response:
    """A table with a row for each channel, and the columns gain_db and phase_deg.

    Columns such as gain_db_1000 and phase_deg_1000 hold the values at that frequency in Hz.
    """
    columns = read_columns(path, lambda row: any(map(_TITLE.match, row.cells)), min_numbers=2)
    found: dict[str, dict[float, int]] = {"gain": {}, "phase": {}}
    for column in columns.headed(lambda title: bool(_TITLE.match(title))):
        kind, frequency = _heading(columns, column)
        if found[kind].setdefault(frequency, column) != column:
            raise InputError(f"{path} has two columns {shorten(columns.title(column))!r}.")
    frequencies = sorted(found["gain"])
    if not frequencies or frequencies != sorted(found["phase"]):
        raise InputError(
            f"{path} needs the columns gain_db and phase_deg, or such a pair for each frequency, "
            "as in gain_db_1000 and phase_deg_1000."
        )
    taken = [found[kind][frequency] for kind in found for frequency in frequencies]
    for column in columns.headed(lambda title: title.lower().startswith("ch")):
        if not counts_rows(columns.labels(column)):
            raise InputError(f"{path} must list every channel once, the excluded ones too.")
    gain_db, phase_deg = np.split(columns.values(taken)[columns.channel_order(taken)].T, 2)
    if not (abs(gain_db).max() <= _MOST_GAIN_DB and np.isfinite(phase_deg).all()):
        raise InputError(
            f"{path} must hold finite phases, and gains within ±{_MOST_GAIN_DB} dB of the other "
            "channels. Give sensitivities with --calibration."
        )
    return Response(np.array(frequencies), gain_db, phase_deg)


def _heading(columns: Columns, column: int) -> tuple[str, float]:
    """Whether a column holds gains or phases, and at which frequency; 0 stands for all."""
    title = columns.title(column)
    kind, rest = re.findall(_TITLE, title.lower())[0]
    named = re.fullmatch(rf"[\W_]*(?:{_UNITS[kind]})[\W_]*(\d+(?:\.\d+)?)?[\W_]*(?:hz\W*)?", rest)
    if not named:
        raise InputError(
            f"{columns.table.path} has a column {shorten(title)!r}. Give gains in dB and phases in "
            "degrees, headed as in gain_db or phase_deg_1000."
        )
    return kind, float(named[1] or 0)


def write_response(path: PathLike, response: Response) -> None:
    """Writes a CSV file that `read_response` reads."""
    titles = [f"{name}_{f:.1f}" for name in ("gain_db", "phase_deg") for f in response.frequencies]
    lines = [",".join(["channel", *(title.removesuffix(".0") for title in titles)])]
    for channel, values in enumerate(np.vstack([response.gain_db, response.phase_deg]).T, 1):
        lines.append(",".join([str(channel), *(f"{value:z.3f}" for value in values)]))
    with writing(path) as scratch:
        scratch.write_text("\n".join([*lines, ""]), encoding="utf-8")
