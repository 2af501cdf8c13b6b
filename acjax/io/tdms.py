"""National Instruments' TDMS files, through npTDMS."""

import re
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io.files import Request, check_declared_size, listing, optional_library, reading
from acjax.io.recording import Chunks, Recording, check_alike, interleave, settle_sample_rate, spans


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
            for group in nptdms.TdmsFile.read_metadata(stream).groups()
        }
        found = [name for name, channels in groups.items() if channels]
        if not found:
            raise InputError(f"{path} holds no channel of samples. Record or export it again.")
        if variable not in found and (variable or len(found) > 1):
            raise InputError(f"{path} holds the groups {listing(found)}. Pick one with --variable.")
        group = variable or found[0]
        channels = groups[group]
        names = [f"{channel.name} in {path}" for channel in channels]
        steps = [float(channel.properties.get("wf_increment", 1)) for channel in channels]
        # LabVIEW writes an increment of 1 for samples that came without a time base.
        rates = [1 / step if 0 < step < 1 else 0 for step in steps]
        check_alike(names, rates, "samples per second")
        check_alike(names, [len(channel) for channel in channels], "samples")
        check_declared_size(path, group, len(channels) * len(channels[0]), whole=False)
        units = {str(channel.properties.get("unit_string")).lower() for channel in channels}

    def decode(start: int, stop: int, size: int) -> Chunks:
        with path.open("rb") as stream, nptdms.TdmsFile.open(stream) as file:
            # One pass over the segments serves every channel, however they are interleaved.
            segments = (chunk[group] for chunk in file.data_chunks())
            queues: list[list[np.ndarray]] = [[] for _ in channels]
            ends = [0] * len(channels)
            for span in spans(start, stop, size):
                while min(ends) < span.stop:
                    if (segment := next(segments, None)) is None:
                        return
                    for i, channel in enumerate(channels):
                        piece = segment[channel.name][:]
                        if len(wanted := piece[max(start - ends[i], 0) :]):
                            queues[i].append(wanted)
                        ends[i] += len(piece)
                columns = [q[0] if len(q) == 1 else np.concatenate(q) for q in queues]
                count = span.stop - span.start
                queues = [[column[count:]] for column in columns]
                yield interleave([column[:count] for column in columns])

    return Recording(
        (path,),
        settle_sample_rate(path, round(rates[0], 6), request.sample_rate),
        len(channels[0]),
        len(channels),
        decode,
        in_pascal=units <= {"pa", "pascal", "pascals"},
    )
