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


def uff(binary):
    def write(folder, samples, unit="V"):
        common = dict.fromkeys(("rsp_dir", "ref_dir", "ref_node", "abscissa_spacing"), 1)
        common |= {"type": 58, "binary": binary, "func_type": 1, "orddenom_spec_data_type": 0}
        common |= {"abscissa_spec_data_type": 17, "ordinate_spec_data_type": 21}
        common |= {"x": np.arange(len(samples)) / RATE, "ordinate_axis_units_lab": unit}
        sets = [common | {"rsp_node": i, "data": x} for i, x in enumerate(samples.T.astype(float))]
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", ResourceWarning)  # pyuff's 58b writer leaves one open
            pyuff.UFF(str(folder / "a.uff")).write_sets(sets, "add")
        return folder / "a.uff"

    return write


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
    "tdms": tdms,
    "uff": uff(0),
    "uff-binary": uff(1),
}
