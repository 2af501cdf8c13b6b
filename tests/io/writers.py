"""Saves (sample, channel) arrays in each format, with that format's own library."""

import warnings

import h5py
import nptdms
import numpy as np
import pyuff
import scipy.io
import soundfile

RATE = 48_000


def audio(name, subtype, **options):
    def write(folder, samples):
        # As int32, since libsndfile scales floats by 2¹⁵ − 1 in some formats.
        data = samples if subtype in ("FLOAT", "DOUBLE") else (samples * 2**31).astype("i4")
        soundfile.write(folder / name, data, RATE, subtype, **options)
        return folder / name

    return write


def mono_files(suffix, subtype):
    def write(folder, samples):
        paths = [audio(f"ch{i + 1}{suffix}", subtype)(folder, x) for i, x in enumerate(samples.T)]
        return sorted(paths)  # ch10 before ch2, as a shell lists them

    return write


def acoular_hdf5(**options):
    def write(folder, samples):
        with h5py.File(folder / "a.h5", "w") as file:
            file.create_dataset("time_data", data=samples, **options).attrs["sample_freq"] = RATE
        return folder / "a.h5"

    return write


def plain_hdf5(folder, samples):
    with h5py.File(folder / "a.hdf5", "w") as file:
        file["run/pressure"] = samples.T.astype(">f8")
        file["run"].attrs["SamplingRate"] = RATE
        file["tacho/fs"] = 1000
    return folder / "a.hdf5"


def npz(folder, samples):
    np.savez_compressed(folder / "a.npz", p=(samples * 2**15).astype("i2"), fs=RATE, note="a")
    return folder / "a.npz"


def matlab5(folder, samples):
    run = {"x": samples.T, "Fs": RATE, "t": np.arange(1000.0), "name": "first"}
    scipy.io.savemat(folder / "a.mat", {"run": run}, do_compression=True)
    return folder / "a.mat"


def write_matlab73(path, **variables):
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, value in variables.items():
            text = isinstance(value, str)
            array = np.atleast_2d(np.array(list(value.encode()), "u2") if text else value).T
            if array.dtype.kind == "c":
                array = np.rec.fromarrays([array.real, array.imag], names="real,imag")
            file[name] = array
            file[name].attrs["MATLAB_class"] = np.bytes_("char" if text else "double")
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\x00\x02IM")
    return path


def matlab73(folder, samples):
    return write_matlab73(folder / "a.mat", x=samples, fs=float(RATE), note="a" * 40)


def tdms(folder, samples, unit="V", groups=("run",)):
    properties = {"wf_increment": 1 / RATE, "unit_string": unit}
    with nptdms.TdmsWriter(folder / "a.tdms") as writer:
        for group in groups:
            for part in np.split(samples, [130, 140, 700]):
                channels = [
                    nptdms.ChannelObject(group, f"ai{i}", x.copy(), properties)
                    for i, x in enumerate(part.T)
                ]
                writer.write_segment(channels[:5])
                writer.write_segment(channels[5:])
    return folder / "a.tdms"


def write_uff(path, channels, binary=0):
    """`channels` holds the samples, unit, rate and start in s of each."""
    common = dict.fromkeys(("rsp_dir", "ref_dir", "ref_node", "abscissa_spacing"), 1)
    common |= {"type": 58, "binary": binary, "func_type": 1, "orddenom_spec_data_type": 0}
    common |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 21}
    sets = [
        common
        | {"rsp_node": i, "data": x.astype(float), "ordinate_axis_units_lab": unit}
        | {"x": start + np.arange(len(x)) / rate, "abscissa_min": start}
        for i, (x, unit, rate, start) in enumerate(channels)
    ]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ResourceWarning)  # pyuff's 58b writer leaves one open
        file = pyuff.UFF(str(path))
        (file.write_datasets if hasattr(file, "write_datasets") else file.write_sets)(sets, "add")
    return path


def write_tdms(path, channels):
    """As `write_uff`; a start may also be a date."""
    objects = []
    for i, (x, unit, rate, start) in enumerate(channels):
        key = "wf_start_time" if isinstance(start, np.datetime64) else "wf_start_offset"
        properties = {"wf_increment": 1 / rate, "unit_string": unit, key: start}
        objects.append(nptdms.ChannelObject("run", f"ai{i}", x.copy(), properties))
    with nptdms.TdmsWriter(path) as writer:
        writer.write_segment(objects)
    return path


def uff(binary):
    def write(folder, samples, unit="V"):
        return write_uff(folder / "a.uff", [(x, unit, RATE, 0.0) for x in samples.T], binary)

    return write


def text(folder, samples):
    table = np.c_[np.arange(len(samples)) / RATE, samples]
    header = ",".join(["time", *(f"ch{i}" for i in range(samples.shape[1]))])
    np.savetxt(folder / "a.csv", table, "%.9g", ",", header=header, comments="")
    return folder / "a.csv"


WRITERS = {
    "wav16": audio("a.wav", "PCM_16"),
    "wav24": audio("a.WAV", "PCM_24"),
    "wav24-extensible": audio("a.wav", "PCM_24", format="WAVEX"),
    "wav24-big-endian": audio("a.wav", "PCM_24", endian="BIG"),
    "wav32": audio("a.wav", "PCM_32"),
    "wav-float": audio("a.wav", "FLOAT"),
    "wav-double": audio("a.wav", "DOUBLE"),
    "rf64": audio("a.rf64", "PCM_24"),
    "w64": audio("a.w64", "PCM_24"),
    "aiff": audio("a.aiff", "PCM_24"),
    "mono-wav": mono_files(".wav", "PCM_24"),
    "mono-flac": mono_files(".flac", "PCM_16"),
    "acoular": acoular_hdf5(),
    "acoular-by-channel": acoular_hdf5(chunks=(500, 1), compression="gzip"),
    "hdf5": plain_hdf5,
    "npz": npz,
    "matlab5": matlab5,
    "matlab73": matlab73,
    "csv": text,
    "tdms": tdms,
    "uff": uff(0),
    "uff-binary": uff(1),
}
