"""Time responses in the Universal File Format, datasets 58 and 58b, through pyuff."""

import math
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io.files import Request, check_declared_size, optional_library, reading
from acjax.io.recording import (
    Recording,
    array_decoder,
    check_alike,
    interleave,
    settle_sample_rate,
)

_TIME_RESPONSE = 1


def read_uff(path: Path, request: Request) -> Recording:
    """One channel for each time response, in the file's order."""
    pyuff = optional_library("pyuff", "acjax[uff]", "Reading UFF")
    with reading(path, "UFF"):
        check_declared_size(path, "the file", path.stat().st_size, whole=True)
        file = pyuff.UFF(str(path))
        names, rates, units, columns = [], [], set(), []
        for index in np.flatnonzero(file.get_set_types() == 58).tolist():
            record = file.read_sets(index)
            if record["func_type"] != _TIME_RESPONSE:
                continue
            names.append(f"Dataset {index + 1} in {path}")
            samples = record["data"][: record["num_pts"]]
            if len(samples) < record["num_pts"]:
                raise InputError(f"{names[-1]} is cut short. Copy or export the file again.")
            if np.iscomplexobj(samples) or not record["abscissa_spacing"]:
                raise InputError(f"{names[-1]} is not real and evenly spaced. Export it so.")
            rates.append(_rate(record["abscissa_inc"]))
            units.add(record["ordinate_axis_units_lab"].strip().lower())
            with np.errstate(over="ignore", invalid="ignore"):
                columns.append(samples.astype(np.float32))
    if not columns:
        raise InputError(
            f"{path} holds no time response (dataset 58, function type 1). Export the time signals."
        )
    check_alike(names, rates, "samples per second")
    check_alike(names, [len(column) for column in columns], "samples")
    return Recording(
        (path,),
        settle_sample_rate(path, rates[0], request.sample_rate),
        len(columns[0]),
        len(columns),
        array_decoder(interleave(columns)),
        in_pascal=units <= {"pa", "pascal", "n/m^2", "n/m2", "n/m²"},
    )


def _rate(step: float) -> float:
    """The format keeps six digits of the time step, so 48 kHz comes back as 48,000.08 Hz."""
    if not 1e-12 < step < math.inf:
        return 0
    return round(1 / step) if math.isclose(round(1 / step) * step, 1, rel_tol=1e-5) else 1 / step
