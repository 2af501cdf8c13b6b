"""The memory that a call takes, beside its rival's, on Linux: python -m benchmarks.call_memory."""

from benchmarks import acoular_peer  # isort: skip

import ctypes
import gc
import re
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import click
import numpy as np

import acjax
from benchmarks import batches, inference, kernels, unknown_scenes
from benchmarks.scenes import sunflower
from benchmarks.timing import machine, show, write_option

Call = Callable[[], Any]
_M_MMAP_THRESHOLD = -3  # of glibc's mallopt
SMALL, USUAL, LARGE = (7, (31, 17)), (64, (51, 51)), (256, (21, 21))


def megabytes(call: Call) -> float:
    """How far the second of two calls raises the memory of the process at its peak."""

    def peak() -> int:
        return int(re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[0])

    call()
    gc.collect()
    ctypes.CDLL(None).malloc_trim(0)
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before, _ = peak(), call()
    return max(peak() - before, 0) * 1024e-6


def cases() -> Iterator[tuple[str, str, Call, str, Call]]:
    """The work, its size, acjax's call, and the rival's name and call."""
    for count, block, seconds in ((7, 2048, 10), (64, 1024, 3), (112, 256, 3)):
        case = kernels.welch_case(count, block, seconds)
        size = f"{count} microphones, {seconds} s in blocks of {block}"
        yield "Welch", size, case.ours, "Acoular", case.theirs
    for kernel, bins in (("conventional", 64), ("clean_sc", 16), ("damas", 1), ("nnls", 1)):
        for count, shape in (SMALL, USUAL, LARGE):
            case = kernels.map_case(kernel, count, shape, bins)
            size = (
                f"{count} microphones, {case.labels['Points']} points, {bins} bin{'s' * (bins > 1)}"
            )
            yield f"`{kernel}`", size, case.ours, "Acoular", case.theirs
    mics, grid = unknown_scenes.array("vogel64"), unknown_scenes.GRID
    for helmholtz in (2, 16):
        csm = unknown_scenes.simulate(0, 1, mics, helmholtz, unknown_scenes.Conditions()).csm
        inputs = csm, np.array([helmholtz * unknown_scenes.SPEED_OF_SOUND]), mics
        rival = partial(acoular_peer.beamform, "clean_sc", *inputs, grid.points)
        yield "`locate`", f"He {helmholtz}", partial(acjax.locate, *inputs, grid), "Acoular", rival
    for count, shape, scenes in batches.CASES[:2]:
        grid = acjax.Grid((-0.5, 0.5), (-0.5, 0.5), 1.0, shape)
        setup = sunflower(count), grid, np.geomspace(4000, 1000, scenes)
        ours: Call = partial(batches.with_acjax(*setup), 2)
        rival = partial(batches.with_numpy, *setup, *ours()[1:])
        yield "Batch", f"{count} microphones, {scenes} scenes", ours, "NumPy", rival
    for name, batch in inference.CASES:
        given = inference.random_inputs(name, batch)
        ours, _ = inference.with_acjax(name, given)
        with closing(inference.with_torch(name, given)) as variants:
            yield name, f"Batch of {batch}", ours, "PyTorch", next(variants)


def rows() -> Iterator[dict[str, object]]:
    # Otherwise threads keep the blocks that one call has freed, and the next seems to need none.
    ctypes.CDLL(None).mallopt(_M_MMAP_THRESHOLD, 2**16)
    for work, size, ours, rival, theirs in cases():
        yield {
            "Work": work,
            "Size": size,
            "acjax (MB)": f"{megabytes(ours):,.0f}",
            "Rival": rival,
            "Rival (MB)": f"{megabytes(theirs):,.0f}",
        }


@click.command(help=__doc__)
@write_option
def main(write: bool) -> None:
    show("call_memory", rows(), machine("jax", "acoular", "torch"), write)


if __name__ == "__main__":
    main()
