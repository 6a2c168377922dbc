"""Runs before any test imports JAX: stay off the network, and out of the user's cache."""

import importlib.metadata
import os
import tempfile

from kgc_jax.cli import process

if "PYTEST_XDIST_WORKER" not in os.environ:  # Workers inherit the folder, and share what they compile.
    _cache = tempfile.TemporaryDirectory()
    os.environ["XDG_CACHE_HOME"] = os.environ["TFDS_DATA_DIR"] = _cache.name
os.environ["no_proxy"] = "127.0.0.1"
os.environ["HF_HUB_OFFLINE"] = "1"
# Tiny models take far longer to compile than to run.
_flags = "--xla_backend_optimization_level=0"
if importlib.metadata.version("jaxlib").startswith("0.10."):  # A flag that XLA does not know is fatal.
    _flags += " --xla_cpu_use_fusion_emitters=false --xla_cpu_parallel_codegen_split_count=1"
os.environ.setdefault("XLA_FLAGS", _flags)
process.prepare()
