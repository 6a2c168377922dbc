"""An export's parameters, in one safetensors file."""

from pathlib import Path

import jax
import numpy as np
import safetensors.numpy
from flax.traverse_util import flatten_dict, unflatten_dict

from kgc_jax.data.text_file import write_whole
from kgc_jax.errors import UserError
from kgc_jax.training.updates import Params

FILE = "model.safetensors"


class ExportedWeights:
    def __init__(self, folder: Path) -> None:
        self._file = folder / FILE

    def exists(self) -> bool:
        return self._file.exists()

    def write(self, params: Params) -> None:
        tensors = {name: np.ascontiguousarray(array) for name, array in flatten_dict(params, sep="/").items()}
        write_whole(self._file, [safetensors.numpy.save(tensors)])

    def params(self, which: str, shapes: Params) -> tuple[int, Params]:
        """As `Checkpoints` gives them. An export counts as step 0."""
        if which not in ("best", "last"):
            raise UserError(f"{self._file.parent} is an export, which has one checkpoint and no step {which}.")
        try:
            params = unflatten_dict(safetensors.numpy.load(self._file.read_bytes()), sep="/")
        except safetensors.SafetensorError as error:
            raise UserError(f"{self._file}: not a whole safetensors file ({error}).") from None
        if jax.tree.map(np.shape, params) != jax.tree.map(lambda x: x.shape, shapes):
            raise UserError(f"{self._file} does not hold the model that config.json describes.")
        return 0, params
