"""Acoular's XML files, which hold one <pos> element per microphone."""

from pathlib import Path
from xml.etree import ElementTree

import numpy as np

from acjax.errors import InputError
from acjax.io.files import MAX_TEXT_BYTES, existing_file, reading, shorten
from acjax.io.table import parse_number


def read_xml(path: Path, attributes: tuple[str, ...], kind: str) -> np.ndarray:
    """The numbers in `attributes` of every <pos>, with shape (element, attribute).

    Args:
        path: The file.
        attributes: Their names, in lower case.
        kind: What the file should be, for messages.
    """
    with reading(path, "XML"):
        root = ElementTree.fromstring(existing_file(path, MAX_TEXT_BYTES).read_bytes().lstrip())
    elements = [
        {name.lower(): text for name, text in element.items()}
        for element in root.iterfind(".//{*}pos")
    ]
    if not any(attributes[0] in element for element in elements):
        raise InputError(
            f"{path} is not an Acoular {kind} file: it has no <pos> element with the attribute "
            f"{attributes[0]}. Check that it is the right file."
        )
    values = np.empty((len(elements), len(attributes)))
    for (index, column), _ in np.ndenumerate(values):
        name = attributes[column]
        text = elements[index].get(name, "")
        if (value := parse_number(text)) is None:
            found = f"{shorten(text)!r}, not a number" if text else "missing"
            raise InputError(f"{path}, <pos> number {index + 1}: {name} is {found}. Correct it.")
        values[index, column] = value
    return values
