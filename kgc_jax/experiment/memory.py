"""What to tell a user whose device has run out of memory."""

import contextlib
from collections.abc import Iterator

import jax

from kgc_jax.config.keys import flatten
from kgc_jax.config.schema import Config
from kgc_jax.errors import UserError, brief


@contextlib.contextmanager
def naming_the_remedy(config: Config) -> Iterator[None]:
    try:
        yield
    except (jax.errors.JaxRuntimeError, ValueError) as error:
        if "RESOURCE_EXHAUSTED" not in str(error) and "Out of memory" not in str(error):
            raise
        sizes = [f"--config.{key} (now {value})" for key, value in flatten(config).items() if "micro_batch" in key]
        raise UserError(
            f"The device ran out of memory. Lower {' or '.join(sizes)}, which changes no result. {brief(error)}"
        ) from None
