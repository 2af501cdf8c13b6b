"""What the command, unlike the library, sets for the whole process."""

import atexit
import contextlib
import gc
import os
from pathlib import Path


def collect_garbage_rarely() -> None:
    """Saves half a second that Python spends searching JAX's modules for cycles, mostly at exit."""
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)


def keep_compiled_code() -> None:
    """Turns on JAX's persistent cache, so that a second run of the same size compiles nothing.

    The folder is acjax in XDG_CACHE_HOME or ~/.cache, unless JAX_COMPILATION_CACHE_DIR names one.
    Without a folder that can be written, every run compiles.
    """
    import jax

    jax.config.update("jax_persistent_cache_min_compile_time_secs", 0)
    if "JAX_COMPILATION_CACHE_DIR" in os.environ:
        return
    with contextlib.suppress(OSError, RuntimeError):
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "acjax"
        # JAX runs what it finds there, so nobody else may write to it.
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            jax.config.update("jax_compilation_cache_dir", str(folder))
