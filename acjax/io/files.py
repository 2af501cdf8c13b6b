"""What every reader and writer shares: size limits, error messages and whole-file writes."""

import importlib
import math
import os
import re
import uuid
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from acjax.errors import InputError

PathLike = str | os.PathLike[str]

MAX_TEXT_BYTES = 2**21
MAX_LOADED_BYTES = 2**32
MAX_VARIABLES = 10_000
# Deflate packs at most 1,032 to 1, so a header that claims more than this describes no real data.
MAX_COMPRESSION = 2000


class Request(NamedTuple):
    """The options of `read_input`, as each format's reader receives them."""

    sample_rate: float | None = None
    variable: str | None = None
    with_mics: bool = True
    exclude: Collection[int] = ()
    channels: int | None = None
    sample_format: str | None = None


@contextmanager
def reading(path: Path, kind: str) -> Iterator[None]:
    """Turns whatever a format's library raises for a damaged file into an `InputError`."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        if isinstance(error, OSError) and error.strerror and error.filename:
            raise InputError(f"{path} cannot be opened: {error.strerror}.") from error
        cause = shorten(getattr(error, "error_string", None) or str(error) or repr(error), 120)
        raise InputError(
            f"{path} cannot be read as {kind}: {cause.rstrip('.')}. Check that the file is "
            "complete and that its extension matches its format."
        ) from error


@contextmanager
def writing(path: PathLike) -> Iterator[Path]:
    """A scratch name beside `path`, renamed to it once the block has succeeded."""
    target = Path(path)
    scratch = target.with_name(f".{uuid.uuid4().hex}{target.suffix}")
    try:
        scratch.touch(exist_ok=False)
        try:
            yield scratch
            scratch.replace(target)
        finally:
            scratch.unlink(missing_ok=True)
    except OSError as error:
        raise InputError(f"{target} cannot be written: {error.strerror or error}.") from error


def existing_file(path: PathLike, limit: float = math.inf) -> Path:
    """`path`, once it is known to name a regular file of 1 to `limit` bytes."""
    file = Path(path)
    with reading(file, "a file"):
        size = file.stat().st_size
    if not file.is_file():
        raise InputError(f"{file} is not a regular file. Name the file itself.")
    if not size:
        raise InputError(f"{file} is empty. Save or copy it again.")
    if size > limit:
        raise InputError(
            f"{file} has {size:,} bytes; the limit for this kind of file is {limit:,}. "
            "Check that it is the right file."
        )
    return file


def names_file(text: PathLike) -> bool:
    """Whether an option that takes a file or a value was given a file, existing or not."""
    return (
        not isinstance(text, str)
        or os.path.exists(text)  # noqa: PTH110 (Path.exists raises for a long list of channels)
        or bool(re.search(r"\.[A-Za-z][A-Za-z0-9]+$", text.strip()))
    )


def check_declared_size(path: Path, name: str, size: int, *, whole: bool) -> None:
    """Refuses an array of `size` bytes that the file cannot hold, or too large to load `whole`."""
    if size > max(MAX_COMPRESSION * path.stat().st_size, 2**24):
        raise InputError(
            f"{path} declares {size:,} bytes for {name}, far more than it holds. The file is "
            "damaged or was never filled; export it again."
        )
    if whole and size > MAX_LOADED_BYTES:
        raise InputError(
            f"{path}: {name} takes {size:,} bytes, and the limit for data that must be loaded "
            f"whole is {MAX_LOADED_BYTES:,}. Save fewer bins, or save samples as WAV or HDF5."
        )


def optional_library(name: str, requirement: str, purpose: str) -> ModuleType:
    """The module `name`, or a refusal that says how to install it."""
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise InputError(f"{purpose} needs {name}: pip install '{requirement}'.") from error


def natural_key(name: object) -> list[tuple[str, int]]:
    """Sort key that puts ch2 before ch10, whatever their case, spaces and punctuation."""
    parts = re.findall(r"(\D*)(\d{0,30})", str(name).casefold())
    return [(re.sub(r"[\W_]", "", text), int(digits or -1)) for text, digits in parts]


def shorten(text: str, length: int = 40) -> str:
    """`text` on one line of at most `length` printable characters, for a message."""
    line = "".join(c if c.isprintable() else "?" for c in " ".join(text[: 4 * length].split()))
    return line if len(line) <= length else f"{line[: length - 1]}…"


def listing(names: Iterable[str], most: int = 8) -> str:
    """The first few `names`, for a message."""
    every = [shorten(name, 60) for name in names]
    rest = f" and {len(every) - most} more" if len(every) > most else ""
    return ", ".join(every[:most]) + rest or "nothing"
