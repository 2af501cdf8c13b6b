"""A hidden folder in which results are made ready, and the renames that put them in place.

Its process holds a lock, which the system frees however the process ends. So a later run can tell
a folder that was abandoned from one in use, finish its renames and remove it.
"""

import contextlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path

from filelock import FileLock

from acjax.report.records import sha256

_PREFIX, _DIGITS = ".acjax-", 12
_NEW, _JOURNAL = "new", "journal.json"

Moves = list[tuple[Path, Path]]


@contextlib.contextmanager
def staging_in(home: Path) -> Iterator[Path]:
    """An empty folder, hidden in `home` for as long as the block runs."""
    scratch = home / f"{_PREFIX}{uuid.uuid4().hex[:_DIGITS]}"
    with _holding(scratch, timeout=-1):
        # Not mkdtemp, whose owner-only access would pass to the results on Windows.
        (scratch / _NEW).mkdir(parents=True)
        yield scratch / _NEW


def clear_abandoned(home: Path) -> None:
    """Finishes and removes what killed runs have left in `home`."""
    name = _PREFIX + "[0-9a-f]" * _DIGITS
    for found in [*home.glob(name), *home.glob(f"{name}.lock")]:
        # One that is in use, or another user's, is left alone; filelock's Timeout is an OSError.
        with contextlib.suppress(OSError), _holding(found.with_suffix(""), timeout=0):
            pass


def become(staging: Path, folder: Path) -> None:
    """Makes `staging` the new `folder`, in one rename."""
    _flush(staging.iterdir())
    try:
        staging.replace(folder)
    except BaseException:
        _move([(folder, staging)])
        raise


def swap(staging: Path, old: dict[Path, str], manifest: str) -> None:
    """Puts the staged files in place of the `old` ones, given with their hashes, or does nothing.

    The manifest is the first to go and the last to come, so a folder that has one is whole.
    """
    scratch, home = staging.parent, staging.parents[1]
    going = sorted(old, key=lambda path: path.name != manifest)
    plan = {
        "old": {path.relative_to(home).as_posix(): old[path] for path in going},
        "new": sorted((path.name for path in staging.iterdir()), key=manifest.__eq__),
    }
    moves, journal = _moves(scratch, plan), scratch / _JOURNAL
    try:
        _flush(staging.iterdir())
        journal.write_text(json.dumps(plan), encoding="utf-8")
        _flush([journal])
        _move(moves)
    except BaseException:
        _move([(target, source) for source, target in reversed(moves)])
        journal.unlink(missing_ok=True)
        raise


def prune(folders: Iterable[Path]) -> None:
    """Removes those of `folders` that are empty."""
    for folder in sorted(folders, reverse=True):
        with contextlib.suppress(OSError):
            folder.rmdir()


@contextlib.contextmanager
def _holding(scratch: Path, timeout: float) -> Iterator[None]:
    """Locks `scratch`, and afterwards does what its journal still asks for and removes it."""
    lock_file = scratch.with_suffix(".lock")
    lock = FileLock(lock_file)
    lock.acquire(timeout)
    try:
        yield
    finally:
        try:
            _finish(scratch)
            shutil.rmtree(scratch, ignore_errors=True)
        finally:
            lock.release()
            with contextlib.suppress(OSError):
                lock_file.unlink()


def _finish(scratch: Path) -> None:
    home, journal = scratch.parent, scratch / _JOURNAL
    try:
        plan = json.loads(journal.read_bytes())
        moves, hashes = _moves(scratch, plan), {home / k: v for k, v in plan["old"].items()}
    except (FileNotFoundError, ValueError, KeyError, TypeError, AttributeError):
        return  # Nothing is renamed before the journal is whole.
    if not all(path.resolve().is_relative_to(home.resolve()) for move in moves for path in move):
        return
    # An old file that was edited after the run was killed is the user's now.
    waiting = [path for path, aside in moves if path in hashes and not aside.exists()]
    edited = {path for path in waiting if path.is_file() and sha256(path) != hashes[path]}
    _move([move for move in moves if move[0] not in edited])
    journal.unlink()
    prune({path.parent for path in hashes} - {home})


def _moves(scratch: Path, plan: dict) -> Moves:
    home = scratch.parent
    out = [(home / name, scratch / f"old{index}") for index, name in enumerate(plan["old"])]
    return out + [(scratch / _NEW / name, home / name) for name in plan["new"]]


def _move(moves: Moves) -> None:
    """Makes those moves that are still to be made. None overwrites anything."""
    for source, target in moves:
        if os.path.lexists(source) and not os.path.lexists(target):
            source.replace(target)


def _flush(files: Iterable[Path]) -> None:
    """Without this, a power cut can keep a rename and lose the file's contents."""
    for path in files:
        with path.open("rb+") as file:
            os.fsync(file.fileno())
