"""Which channel of a recording each microphone of the geometry was plugged into."""

import re
from collections import Counter

import numpy as np

from acjax.errors import InputError
from acjax.io.columns import CHANNEL_WORDS, counts_rows, read_columns, words
from acjax.io.files import PathLike, names_file, shorten
from acjax.io.table import Row
from acjax.limits import MAX_MICS


def read_channel_map(path_or_text: PathLike) -> np.ndarray:
    """The recording's channel for each microphone, counted from 0.

    Args:
        path_or_text: The channel of microphone 1, 2, ..., counted from 1 as on the hardware. Text
            may hold ranges, as in "9-16,8-1". A table has one row or one column of channels, or
            the microphone's number and its channel in each row.
    """
    if names_file(path_or_text):
        source, channels = str(path_or_text), _read_table(path_or_text)
    else:
        source, channels = "--channel-map", _read_text(str(path_or_text))
    for channel, count in Counter(channels).items():
        if channel % 1 or not 1 <= channel <= MAX_MICS:
            raise InputError(
                f"{source} names channel {channel:g}. Channels are whole numbers counted from 1, "
                f"up to {MAX_MICS:,}."
            )
        if count > 1:
            mics = [mic for mic, other in enumerate(channels, 1) if other == channel]
            raise InputError(
                f"{source} gives channel {channel:g} to microphones {mics[0]} and {mics[1]}. "
                "Name each channel once."
            )
    return np.array(channels, int) - 1


def _read_text(text: str) -> list[float]:
    channels: list[float] = []
    joined = re.sub(r" ?(?:[-–:]|\.\.) ?", "-", " ".join(text.split()))
    for item in re.split(r"[,; ]+", joined.strip("[],; ")):
        if not (match := re.fullmatch(r"(\d{1,4})(?:-(\d{1,4}))?", item)):
            raise InputError(
                f"--channel-map is neither a file nor a list like 3,1,2,5-8: {shorten(item)!r} is "
                "not a channel."
            )
        first, last = int(match[1]), int(match[2] or match[1])
        channels += range(first, last + 1) if first <= last else range(first, last - 1, -1)
        if len(channels) > MAX_MICS:
            break  # one of them is out of range or repeated already
    return channels


def _names_channels(title: str) -> bool:
    return bool(CHANNEL_WORDS & set(words(title)))


def _names_mics(title: str) -> bool:
    return bool({"mic", "mics", "microphone", "mikrofon", "position", "pos"} & set(words(title)))


def _is_header(row: Row) -> bool:
    return any(_names_channels(cell) or _names_mics(cell) for cell in row.cells)


def _read_table(path: PathLike) -> list[float]:
    columns = read_columns(path, _is_header, min_numbers=1)
    numeric = columns.numeric()
    if len(columns.rows) == 1:
        return columns.values(list(range(numeric[0], columns.width)))[0].tolist()
    named, headed = columns.headed(_names_channels), columns.headed(_names_mics)
    unnamed = [column for column in numeric if column not in headed]
    if named:
        # Taking a column of microphones for the channels would give the inverse map.
        unclear = len(named) > 1 or (not headed and any(column > named[0] for column in numeric))
    else:
        unclear = not unnamed or len(numeric) > 2
    if unclear:
        raise InputError(
            f"{path} does not show which column holds the channels. Head the columns mic and "
            "channel, with one row per microphone."
        )
    column = (named or unnamed)[-1]
    channels = columns.values([column])[:, 0]
    others = {c: n for c in range(columns.width) if c != column and (n := columns.labels(c))}
    headed = [c for c in headed if c in others]
    if not others and len(numeric) == 1:
        return channels.tolist()
    mic_column = (headed or list(others) or [c for c in numeric if c != column])[0]
    mics = others.get(mic_column) or columns.values([mic_column])[:, 0].astype(int).tolist()
    columns.check_unique(mic_column, mics)
    if not counts_rows(mics):
        raise InputError(
            f"{path}: column {mic_column + 1} must number the microphones from 1 to {len(mics)}, "
            "with none left out."
        )
    return channels[np.argsort(mics)].tolist()
