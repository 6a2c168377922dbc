"""Process-wide settings that suit a command, and that a library should not impose on its caller."""

import atexit
import ctypes
import gc
import io
import logging
import os
import platform
import sys

import platformdirs

_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def prepare() -> None:
    """Call this before JAX is imported. Whatever the user has set in the environment wins."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # A batch job's locale may be ASCII.
        sys.stdout.reconfigure(errors="backslashreplace")
    handler = logging.StreamHandler(sys.stderr)
    logger = logging.getLogger("kgc_jax")
    logger.handlers, logger.propagate = [handler], False
    logger.setLevel(logging.INFO)
    logging.getLogger("absl").setLevel(logging.ERROR)  # Orbax warns of its own defaults.

    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(platformdirs.user_cache_path("kgc_jax") / "compiled"))
    os.environ.setdefault("JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS", "0.1")
    os.environ.setdefault("TRANSFORMERS_VERBOSITY", "error")  # It warns when PyTorch is absent.
    os.environ.setdefault("HF_HUB_VERBOSITY", "error")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
    _reuse_freed_memory()
    # Imports, tracing and reading make millions of objects that stay, and Python would keep searching them for cycles.
    gc.set_threshold(50_000, 10, 10)
    atexit.register(gc.freeze)


def _reuse_freed_memory() -> None:
    """On the CPU, XLA allocates each step's buffers anew. By default glibc hands large ones back to the
    kernel, and a step then spends about a third of its time in page faults. Buffers above a gigabyte
    still go back, since the holes that they leave in the heap would add up."""
    if platform.libc_ver()[0] == "glibc":
        for option, value in ((_M_MMAP_THRESHOLD, 2**30), (_M_TRIM_THRESHOLD, -1), (_M_ARENA_MAX, 1)):
            ctypes.CDLL(None).mallopt(option, value)
