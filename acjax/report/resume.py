"""Whether a folder already holds the result that analysing a recording again would give."""

import contextlib
import hashlib
import json
import os
import platform
from collections.abc import Sequence
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path

import acjax
from acjax.io import CsmFile, Recording
from acjax.report.band_figures import Figures
from acjax.report.folder import is_whole, read_manifest
from acjax.report.outputs import RUN_MANIFEST
from acjax.report.photo import Photo
from acjax.report.records import Record, named_files, plain, settings_record, sha256
from acjax.settings import Settings


class Request:
    """One recording of a batch and all that its result depends on, taken before it is read."""

    def __init__(
        self, job: Sequence[Path], settings: Settings, photo: Photo | None, figures: Figures | None
    ) -> None:
        given, self._names = settings_record(settings), [*map(str, job), *named_files(settings)]
        # A background that is open already may hold other samples than any file does.
        self._repeatable = not isinstance(settings.background, Recording | CsmFile)
        self._stamps = self._stamp_files()
        picture = photo and (hashlib.sha256(photo.pixels.tobytes()).hexdigest(), photo.pixels.shape)
        # The names of the files count too, since a new file can take the place of a preset.
        asked = [given, list(self._stamps), plain(job), picture, photo and plain(photo.extent)]
        asked.append(figures and repr(figures))
        self._digest = hashlib.sha256(json.dumps(asked).encode()).hexdigest()

    def receipt(self) -> Record:
        """What run.json needs for `answered_in`, to be taken once the inputs have been hashed.

        If a file changed meanwhile, as one does that is still being recorded, its hash is not that
        of what was analysed. Such a result is never used again.
        """
        unchanged = self._repeatable and self._stamp_files() == self._stamps
        return {"request": self._digest if unchanged else None}

    def answered_in(self, folder: Path) -> Record | None:
        """The record in `folder`, if it is whole and from these files, settings and versions."""
        record = read_manifest(folder, RUN_MANIFEST)
        with contextlib.suppress(OSError, KeyError, TypeError, PackageNotFoundError):
            if (
                record["request"] == self._digest
                and record["versions"] == {name: _version(name) for name in record["versions"]}
                and is_whole(folder, RUN_MANIFEST)
            ):
                hashes = {each["path"]: each["sha256"] for each in record["inputs"]}
                if all(sha256(name) == hashes[name] for name in self._stamps):
                    return record
        return None

    def _stamp_files(self) -> dict[str, tuple[int, int]]:
        """Size and time of last change, for each of the names that is a file's."""
        stats = {name: Path(name).stat() for name in filter(os.path.isfile, self._names)}
        return {name: (stat.st_size, stat.st_mtime_ns) for name, stat in stats.items()}


def _version(name: str) -> str:
    running = {"acjax": acjax.__version__, "python": platform.python_version()}
    return running.get(name) or version(name)
