"""`acjax demo`."""

import shlex
from pathlib import Path

import click

from acjax.cli import locate, options
from acjax.cli.runtime import keep_compiled_code
from acjax.settings import METHODS, Settings

# x, y and z in m, and the level in dB up to Nyquist. The first two lie within one beam width at
# 2 kHz, where conventional beamforming sees a single source.
SOURCES = ((0.22, 0.15, 1.0, 80.0), (0.10, 0.22, 1.0, 77.0), (-0.28, -0.20, 1.0, 70.0))
NOISE_DB = 70.0
SAMPLE_RATE, DURATION, FULL_SCALE_PA = 48_000, 1.0, 20.0
HALF_WIDTH, BANDS = 0.5, (2000, 5000)


@click.command("demo")
@options.output(default="acjax-demo")
@click.option("--method", type=click.Choice(list(METHODS)), default="auto", help="As for locate.")
def command(output: str, method: str) -> int:
    """Simulate a recording of three sources, and locate them."""
    from acjax.cli import terminal
    from acjax.report.outputs import check_output

    recording, array = str(Path(output, "recording.wav")), str(Path(output, "array.csv"))
    side = (-HALF_WIDTH, HALF_WIDTH)
    settings = Settings(
        array=array,
        distance=SOURCES[0][2],
        area=(side, side),
        bands=BANDS,
        calibration=FULL_SCALE_PA,
        method=method,
    )
    check_output(output, settings)
    with terminal.progress() as progress:
        progress("Simulating", 0.0)
        keep_compiled_code()
        _write_inputs(output)
    terminal.say(f"Simulated white noise from three sources, with {NOISE_DB:g} dB of sensor noise:")
    for x, y, z, level in SOURCES:
        terminal.say(f"  {level:g} dB in all at x = {x:g} m, y = {y:g} m, z = {z:g} m")
    span = f"{side[0]:g}:{side[1]:g}"
    terminal.say(
        f"$ acjax locate {shlex.quote(recording)} --array {shlex.quote(array)} "
        f"--calibration {FULL_SCALE_PA:g} --distance {SOURCES[0][2]:g} --area {span},{span} "
        f"--bands {BANDS[0]}:{BANDS[1]} --method {method} -o {shlex.quote(output)}"
    )
    terminal.say()
    return locate.run((recording,), settings, output)


def _write_inputs(output: str) -> None:
    import jax
    import numpy as np

    from acjax import geometry, io, simulate
    from acjax.report.folder import publishing, write_manifest
    from acjax.results import REFERENCE_PRESSURE

    mics, table = np.asarray(jax.jit(geometry.vogel_spiral)()), np.array(SOURCES)
    noise, *powers = REFERENCE_PRESSURE**2 * 10 ** (np.array([NOISE_DB, *table[:, 3]]) / 10)
    pressure = simulate.record(
        jax.random.key(0),
        mics,
        table[:, :3],
        np.array(powers),
        sample_rate=SAMPLE_RATE,
        duration=DURATION,
        noise_power=noise,
    )
    samples = np.asarray(pressure) / FULL_SCALE_PA
    truth = [dict(zip(("x_m", "y_m", "z_m", "level_db"), row, strict=True)) for row in SOURCES]
    with publishing(output, "demo.json") as staging:
        io.write_wav(staging / "recording.wav", samples, SAMPLE_RATE, subtype="PCM_24")
        io.write_geometry(staging / "array.csv", mics)
        write_manifest(staging, "demo.json", {"sources": truth, "noise_db": NOISE_DB})
