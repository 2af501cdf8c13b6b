"""`acjax view`."""

import threading
import time
import webbrowser
from functools import partial
from typing import TYPE_CHECKING, Any

import click

from acjax.cli import options
from acjax.cli.photo import photo_options, take_photo
from acjax.cli.runtime import Stopped, keep_compiled_code
from acjax.errors import InputError
from acjax.settings import REGIONS, Settings, flag

if TYPE_CHECKING:
    from acjax.viewer.choices import Parse
    from acjax.viewer.server import Session

# Across the picture of a typical webcam; the page has a field for it.
FIELD_OF_VIEW = 65.0
_WHOLE_RECORDINGS_ONLY = ("every", "start", "stop", "trajectory", "rpm", "tacho", "events")


@click.command("view")
@click.argument("inputs", metavar="[INPUT]", nargs=-1)
@click.option(
    "--device",
    metavar="NAME",
    help="Show the sound of this input live: its number, or a part of its name. A name that fits "
    "none lists them all.",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=0,
    metavar="N",
    help="Of the page, on this machine alone; any free one by default.",
)
@click.option("--no-browser", is_flag=True, help="Print the address, but do not open it.")
@options.analysis
@photo_options
def command(
    inputs: tuple[str, ...], device: str | None, port: int, no_browser: bool, **given: Any
) -> None:
    """Look at a recording, or at live sound, in the browser.

    With neither INPUT nor --device, it plays a simulated scene.

    \b
    acjax view
    acjax view take.wav --array uma16 --distance 1 --area -0.5:0.5,-0.5:0.5
    acjax view --device UMA16 --array uma16
    """
    if inputs and device is not None:
        raise InputError("Give INPUT or --device, not both.")
    from acjax.cli import terminal
    from acjax.viewer.server import listening_socket, serving

    parse = partial(options.read_option, click.get_current_context())
    with listening_socket(port) as listening:
        session = _recorded(inputs, given, parse) if inputs else _live(device, given, parse)
        try:
            with serving(session, listening) as address:
                terminal.say(f"The viewer is at {address}")
                terminal.say("Press Ctrl-C to end it.")
                if not no_browser:
                    # A browser in the terminal would not return until it is closed.
                    threading.Thread(target=webbrowser.open, args=(address,), daemon=True).start()
                while True:
                    time.sleep(1)
        except (KeyboardInterrupt, Stopped):
            return


def _recorded(inputs: tuple[str, ...], given: dict[str, Any], parse: "Parse") -> "Session":
    typed = _photo_words(given)
    photo, settings = take_photo(given), Settings(**given)
    keep_compiled_code()
    from acjax import io
    from acjax.viewer.recorded import Recorded

    if len(jobs := io.group_inputs(inputs)) > 1:
        raise InputError(f"acjax view shows one recording at a time, and these are {len(jobs)}.")
    return Recorded(jobs[0], settings, parse, photo, typed)


def _live(device: str | None, given: dict[str, Any], parse: "Parse") -> "Session":
    for name in _WHOLE_RECORDINGS_ONLY:
        if given[name] is not None and given[name] is not False:
            raise InputError(f"{flag(name)} is for recordings, not for live sound.")
    # Without a photo, the field of view is that of the browser's camera.
    degrees = FIELD_OF_VIEW if given["photo_fov"] is None else given["photo_fov"]
    given["photo_fov"] = given["photo"] and given["photo_fov"]
    photo = take_photo(given)
    typed = click.get_current_context().get_parameter_source("method")
    if typed is click.core.ParameterSource.DEFAULT and not given["model"]:
        given["method"] = "conventional"
    keep_compiled_code()
    from acjax.viewer import scene
    from acjax.viewer.device import Device
    from acjax.viewer.live import Live

    if device is None:
        placed = any(given[name] is not None for name in (*REGIONS, "distance"))
        defaults = scene.DEFAULTS | ({} if placed else scene.REGION)
        given |= {name: value for name, value in defaults.items() if given[name] is None}
    settings = Settings(**given)
    sound = scene.Scene(settings) if device is None else Device(device, settings)
    return Live(sound, settings, parse, photo, degrees, camera=device is not None)


def _photo_words(given: dict[str, Any]) -> list[str]:
    """The options of the photo, as they are typed."""
    if given["photo_extent"]:
        extent = ",".join(f"{first:.12g}:{last:.12g}" for first, last in given["photo_extent"])
        return ["--photo", given["photo"], "--photo-extent", extent]
    return ["--photo", given["photo"], "--photo-fov", str(given["photo_fov"])]
