"""`acjax calibrate`."""

import shlex
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from acjax.cli import options
from acjax.cli.runtime import keep_compiled_code
from acjax.settings import Settings

if TYPE_CHECKING:
    from acjax.calibration.calibrate import ArrayCalibration

# Of the shared options, those that apply to an open array in still air.
_OPTIONS = {
    "inputs", "output", "as_json", "front", "array", "array_unit", "bands", "speed_of_sound",
    "temperature", "medium", "calibration", "calibration_unit", "full_scale", "channel_map",
    "exclude", "keep", "sample_rate", "channels", "sample_format", "variable", "start", "stop",
    "block_size",
}  # fmt: skip


@click.command("calibrate")
@click.argument("inputs", metavar="INPUT...", nargs=-1, required=True)
@options.search
@options.output(required=True)
@click.option(
    "--front",
    type=options.POINT,
    help="A point on the side of a flat array where the loudspeaker stood; by default towards +z.",
)
@options.measurement
@options.as_json
def command(
    inputs: tuple[str, ...],
    output: str,
    front: tuple[float, float, float] | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Measure each microphone's gain, phase and position, and the speed of sound.

    Each INPUT is a recording of a small loudspeaker that plays noise or sweeps at another place.
    The places need not be known: take about eight, one or two apertures away and well to every
    side. --bands is the range to use, 250:10000 by default.

    \b
    acjax calibrate place*.wav --array mics.csv -o calibrated
    """
    settings = Settings(**given)
    from acjax import io
    from acjax.cli import terminal
    from acjax.report import calibration_files as files
    from acjax.report.folder import check_folder

    check_folder(output, files.MANIFEST, files.NAMES)
    with terminal.progress() as progress:
        keep_compiled_code()
        from acjax.calibration.calibrate import calibrate

        found = calibrate(io.group_inputs(inputs), settings, front=front, progress=progress)
        record = files.save_calibration(found, output)
    if as_json:
        terminal.show_json(record)
        return
    _show(found)
    use = ["--array", Path(output, files.ARRAY), "--response", Path(output, files.RESPONSE)]
    use += ["--speed-of-sound", f"{found.speed_of_sound:.2f}"]
    terminal.say("Give acjax locate these options, the last one while the air stays as warm:")
    terminal.say(f"  {shlex.join(map(str, use))}")


command.params = [option for option in command.params if option.name in _OPTIONS]


def _show(found: "ArrayCalibration") -> None:
    import numpy as np

    from acjax.cli import terminal
    from acjax.report.words import Listing, input_name

    def rms(values: np.ndarray) -> float:
        return float(np.sqrt(np.mean(values**2)))

    measured = found.measured
    frequencies, gain_db, phase_deg = found.response.of_channels(found.channels[measured] - 1)
    moves, stds = 1e3 * (found.mics - found.nominal)[measured], 1e3 * found.mic_std[measured]
    speed = f"± {found.speed_of_sound_std:.1f} m/s" if found.speed_of_sound_std else "m/s, as given"
    gain_std, phase_std = max(found.gain_std_db, 0.01), max(found.phase_std_deg, 0.1)
    terminal.show_terms(
        {
            "Measured": f"{measured.sum()} of {len(measured)} microphones, from "
            f"{frequencies[0]:g} to {frequencies[-1]:g} Hz",
            "Gains": f"{rms(gain_db):.2f} dB RMS off the mean, ± {gain_std:.2f} dB",
            "Phases": f"{rms(phase_deg):.1f}° RMS off the mean, ± {phase_std:.1f}°",
            "Coordinates": f"{rms(moves):.2f} mm RMS off the nominal ones, ± {rms(stds):.2f} mm",
            "Speed of sound": f"{found.speed_of_sound:.1f} {speed}",
        }
    )
    rows = [
        [input_name(paths), *(f"{value:z.2f}" for value in place), f"{1e3 * misfit:.2f}"]
        for paths, place, misfit in zip(found.inputs, found.speakers, found.misfit, strict=True)
    ]
    terminal.show_listing(Listing(("Loudspeaker", "x [m]", "y [m]", "z [m]", "Misfit [mm]"), rows))
    for line in ("", *found.notes, ""):
        terminal.say(line)
