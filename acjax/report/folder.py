"""An output folder that changes all at once, and in which only acjax's own files are replaced.

A manifest lists each file that acjax wrote, with its hash. A file that is not listed, or that has
changed since, is the user's.
"""

import contextlib
import json
import os
import shutil
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from acjax.errors import InputError
from acjax.io.files import PathLike
from acjax.report.records import FORMAT_VERSION, Record, sha256

_FORMAT = "acjax"


def write_manifest(staging: Path, manifest: str, record: Record) -> Record:
    """Writes `record` and a list of all that `staging` holds to the file `manifest` there."""
    entries = sorted(staging.iterdir())
    record = {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        **record,
        "files": {entry.name: sha256(entry) for entry in entries if entry.is_file()},
        "folders": [entry.name for entry in entries if entry.is_dir()],
    }
    (staging / manifest).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    return record


def check_folder(folder: PathLike, manifest: str, names: Iterable[PathLike]) -> None:
    """Refuses a folder that cannot be written, or where one of `names` is the user's file."""
    folder = Path(folder)
    with _reporting(folder):
        anchor = _nearest_existing(folder)
        if not anchor.is_dir() or not os.access(anchor, os.W_OK | os.X_OK):
            raise InputError(f"{anchor} is not a folder that can be written to. Choose another -o.")
        ours = _own_files(folder, manifest)
        for path in (folder / name for name in (manifest, *names)):
            if os.path.lexists(path) and path not in ours:
                raise InputError(
                    f"{path} was not written by acjax, or has been edited since, and would be "
                    "lost. Move it, or choose another folder with -o."
                )


@contextlib.contextmanager
def publishing(folder: PathLike, manifest: str) -> Iterator[Path]:
    """An empty staging folder, whose contents then replace the last run's in `folder`.

    On any error, an interrupt included, `folder` is left as it was.
    """
    folder = Path(folder)
    with _reporting(folder):
        scratch = Path(tempfile.mkdtemp(prefix=".acjax-", dir=_nearest_existing(folder)))
        try:
            staging = scratch / "new"
            staging.mkdir()
            yield staging
            new = [path.relative_to(staging) for path in staging.rglob("*") if path.is_file()]
            check_folder(folder, manifest, new)
            old = sorted(_own_files(folder, manifest))
            _move_all(
                [(path, scratch / f"old{index}") for index, path in enumerate(old)]
                + [(staging / name, folder / name) for name in new]
            )
            _prune({path.parent for path in old} - {folder})
        finally:
            shutil.rmtree(scratch, ignore_errors=True)


def _move_all(moves: list[tuple[Path, Path]]) -> None:
    missing = {parent for _, target in moves for parent in target.parents if not parent.exists()}
    begun = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            begun.append((source, target))
            source.replace(target)
    except BaseException:
        for source, target in reversed(begun):
            if not source.exists():
                target.replace(source)
        _prune(missing)
        raise


def _prune(folders: set[Path]) -> None:
    """Removes those of `folders` that are empty."""
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            folder.rmdir()


def _own_files(folder: Path, manifest: str) -> set[Path]:
    try:
        record = json.loads((folder / manifest).read_bytes())
        if record["format"] != _FORMAT:
            return set()
        hashes, folders = dict(record["files"]), list(record["folders"])
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    ours = {folder / manifest}
    # The folder's own entries are looked up in the manifest, so no name there leads out of it.
    for entry in (entry for entry in folder.iterdir() if not entry.is_symlink()):
        if entry.name in folders:
            ours |= _own_files(entry, manifest)
        elif entry.name in hashes and entry.is_file() and sha256(entry) == hashes[entry.name]:
            ours.add(entry)
    return ours


def _nearest_existing(folder: Path) -> Path:
    return next(path for path in (folder, *folder.absolute().parents) if os.path.lexists(path))


@contextlib.contextmanager
def _reporting(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{folder} cannot be written: {cause}. Nothing in it changed.") from error
