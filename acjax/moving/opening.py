"""Opening a recording for the time domain, and refusing the settings that do not apply there."""

from dataclasses import replace

from acjax.errors import InputError
from acjax.io import Recording
from acjax.measuring.measurement import Input, Measurement, open_input, open_measurement
from acjax.measuring.search_space import THROUGH_THE_ARRAY
from acjax.moving.methods import METHODS
from acjax.settings import METHOD_OPTIONS, MOTIONS, Settings, flag


def open_samples(source: Input, settings: Settings) -> Measurement:
    """The recording and its region, with a tacho's channel set apart from the microphones."""
    given = [flag(name) for name in MOTIONS if getattr(settings, name) is not None]
    cause = given[0] if given else f"--method {settings.method}"
    if settings.method not in METHODS:
        raise InputError(f"With {cause}, --method is one of {', '.join(METHODS)}.")
    taken = ("gain", "iterations") if settings.method == "clean-t" else ()
    for name in (*METHOD_OPTIONS, "background", "time_constant"):
        if name not in taken and getattr(settings, name) is not None:
            raise InputError(f"{flag(name)} cannot be used with {cause}. Leave it out.")
    if settings.area is None and settings.plane is None and settings.surface is None:
        raise InputError(f"{cause} needs a region: --distance and --area, --plane or --surface.")
    # A channel that a map leaves out may not be read at all, and the tacho's must be.
    data = open_input(source, replace(settings, channel_map=None) if settings.tacho else settings)
    if not isinstance(data, Recording):
        raise InputError(f"{cause} is for recordings, and {data.paths[0]} holds a CSM.")
    measurement = open_measurement(data, _without_tacho(data, settings), searching=True)
    if models := measurement.array.models:
        raise InputError(
            f"{cause} works in a free field and still air, and so not with: "
            f"{'; '.join(model.description for model in models)}."
        )
    if settings.trajectory is None:
        return measurement
    # That holds for a region as it is given, and this one is elsewhere.
    return replace(measurement, notes=tuple(n for n in measurement.notes if n != THROUGH_THE_ARRAY))


def _without_tacho(data: Recording, settings: Settings) -> Settings:
    if (tacho := settings.tacho) is None:
        return settings
    if tacho > data.channels:
        raise InputError(
            f"--tacho names channel {tacho}, but {data.paths[0]} has channels 1 to {data.channels}."
        )
    if settings.channel_map is None and settings.array is not None:
        alone = Settings(array=settings.array, array_unit=settings.array_unit)
        positions = len(open_measurement(None, alone).columns)
        if tacho <= positions < data.channels:
            others = [str(channel) for channel in range(1, positions + 2) if channel != tacho]
            return replace(settings, channel_map=",".join(others))
    return replace(settings, exclude=(*settings.exclude, tacho))
