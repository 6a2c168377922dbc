"""Joining the other processes of a job that runs on several hosts."""

import argparse
import importlib.util
import logging
import os
import sys
from collections.abc import Mapping
from typing import Any

from kgc_jax.errors import UserError

_joined = False


def add_flags(parser: argparse.ArgumentParser) -> None:
    group = parser.add_argument_group("several hosts", "Not needed under Slurm, Open MPI or Cloud TPU.")
    group.add_argument("--coordinator", metavar="HOST:PORT", help="where process 0 listens")
    group.add_argument("--num-processes", type=int, metavar="N")
    group.add_argument("--process-id", type=int, metavar="I", help="from 0")


def plan(flags: argparse.Namespace, environment: Mapping[str, str], has_tpu: bool) -> dict[str, Any] | None:
    """Arguments for `jax.distributed.initialize`, or None for a process on its own.

    The kind of cluster is named wherever it can be, since JAX's detection may ask a cloud's metadata server.
    """
    given = flags.coordinator, flags.num_processes, flags.process_id
    if given != (None, None, None):
        if None in given or not 0 <= flags.process_id < flags.num_processes:
            raise UserError("Give all of --coordinator, --num-processes and a --process-id below that number.")
        address = {"coordinator_address": flags.coordinator, "coordinator_bind_address": None}
        if flags.coordinator.startswith(("127.", "localhost:")):
            address["coordinator_bind_address"] = flags.coordinator
        size = {"num_processes": flags.num_processes, "process_id": flags.process_id}
        return address | size | {"cluster_detection_method": "deactivate"}
    if int(environment.get("OMPI_COMM_WORLD_SIZE", 1)) > 1:
        return {"cluster_detection_method": "ompi"}
    if int(environment.get("SLURM_STEP_NUM_TASKS", 1)) > 1:  # Set by srun, and not in a batch script itself.
        return {"cluster_detection_method": "slurm"}
    return {} if has_tpu and environment.get("JAX_PLATFORMS", "tpu").startswith("tpu") else None


def join(flags: argparse.Namespace) -> bool:
    """Call this before JAX computes anything. True on the one process that reports."""
    global _joined
    if (arguments := plan(flags, os.environ, has_tpu=importlib.util.find_spec("libtpu") is not None)) is None:
        return True
    import jax

    jax.config.update("jax_enable_preemption_service", False)  # It would take SIGTERM for itself.
    try:
        jax.distributed.initialize(**arguments)
    except (ValueError, KeyError) as error:
        if not arguments:  # The TPU's library is installed, but this is no Cloud TPU.
            return True
        raise UserError(f"The job's processes cannot find each other ({error}); pass --coordinator.") from None
    _joined = True
    if jax.process_index():
        logging.getLogger("kgc_jax").setLevel(logging.ERROR)
    return jax.process_index() == 0


def abandon(status: int) -> int:
    """End a process that has failed alone. An orderly exit would wait for the others, and they for it."""
    if _joined:
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(status)
    return status
