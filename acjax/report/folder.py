"""An output folder that changes all at once, and in which only acjax's own files are replaced.

A manifest lists each file that acjax wrote, with its hash. A file that is not listed, or that has
changed since, is the user's.
"""

import contextlib
import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from acjax.errors import InputError
from acjax.io.files import PathLike
from acjax.report.records import FORMAT_VERSION, Record, sha256
from acjax.report.staging import become, clear_abandoned, prune, staging_in, swap

_FORMAT = "acjax"


def write_manifest(
    staging: Path, manifest: str, record: Record, folders: Iterable[str] = ()
) -> Record:
    """Writes `record` and a list of the files in `staging` to the file `manifest` there.

    `folders` names the subfolders that belong to the run. Each is published by itself.
    """
    record = {
        "format": _FORMAT,
        "format_version": FORMAT_VERSION,
        **record,
        "files": {entry.name: sha256(entry) for entry in sorted(staging.iterdir())},
        "folders": sorted(folders),
    }
    (staging / manifest).write_text(json.dumps(record, indent=1) + "\n", encoding="utf-8")
    return record


def read_manifest(folder: Path, manifest: str) -> Record:
    """The record in `folder`; one that lists nothing if acjax wrote none there."""
    with contextlib.suppress(OSError, ValueError, KeyError, TypeError):
        record = json.loads((folder / manifest).read_bytes())
        if record["format"] == _FORMAT:
            return record | {"files": dict(record["files"]), "folders": list(record["folders"])}
    return {"files": {}, "folders": []}


def is_whole(folder: Path, manifest: str) -> bool:
    """Whether `folder` has a manifest, and every file that it lists is as it was written."""
    names = [manifest, *read_manifest(folder, manifest)["files"]]
    return _own_files(folder, manifest).keys() >= {folder / name for name in names}


def check_folder(folder: PathLike, manifest: str, names: Iterable[str]) -> None:
    """Refuses a folder that cannot be written, or where one of `names` is the user's file.

    What a killed run left undone there is finished first.
    """
    folder = Path(folder)
    with _reporting(folder):
        anchor = _nearest_existing(folder)
        if not anchor.is_dir() or not os.access(anchor, os.W_OK | os.X_OK):
            raise InputError(f"{anchor} is not a folder that can be written to. Choose another -o.")
        clear_abandoned(folder)
        subfolders = read_manifest(folder, manifest)["folders"]
        for entry in folder.iterdir() if subfolders else []:
            if entry.name in subfolders:
                clear_abandoned(entry)
        ours = _own_files(folder, manifest, subfolders)
        for path in (folder / name for name in (manifest, *names)):
            if os.path.lexists(path) and path not in ours:
                raise InputError(
                    f"{path} was not written by acjax, or has been edited since, and would be "
                    "lost. Move it, or choose another folder with -o."
                )


@contextlib.contextmanager
def publishing(folder: PathLike, manifest: str) -> Iterator[Path]:
    """An empty staging folder, whose files then replace the last run's in `folder`.

    The last run's subfolders go too, but for those that the new manifest names. On any error, an
    interrupt included, `folder` is left as it was.
    """
    folder = Path(folder)
    with _reporting(folder):
        check_folder(folder, manifest, [])
        clear_abandoned(folder.absolute().parent)
        missing = [parent for parent in folder.parents if not parent.exists()]
        home = folder if folder.exists() else folder.parent
        try:
            with staging_in(home) as staging:
                yield staging
                if not folder.exists():
                    become(staging, folder)
                elif home == folder:
                    _replace_files(staging, folder, manifest)
                else:  # It has appeared meanwhile.
                    with staging_in(folder) as inside:
                        for file in list(staging.iterdir()):
                            file.replace(inside / file.name)
                        _replace_files(inside, folder, manifest)
        finally:
            prune(missing)


def mark_unfinished(folder: Path, manifest: str, subfolders: Iterable[str], record: Record) -> None:
    """Begins a run that fills `subfolders` one by one, and whose manifest holds `record` meanwhile.

    The last run's own files go, since they would no longer describe the subfolders. Its subfolders
    stay listed, so that the finished run can remove those that it has not used.
    """
    listed = {*subfolders, *map(str, read_manifest(folder, manifest)["folders"])}
    with publishing(folder, manifest) as staging:
        write_manifest(staging, manifest, {"unfinished": True} | record, listed)


def _replace_files(staging: Path, folder: Path, manifest: str) -> None:
    check_folder(folder, manifest, [file.name for file in staging.iterdir()])
    kept = read_manifest(staging, manifest)["folders"]
    swap(staging, _own_files(folder, manifest, kept), manifest)


def _own_files(folder: Path, manifest: str, but: Iterable[str] = ()) -> dict[Path, str]:
    """The hash of each file of acjax's in `folder` and its subfolders, `but` for some of those."""
    record = read_manifest(folder, manifest)
    if "format" not in record:
        return {}
    ours = {folder / manifest: sha256(folder / manifest)}
    # Where the file system ignores case, a subfolder can be listed in another spelling.
    spared = {name.casefold(): folder / name for name in map(str, but)}
    # The folder's own entries are looked up in the manifest, so no name there leads out of it.
    for entry in (entry for entry in folder.iterdir() if not entry.is_symlink()):
        if entry.name in record["folders"]:
            twin = spared.get(entry.name.casefold())
            if not (twin and twin.exists() and twin.samefile(entry)):
                ours |= _own_files(entry, manifest)
        elif (listed := record["files"].get(entry.name)) and entry.is_file():
            ours |= {entry: listed} if sha256(entry) == listed else {}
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
