"""Several methods on one input, which is read once."""

import itertools
from dataclasses import replace
from typing import Any

from acjax.analysis.job import Job
from acjax.analysis.methods import method_named
from acjax.errors import InputError
from acjax.measuring.inspection import inspect
from acjax.measuring.measurement import Input, open_input
from acjax.measuring.reading import Progress, no_progress
from acjax.outcome import Analysis
from acjax.runtime.threads import serial_blas
from acjax.settings import MAX_COMPARED, METHOD_OPTIONS, METHODS, Settings, flag, method_entry

_LISTS = ("steering", "diagonal")


def variants(settings: Settings) -> dict[str, Settings]:
    """The settings of each method with each of its steerings and diagonals, by a --method entry.

    An option applies to the methods that take it, unless an entry has its own value.
    """
    if settings.every:
        raise InputError("--every follows the sources with one method. Give only one.")
    shared = {name: getattr(settings, name) for name in METHOD_OPTIONS}
    unused = {name for name, value in shared.items() if value is not None}
    found = {}
    for text in settings.method.split(","):
        entry = method_entry(text)
        if entry["method"] not in METHODS:
            raise InputError(
                f"{entry['method']} works on samples, and is not compared. Run it alone."
            )
        method = method_named(entry["method"])
        taken = {name: shared[name] for name in filter(method.takes, shared) if name not in entry}
        if (entry.get("solver") or settings.solver or "lasso") != "lasso":
            taken.pop("sparsity", None)
        unused -= taken.keys()
        lists = {name: taken[name].split(",") for name in _LISTS if "," in (taken.get(name) or "")}
        for values in itertools.product(*lists.values()):
            chosen = dict(zip(lists, values, strict=True))
            label = ":".join([text, *map("=".join, chosen.items())])
            changes: dict[str, Any] = dict.fromkeys(shared) | taken | entry | chosen
            found[label] = replace(settings, **changes)
    if unused:
        raise InputError(f"None of the methods takes {flag(min(unused))}. Leave it out.")
    if len(found) > MAX_COMPARED:
        raise InputError(f"That makes {len(found)} maps to compare; the limit is {MAX_COMPARED}.")
    return found


def compare(
    source: Input, settings: Settings, *, progress: Progress = no_progress
) -> dict[str, Analysis]:
    """What `analyse` gives for each of several methods, from one pass over the input.

    Args:
        source: As for `analyse`.
        settings: Their `method`, `steering` and `diagonal` may each list several, with commas.
        progress: Called as the work advances.

    Returns:
        The analyses by name, such as "music:count=6", in the order given.
    """
    settings.require_job()
    each = variants(settings)
    with serial_blas():
        data = open_input(source, settings)
        jobs = {label: Job(data, one) for label, one in each.items()}
        first = next(iter(jobs.values()))
        inspection = inspect(first.measurement, first.plan, first.settings, progress)
        analyses = {}
        for label, job in jobs.items():

            def report(_: str, done: float, label: str = label) -> None:
                progress(label, done)

            job.background = first.background  # so that it too is read once
            checks = replace(inspection.checks, settings=job.settings)
            analyses[label] = job.run(inspection._replace(checks=checks), report)
        return analyses
