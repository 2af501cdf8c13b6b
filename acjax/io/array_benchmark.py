"""The HDF5 layout of the AIAA microphone array methods benchmarks, revision 2.4.

Codes differ in the case of names, in trailing tabs, and in whether a value is an attribute or a
dataset, so entries are looked up by their plain name wherever they are.
"""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from acjax.errors import InputError
from acjax.io.csm_file import CsmFile, checked_spectra
from acjax.io.files import PathLike, Request, shorten, writing
from acjax.io.octave_lines import line_edges
from acjax.io.positions import mics_for
from acjax.io.recording import Recording, in_units
from acjax.io.units import PASCAL, parse_unit
from acjax.io.variables import Variables, checked_speed, plain_name, select, stated_mach
from acjax.results import Spectra

POSITIONS = "microphonepositionsm"

# A file holds this block so that a reader can tell whether its axes were reversed on the way.
_DATA_LAYOUT = np.arange(1, 25, dtype=np.int32).reshape((2, 3, 4), order="F")


def read_array_benchmark(
    variables: Variables, texts: dict[str, str], request: Request
) -> Recording | CsmFile | None:
    """The CSM or the time series; None if the file, or the array asked for, is not of this kind."""
    found = [name for name in map(variables.find, ("csmreal", "microphonedatapa")) if name]
    if request.variable and found:
        found = [name for name in found if name in select(variables, request.variable)]
    if not found:
        return None
    if len(found) > 1:
        raise InputError(
            f"{variables.path} holds both a CSM and samples: {variables.describe(found)}. "
            "Pick one with --variable."
        )
    name, positions = found[0], variables.find(POSITIONS)
    coordinates = None if positions is None else _load(variables, positions)
    data: Recording | CsmFile
    if plain_name(name) == "csmreal":
        data = _csm(variables, {plain_name(key): text for key, text in texts.items()}, name)
    else:
        time_axis = _time_axis(variables.arrays[name].shape, coordinates)
        data = variables.recording(name, request.sample_rate, time_axis)
        data = in_units(data, [PASCAL] * data.channels)
    coordinates = coordinates if request.with_mics else None
    return replace(
        data,
        mics=None if coordinates is None else mics_for(variables.path, data.channels, coordinates),
        speed_of_sound=checked_speed(variables.path, variables.number("speedofsoundmpers")),
        mach=stated_mach(variables, name),
    )


def _time_axis(shape: tuple[int, ...], coordinates: np.ndarray | None) -> int:
    """The axis whose length is not the number of microphones; failing that, the longer one."""
    if len(shape) != 2:
        return 0
    count = 0 if coordinates is None else coordinates.size // 3
    return int(shape[1] != count if count in shape else shape[1] > shape[0])


def _load(variables: Variables, name: str) -> np.ndarray:
    """The array `name`, with its axes in the order that its author meant."""
    layout = variables.find("datalayout")
    reverse = layout is not None and variables.arrays[layout].shape == _DATA_LAYOUT.shape[::-1]
    return variables.load(name).T if reverse else variables.load(name)


def _csm(variables: Variables, texts: dict[str, str], name: str) -> CsmFile:
    path = variables.path

    def required(key: str) -> np.ndarray:
        if (found := variables.find(key.lower(), name)) is None:
            raise InputError(f"{path} has no CsmData/{key}, which a CSM needs. Export it again.")
        return _load(variables, found)

    real, imaginary, sign = _load(variables, name), required("csmImaginary"), required("fftSign")
    if real.shape != imaginary.shape or sign.size != 1 or sign.item() not in (1, -1):
        raise InputError(
            f"{path} has csmReal {real.shape}, csmImaginary {imaginary.shape} and fftSign "
            f"{shorten(str(sign))}. The shapes must be equal, and the sign 1 or -1."
        )
    csm = real.astype(np.result_type(real.dtype, np.complex64))
    csm.imag = imaginary if sign.item() > 0 else -imaginary
    spectra = checked_spectra(
        path, csm, required("binCenterFrequenciesHz"), variables.number("snapshots", name)
    )
    label, kind = texts.get("csmunits", "Pa^2"), texts.get("spectrumtype", "").lower()
    unit = parse_unit(re.sub(r"(?i)(\^|\*\*)?[2²](?!.*[2²])|(/|per)\W*hz|rms", "", label))
    fraction, widths = _bands_per_octave(path, kind), np.ones(1)
    density = "psd" in kind or "hz" in label.lower()
    if density and fraction:
        widths = np.ptp(line_edges(spectra.frequencies, fraction), axis=0)
    elif density:
        if len(spectra.frequencies) < 2:
            raise InputError(
                f"{path} holds a spectral density at one frequency, so the width of its bin is "
                "unknown. Export it as a narrowband spectrum."
            )
        # Where bins were left out, a bin is still no wider than the step to its nearer neighbour.
        steps = np.diff(spectra.frequencies)
        widths = np.minimum(np.r_[steps[0], steps], np.r_[steps, steps[-1]])
    if ((scale := widths * unit.factor**2) != 1).any():
        spectra = spectra._replace(csm=spectra.csm * scale[:, None, None].astype(csm.real.dtype))
    return CsmFile(
        (path,),
        spectra,
        in_pascal=unit.name == "Pa",
        bands_per_octave=fraction,
        # The published benchmarks give +1 for NumPy's convention, and amiet_tools gives −1 for it.
        sign_in_doubt=bool(sign.item() < 0 and spectra.csm.imag.any()),
    )


def _bands_per_octave(path: Path, spectrum_type: str) -> int | None:
    """N for "octave-N" or "1/N octave"; None for a spectrum of bins."""
    if "oct" not in spectrum_type:
        return None
    numbers = re.findall(r"\d+", spectrum_type.replace("third", "3").replace("twelfth", "12"))
    if numbers and 0 < float(numbers[-1]) < 1000:
        return int(numbers[-1])
    if re.fullmatch(r"\W*octaves?\W*(bands?)?\W*", spectrum_type):
        return 1
    raise InputError(
        f"{path} has the spectrumType {shorten(spectrum_type)!r}, which leaves the width of its "
        "bands open. Give the number of bands to the octave in it, as in 'octave-3'."
    )


def write_array_benchmark(
    path: PathLike,
    spectra: Spectra,
    mics: ArrayLike,
    *,
    speed_of_sound: float = 343.0,
    mach: ArrayLike = (0.0, 0.0, 0.0),
    bounds: ArrayLike | None = None,
    description: str = "Cross-spectra written by acjax",
) -> None:
    """Writes cross-spectra in Pa² per bin as an array-benchmark "essential" CSM file.

    The format's humidity, static pressure and temperature, which acjax does not know, are NaN.

    Args:
        path: The file, which is replaced if it exists.
        spectra: As `acjax.welch` or `read_input` gives them.
        mics: Positions in m with shape (mic, 3).
        speed_of_sound: In m/s.
        mach: Flow velocity over the speed of sound, as (x, y, z).
        bounds: The lowest and the highest (x, y, z) of the region of interest in m; NaN if None.
        description: Of the measurement.
    """
    import h5py

    csm, frequencies, snapshots = checked_spectra("spectra", *spectra)
    positions = mics_for("spectra", csm.shape[-1], mics)
    stack = np.moveaxis(np.asarray(csm), 0, -1)
    flow = np.asarray(mach, float)
    region = np.full((2, 3), np.nan) if bounds is None else np.asarray(bounds, float)
    if flow.size != 3 or region.shape != (2, 3):
        raise InputError(
            f"mach must be (x, y, z) and bounds two such rows, not of shape {flow.shape} and "
            f"{region.shape}."
        )
    with writing(path) as scratch, h5py.File(scratch, "w") as file:
        data = file.create_group("CsmData")
        data.attrs.update(csmUnits=np.bytes_("Pa^2"), spectrumType=np.bytes_("narrowband"))
        data.attrs["fftSign"] = np.int32(1)
        if snapshots:
            data.attrs["snapshots"] = snapshots
        for name, part in (("csmReal", stack.real), ("csmImaginary", stack.imag)):
            data.create_dataset(name, data=part, chunks=(*stack.shape[:2], 1))
        data["binCenterFrequenciesHz"] = frequencies
        data["binCenterFrequenciesHz"].attrs["frequencyBinCount"] = np.int32(len(frequencies))
        meta = file.create_group("MetaData")
        meta.attrs.update(revisionNumberMajor=np.int32(2), revisionNumberMinor=np.int32(4))
        meta["dataLayout"] = _DATA_LAYOUT
        meta["ArrayAttributes/microphonePositionsM"] = positions
        meta["ArrayAttributes"].attrs["microphoneCount"] = np.int32(len(positions))
        test = meta.create_group("TestAttributes")
        test["domainBoundsM"] = region
        test.attrs.update(
            coordinateReference=np.bytes_("the frame of microphonePositionsM"),
            flowType=np.bytes_("uniform flow" if flow.any() else "no flow"),
            testDescription=description,
            machNumber=flow.ravel(),
        )
        # amiet_tools reads these as datasets; the published benchmarks hold them as attributes.
        air = file.create_group("MeasurementData")
        air["machNumber"] = flow.reshape(1, 3)
        unknown = ("relativeHumidityPct", "staticPressurePa", "staticTemperatureK")
        for name, value in [("speedOfSoundMPerS", speed_of_sound), *((n, np.nan) for n in unknown)]:
            air[name], air.attrs[name] = [float(value)], float(value)
