"""Time responses in the Universal File Format, datasets 58 and 58b, through pyuff."""

import math
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io.alignment import Timing, align
from acjax.io.files import Request, check_declared_size, optional_library, reading
from acjax.io.recording import Recording, array_decoder, in_units, interleave, settle_sample_rate
from acjax.io.units import parse_unit

_TIME_RESPONSE = 1


def read_uff(path: Path, request: Request) -> Recording:
    """One channel for each time response, in the file's order."""
    pyuff = optional_library("pyuff", "acjax[uff]", "Reading UFF")
    with reading(path, "UFF"):
        check_declared_size(path, "the file", path.stat().st_size, whole=True)
        _check_last_dataset(path)
        file = pyuff.UFF(str(path))
        # pyuff renamed both methods, in a release that older versions of Python cannot install.
        if hasattr(file, "read_datasets"):
            types, read = file.get_dataset_types(), file.read_datasets
        else:
            types, read = file.get_set_types(), file.read_sets
        timings, units, columns = [], [], []
        for index in np.flatnonzero(types == 58).tolist():
            record = read(index)
            if record["func_type"] != _TIME_RESPONSE:
                continue
            name = f"Dataset {index + 1} in {path}"
            samples = record["data"][: record["num_pts"]]
            if len(samples) < record["num_pts"]:
                raise InputError(f"{name} is cut short. Copy or export the file again.")
            if np.iscomplexobj(samples) or not record["abscissa_spacing"]:
                raise InputError(f"{name} is not real and evenly spaced. Export it so.")
            rate = _rate(record["abscissa_inc"])
            timings.append(Timing(name, rate, len(samples), record["abscissa_min"]))
            units.append(parse_unit(record["ordinate_axis_units_lab"]))
            with np.errstate(over="ignore", invalid="ignore"):
                columns.append(samples.astype(np.float32))
    if not columns:
        raise InputError(
            f"{path} holds no time response (dataset 58, function type 1). Export the time signals."
        )
    with reading(path, "UFF"):
        rate, length, skips = align(timings, request.exclude)
    columns = [
        np.zeros(length, np.float32) if skip is None else column[skip : skip + length]
        for column, skip in zip(columns, skips, strict=True)
    ]
    rate = settle_sample_rate(path, rate, request.sample_rate)
    decode = array_decoder(interleave(columns))
    return in_units(Recording((path,), rate, length, len(columns), decode), units)


def _check_last_dataset(path: Path) -> None:
    """Each dataset ends with a line of -1, and pyuff passes over one that does not."""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - 4096, 0))
        if not file.read().rstrip(b" \t\r\n\0\x1a").endswith(b"    -1"):
            raise InputError(f"{path} is cut short within a dataset. Copy or export it again.")


def _rate(step: float) -> float:
    """The format keeps six digits of the time step, so 48 kHz comes back as 48,000.08 Hz."""
    if not 1e-12 < step < math.inf:
        return 0
    return round(1 / step) if math.isclose(round(1 / step) * step, 1, rel_tol=1e-5) else 1 / step
