"""The files of `acjax calibrate`."""

import dataclasses
from typing import TYPE_CHECKING

import numpy as np

import acjax
from acjax.calibration.calibrate import ArrayCalibration
from acjax.io import write_geometry
from acjax.io.files import PathLike
from acjax.io.response import write_response
from acjax.report.folder import publishing, write_manifest
from acjax.report.records import Record, plain, sha256

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MANIFEST = "calibration.json"
ARRAY, RESPONSE, PICTURE = NAMES = "array.csv", "response.csv", "calibration.png"


def save_calibration(found: ArrayCalibration, folder: PathLike) -> Record:
    """Writes what `acjax calibrate` writes, and returns the contents of calibration.json."""
    with publishing(folder, MANIFEST) as staging:
        write_geometry(staging / ARRAY, found.mics.round(6))
        write_response(staging / RESPONSE, found.response)
        calibration_figure(found).savefig(staging / PICTURE, dpi=90)
        return write_manifest(staging, MANIFEST, _record(found))


def _record(found: ArrayCalibration) -> Record:
    places = [
        {
            "inputs": [
                {"path": path, "sha256": sha256(path)} for path in paths if path != "<samples>"
            ],
            "position_m": position,
            "misfit_m": misfit,
        }
        for paths, position, misfit in zip(found.inputs, found.speakers, found.misfit, strict=True)
    ]
    return plain(
        {
            "versions": {"acjax": acjax.__version__},
            "settings": dataclasses.asdict(found.settings),
            "speed_of_sound": found.speed_of_sound,
            "speed_of_sound_std": found.speed_of_sound_std,
            "channels": found.channels,
            "measured": found.measured,
            "mics_m": found.mics,
            "mic_std_m": found.mic_std,
            "gain_std_db": found.gain_std_db,
            "phase_std_deg": found.phase_std_deg,
            "places": places,
            "notes": found.notes,
        }
    )


def calibration_figure(found: ArrayCalibration) -> "Figure":
    """How far each microphone is from its nominal position, and every channel's response."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(10, 4.4), layout="constrained")
    axes = figure.subplot_mosaic([["array", "gain"], ["array", "phase"]])
    nominal, moves = found.nominal[found.measured], (found.mics - found.nominal)[found.measured]
    depth, *shown = np.argsort(np.ptp(nominal, axis=0)[::-1], kind="stable")
    depth, shown = 2 - depth, sorted(2 - np.array(shown))
    most, size = max(abs(moves).max(), 1e-5), np.ptp(nominal, axis=0).max()
    longer = float(f"{size / most / 10:.1g}")
    left = axes["array"]
    left.quiver(
        *nominal.T[shown],
        *moves.T[shown],
        angles="xy",
        scale_units="xy",
        scale=1 / longer,
        width=4e-3,
    )
    across, up = nominal.T[shown]
    dots = left.scatter(across, up, c=1e3 * moves[:, depth], cmap="RdBu_r", ec="k")
    dots.set_clim(-1e3 * most, 1e3 * most)
    figure.colorbar(dots, ax=left, label=f"Offset in {'xyz'[depth]} (mm)", shrink=0.8)
    left.set(xlabel=f"{'xyz'[shown[0]]} (m)", ylabel=f"{'xyz'[shown[1]]} (m)")
    left.set_title(f"Offsets from the nominal positions, × {longer:g}")
    left.set_aspect("equal", "datalim")
    left.margins(0.12)
    frequencies, gain_db, phase_deg = found.response.of_channels(found.channels[found.measured] - 1)
    for name, values, label in (("gain", gain_db, "Gain (dB)"), ("phase", phase_deg, "Phase (°)")):
        axes[name].semilogx(frequencies, values, color="tab:blue", linewidth=0.7, alpha=0.6)
        axes[name].set_ylabel(label)
        axes[name].set_xticks(frequencies[::3], [f"{each:g}" for each in frequencies[::3]])
        axes[name].minorticks_off()
    axes["gain"].set_title("Each channel against the mean")
    axes["phase"].set_xlabel("Frequency (Hz)")
    return figure
