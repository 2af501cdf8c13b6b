"""From the files that a user names to recordings and cross-spectra."""

import os
from collections import Counter
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

import numpy as np

from acjax.errors import InputError
from acjax.io import audio, pcm, sample_table
from acjax.io.csm_file import CsmFile, shown_sign, with_sign
from acjax.io.files import PathLike, Request, existing_file, natural_key, reading
from acjax.io.hdf5 import read_hdf5
from acjax.io.matlab import read_matlab
from acjax.io.numpy_files import read_numpy
from acjax.io.recording import Recording, join_channels
from acjax.io.tdms import read_tdms
from acjax.io.uff import read_uff
from acjax.io.wavefronts import SignEvidence, sign_evidence

HDF5_SUFFIXES = (".h5", ".hdf5", ".hdf")

_READERS: dict[str, Callable[[Path, Request], Recording | CsmFile]] = {
    **dict.fromkeys(audio.SUFFIXES, audio.read_audio),
    **dict.fromkeys(HDF5_SUFFIXES, read_hdf5),
    **dict.fromkeys((".npy", ".npz"), read_numpy),
    ".mat": read_matlab,
    ".tdms": read_tdms,
    **dict.fromkeys((".uff", ".unv", ".uff58"), read_uff),
    **dict.fromkeys(sample_table.SUFFIXES, sample_table.read_sample_table),
    **dict.fromkeys(pcm.SUFFIXES, pcm.read_raw),
}


def read_input(
    paths: PathLike | Iterable[PathLike],
    *,
    sample_rate: float | None = None,
    variable: str | None = None,
    with_mics: bool = True,
    exclude: Collection[int] = (),
    channels: int | None = None,
    sample_format: str | None = None,
    conjugate: bool | None = None,
) -> Recording | CsmFile:
    """Opens one recording or one file of cross-spectra. The extension decides the format.

    Args:
        paths: One file, or one mono file per channel, or a folder of them. Mono files are put in
            the natural order of their names: ch2 before ch10.
        sample_rate: In Hz, for samples whose file states none.
        variable: The array to read from a NumPy, MATLAB or HDF5 file that holds several, or the
            group of a TDMS file. Wildcards, as in "ch*", pick one vector per channel.
        with_mics: False ignores positions in the file, also wrong ones, for when the geometry
            comes from elsewhere.
        exclude: Channels, counted from 1, whose rate, start and length need not be those of the
            rest, such as a tachometer's. They keep their columns, with zeros if they do not fit.
        channels: Number of channels in a raw PCM file.
        sample_format: Of a raw PCM file, such as "int16", "int24be" or "float32".
        conjugate: Whether a CSM is to be conjugated. Without it, the wavefronts decide for an
            array-benchmark file with fftSign = −1, which is refused if sources fit either sign.
    """
    data = open_files(
        paths, Request(sample_rate, variable, with_mics, exclude, channels, sample_format)
    )
    if not isinstance(data, CsmFile):
        if conjugate:
            raise InputError(f"--conjugate is for stored CSMs, and {data.paths[0]} holds samples.")
        return data
    if conjugate is None and data.sign_in_doubt:
        # The file's positions show the sign even where the caller has a geometry of their own.
        mics = data.mics if with_mics else _stored_mics(data, variable)
        evidence = SignEvidence(None, True)
        if mics is not None:
            evidence = sign_evidence(data.spectra, mics, data.speed_of_sound or 343.0)
        # Noise alone has no map that could be mirrored.
        conjugate = shown_sign(data, evidence) if evidence.has_source else None
    return data if conjugate is None else with_sign(data, conjugate)


def _stored_mics(file: CsmFile, variable: str | None) -> np.ndarray | None:
    try:
        return open_files(file.paths, Request(variable=variable)).mics
    except InputError:
        return None


def open_files(paths: PathLike | Iterable[PathLike], request: Request) -> Recording | CsmFile:
    """As `read_input`, but it leaves a CSM's sign as the file states it, even if in doubt."""
    files = _in_order(with_folders_opened(paths))
    if not files:
        raise InputError("No input file was given.")
    each = request if len(files) == 1 else request._replace(exclude=())
    parts = [_read_file(file, each) for file in files]
    if len(parts) == 1:
        return parts[0]
    monos: dict[Path, Recording] = {}
    for file, part in zip(files, parts, strict=True):
        if not isinstance(part, Recording) or part.channels != 1:
            raise InputError(
                f"{file} has {part.channels} channels, and only mono files can be joined into one "
                "recording. Read it by itself."
            )
        if monos.setdefault(file.resolve(), part) is not part:
            raise InputError(f"{file} is given twice. Name each channel's file once.")
    return join_channels(list(monos.values()), files, request.exclude)


def group_inputs(paths: Iterable[PathLike]) -> list[list[Path]]:
    """Splits files into the jobs that `read_input` takes, in the order given.

    The mono audio files of one folder make one job, as do those that each have a folder to
    themselves. Every other file is a job of its own, and so is a file that cannot be read, unless
    it lies among mono files with the same name but for the digits.
    """
    files = with_folders_opened(paths)
    mono = {file: _is_mono(file) for file in files}
    families = {_family(file) for file in files if mono[file]}
    channels = {f for f in files if mono[f] or (mono[f] is None and _family(f) in families)}
    folders = Counter(os.path.realpath(file.parent) for file in channels)
    jobs: dict[object, list[Path]] = {}
    for index, file in enumerate(files):
        folder = os.path.realpath(file.parent)
        shared = folder if folders[folder] > 1 else None
        jobs.setdefault(shared if file in channels else index, []).append(file)
    return [_in_order(job) for job in jobs.values()]


def _in_order(files: list[Path]) -> list[Path]:
    return sorted(
        files, key=lambda file: natural_key(Path(os.path.realpath(file.parent), file.name))
    )


def with_folders_opened(paths: PathLike | Iterable[PathLike]) -> list[Path]:
    """The paths, with each folder replaced by the audio files in it."""
    files = []
    for path in map(Path, [paths] if isinstance(paths, str | os.PathLike) else paths):
        with reading(path, "a folder"):
            inside = list(path.glob("[!.]*")) if path.is_dir() else []
        sounds = [file for file in inside if file.suffix.lower() in audio.SUFFIXES]
        files += _in_order(sounds) or [path]
    return files


def _read_file(path: Path, request: Request) -> Recording | CsmFile:
    suffix = existing_file(path).suffix.lower()
    # Recorders give raw samples any extension, and .dat stands for text as well.
    if request.sample_format and (suffix == ".dat" or suffix not in _READERS):
        return pcm.read_raw(path, request)
    if suffix not in _READERS:
        raise InputError(
            f"{path} is of no type that acjax reads recordings or CSMs from. It takes .wav, .rf64, "
            ".flac, .h5, .npy, .npz, .mat, .tdms, .uff and .csv files, and raw samples with "
            "--sample-format."
        )
    return _READERS[suffix](path, request)


def _is_mono(path: Path) -> bool | None:
    """None for an audio file that cannot be read."""
    if path.suffix.lower() not in audio.SUFFIXES:
        return False
    try:
        return _read_file(path, Request()).channels == 1
    except InputError:
        return None


def _family(path: Path) -> tuple[Path, str]:
    return path.parent, "".join(text for text, _ in natural_key(path.name))
