"""What the command, unlike the library, sets for the whole process."""

import atexit
import contextlib
import gc
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from functools import cache
from importlib.util import LazyLoader, find_spec, module_from_spec
from pathlib import Path
from typing import Any, NoReturn


class Stopped(BaseException):
    """A signal, whose number is the argument, has asked the process to end."""


@contextlib.contextmanager
def stopping_in_order() -> Iterator[None]:
    """Lets `kill`, a scheduler or a closed terminal end the work as Ctrl-C does, with clean-up."""

    def stop(number: int, _: object) -> NoReturn:
        raise Stopped(number)

    endings = [number for number in signal.Signals if number.name in ("SIGTERM", "SIGHUP")]
    with contextlib.ExitStack() as restore:
        # Only the main thread may set a handler, and a signal that nohup ignores stays ignored.
        for number in endings if threading.current_thread() is threading.main_thread() else []:
            if signal.getsignal(number) == signal.SIG_DFL:
                restore.callback(signal.signal, number, signal.signal(number, stop))
        yield


def collect_garbage_rarely() -> None:
    """Saves half a second that Python spends searching JAX's modules for cycles, mostly at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache, so that a second run of the same size compiles nothing.

    The folder is acjax in XDG_CACHE_HOME or ~/.cache, unless JAX_COMPILATION_CACHE_DIR names one.
    Without a folder that can be written, every run compiles.
    """
    _put_off_unused_imports()
    import jax

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    _drop_broken_entries()
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "acjax"
        # JAX runs what it finds there, so nobody else may write to it.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))


def _put_off_unused_imports() -> None:
    """Saves a twentieth of a small job's time.

    SciPy copies every name of NumPy's, which loads its Fortran tools and its test helpers. They
    now load when they are first used.
    """
    import numpy

    for name in ("f2py", "testing", "polynomial"):
        if f"numpy.{name}" not in sys.modules and (spec := find_spec(f"numpy.{name}")):
            spec.loader = LazyLoader(spec.loader)  # type: ignore[arg-type]
            sys.modules[spec.name] = vars(numpy)[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)


@cache
def _drop_broken_entries() -> None:
    """Deletes a cache entry that cannot be read, or written whole, so that the next write mends it.

    JAX writes an entry in place and never writes over one, so by itself it warns of one that was
    cut short on every later run. It has no public hook for this.
    """
    import jax
    from jax._src import compilation_cache as store

    def dropping(access: Callable[..., Any], otherwise: Any) -> Any:
        def guarded(key: str, *arguments: Any, **options: Any) -> Any:
            try:
                return access(key, *arguments, **options)
            except Exception:  # of the file system, the decompressor or XLA
                with contextlib.suppress(OSError):
                    Path(
                        jax.config.values["jax_compilation_cache_dir"] or "", f"{key}-cache"
                    ).unlink()
                return otherwise

        return guarded

    store.get_executable_and_time = dropping(store.get_executable_and_time, (None, None))
    store.put_executable_and_time = dropping(store.put_executable_and_time, None)
