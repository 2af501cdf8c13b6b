"""National Instruments' TDMS files, through npTDMS."""

import re
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np

from acjax.errors import InputError
from acjax.io.alignment import Timing, align
from acjax.io.files import Request, check_declared_size, listing, optional_library, reading
from acjax.io.recording import Chunks, Recording, in_units, interleave, settle_sample_rate, spans
from acjax.io.units import stored_unit

_LEAD_IN_BYTES = 28
_BIG_ENDIAN = 1 << 6


def read_tdms(path: Path, request: Request) -> Recording:
    """The numeric channels of one group, in the file's order, with its scaling applied."""
    variable = request.variable
    nptdms = optional_library("nptdms", "acjax[tdms]", "Reading TDMS")
    with reading(path, "TDMS"), path.open("rb") as stream:
        groups = {
            group.name: [
                channel
                for channel in group.channels()
                if len(channel) > 1
                and channel.dtype.kind in "iuf"
                and not re.fullmatch(r"time\W*s?\W*", channel.name, re.IGNORECASE)
            ]
            for group in nptdms.TdmsFile.read_metadata(stream, raw_timestamps=True).groups()
        }
        found = [name for name, channels in groups.items() if channels]
        if not found:
            raise InputError(f"{path} holds no channel of samples. Record or export it again.")
        if variable not in found and (variable or len(found) > 1):
            raise InputError(f"{path} holds the groups {listing(found)}. Pick one with --variable.")
        group = variable or found[0]
        channels = groups[group]
        timings, cut_short = _timings(path, channels), _ends_within_segment(stream)
        if cut_short:  # The cut takes more from some channels than from others.
            used = [t.length for n, t in enumerate(timings, 1) if n not in request.exclude]
            timings = [t._replace(length=min([t.length, *used])) for t in timings]
        rate, length, skips = align(timings, request.exclude)
        check_declared_size(path, group, len(channels) * length, whole=False)
        units = [stored_unit(str(c.properties.get("unit_string", "")), c.dtype) for c in channels]
    wanted = {i: skip for i, skip in enumerate(skips) if skip is not None}

    def decode(start: int, stop: int, size: int) -> Chunks:
        with path.open("rb") as stream, nptdms.TdmsFile.open(stream) as file:
            # One pass over the segments serves every channel, however they are interleaved.
            segments = (chunk[group] for chunk in file.data_chunks())
            queues: dict[int, list[np.ndarray]] = {i: [] for i in wanted}
            ends = {i: -skip for i, skip in wanted.items()}
            for span in spans(start, stop, size):
                while min(ends.values()) < span.stop:
                    if (segment := next(segments, None)) is None:
                        return
                    for i, queue in queues.items():
                        piece = segment[channels[i].name][:]
                        if len(kept := piece[max(start - ends[i], 0) :]):
                            queue.append(kept)
                        ends[i] += len(piece)
                count = span.stop - span.start
                columns: list[np.ndarray] = [np.zeros(count, np.float32)] * len(channels)
                for i, queue in queues.items():
                    joined = queue[0] if len(queue) == 1 else np.concatenate(queue)
                    columns[i], queue[:] = joined[:count], [joined[count:]]
                yield interleave(columns)

    rate = settle_sample_rate(path, rate, request.sample_rate)
    stored = Recording((path,), rate, length, len(channels), decode, cut_short=cut_short)
    return in_units(stored, units)


def _timings(path: Path, channels: Sequence[Any]) -> list[Timing]:
    """A waveform starts `wf_start_offset` after its `wf_start_time`, in which 0 means none."""
    stamps = [channel.properties.get("wf_start_time") for channel in channels]
    stamps = [stamp if getattr(stamp, "seconds", 0) else None for stamp in stamps]
    first = next(filter(None, stamps), None)
    timings = []
    for channel, stamp in zip(channels, stamps, strict=True):
        step = float(channel.properties.get("wf_increment", 1))
        start = float(channel.properties.get("wf_start_offset", 0))
        if stamp and first:  # The seconds since 1904 would leave a float too few digits.
            start += int(stamp.seconds) - int(first.seconds)
            start += (int(stamp.second_fractions) - int(first.second_fractions)) / 2**64
        # LabVIEW writes an increment of 1 for samples that came without a time base.
        rate = round(1 / step, 6) if 0 < step < 1 else 0
        timings.append(Timing(f"{channel.name} in {path}", rate, len(channel), start))
    return timings


def _ends_within_segment(stream: IO[bytes]) -> bool:
    """npTDMS passes over a last segment whose header is cut, so the segments are followed here."""
    size, position = stream.seek(0, 2), 0
    while position + _LEAD_IN_BYTES <= size:
        stream.seek(position)
        lead_in = stream.read(_LEAD_IN_BYTES)
        order = ">" if lead_in[4] & _BIG_ENDIAN else "<"
        position += _LEAD_IN_BYTES + struct.unpack_from(f"{order}Q", lead_in, 12)[0]
    return position != size
