"""Weights on disk: a flat `.npz` of arrays named by their path, with JSON metadata."""

import json
import zipfile
from pathlib import Path
from typing import Any

import numpy as np
from flax.traverse_util import flatten_dict, unflatten_dict

from acjax.errors import InputError
from acjax.io.files import writing

FORMAT_VERSION = 1


def save_weights(path: Path, variables: dict[str, Any], metadata: dict[str, Any]) -> None:
    """Write a Flax variable tree; the file appears whole or not at all."""
    header = json.dumps({"format_version": FORMAT_VERSION, **metadata})
    with writing(path) as draft, draft.open("wb") as file:
        np.savez(file, metadata=header, **flatten_dict(variables, sep="/"))


def load_weights(path: Path) -> tuple[dict[str, Any], dict[str, Any]]:
    """The variable tree and the metadata that `save_weights` wrote."""
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as archive:
            arrays = dict(archive)
        metadata = json.loads(str(arrays.pop("metadata")))
        version = metadata["format_version"]
    except OSError as error:
        raise InputError(f"Cannot read the weights in {path}: {error.strerror}.") from None
    except (EOFError, KeyError, TypeError, ValueError, zipfile.BadZipFile):
        raise InputError(f"{path} is damaged, or is not a file of acjax weights.") from None
    if version != FORMAT_VERSION:
        raise InputError(f"{path} has format version {version}; it needs a newer acjax.")
    return unflatten_dict(arrays, sep="/"), metadata
