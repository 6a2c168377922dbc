"""PyTorch state dicts as NumPy arrays. No code in a file is ever run."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import jax
import numpy as np
import safetensors.numpy

from kgc_jax.errors import UserError

Tree = dict[str, Any]


@dataclass(frozen=True)
class StateDict:
    """The tensors of a file under one prefix, with PyTorch's layers turned into Linen's."""

    path: Path
    tensors: Mapping[str, np.ndarray]
    prefix: str = ""

    @classmethod
    def read(cls, path: Path) -> Self:
        if not path.is_file():
            raise UserError(f"{path}: no such file.")
        tensors = _read_safetensors(path) if path.suffix == ".safetensors" else _read_torch(path)
        renamed = {
            k.replace("Norm.gamma", "Norm.weight").replace("Norm.beta", "Norm.bias"): v for k, v in tensors.items()
        }
        return cls(path, renamed)

    def __truediv__(self, name: str | int) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def __bool__(self) -> bool:
        return any(key.startswith(self.prefix) for key in self.tensors)

    def __getitem__(self, name: str) -> np.ndarray:
        if self.prefix + name not in self.tensors:
            raise UserError(f"{self.path}: the tensor {self.prefix}{name} is missing; is this another kind of model?")
        return self.tensors[self.prefix + name].astype(np.float32, copy=False)

    def numbered(self) -> list[Self]:
        """The members 0, 1, ... of a list of modules."""
        members = [self / 0]
        while self / len(members):
            members.append(self / len(members))
        return members

    def linear(self, bias: bool = True) -> Tree:
        return {"kernel": self["weight"].T} | ({"bias": self["bias"]} if bias else {})

    def norm(self) -> Tree:
        return {"scale": self["weight"], "bias": self["bias"]}

    def embedding(self) -> Tree:
        return {"embedding": self["weight"]}

    def check(self, params: Tree, shapes: Tree) -> None:
        """Refuse converted parameters that the model could not use."""
        for (path, value), wanted in zip(jax.tree.leaves_with_path(params), jax.tree.leaves(shapes), strict=True):
            name = jax.tree_util.keystr(path, simple=True, separator="/")
            if value.shape != wanted.shape:
                raise UserError(f"{self.path}: {name} has shape {value.shape}, but the encoder needs {wanted.shape}.")


def _read_safetensors(path: Path) -> Mapping[str, np.ndarray]:
    try:
        return safetensors.numpy.load_file(path)
    except safetensors.SafetensorError as error:
        raise UserError(f"{path}: not a whole safetensors file ({error}).") from None


def _read_torch(path: Path) -> Mapping[str, np.ndarray]:
    try:
        import torch
    except ImportError:
        raise UserError(f"{path}: reading it needs PyTorch. In the checkout, run `pip install '.[torch]'`.") from None
    if torch.__version__ < "2.6":
        raise UserError(f"{path}: PyTorch {torch.__version__} cannot read it safely; install 2.6 or later.")
    try:
        saved = torch.load(path, map_location="cpu", weights_only=True)
        return {name: tensor.float().numpy() for name, tensor in saved.get("model", saved).items()}
    except Exception as error:  # Unpickling can fail with any type.
        raise UserError(f"{path}: not a whole PyTorch file, or it holds more than weights.") from error
