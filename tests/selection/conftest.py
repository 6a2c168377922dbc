import functools

import jax
import numpy as np
import pytest

from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override
from kgc_jax.data.splits import read_selection_data
from kgc_jax.tasks.selection.family import set_up

SMALL = {
    "sentnet": {"model.width": 6, "model.blocks": 3},
    "entnet": {"model.width": 6, "model.blocks": 3},
    "sentnet_plus": {"model.width": 6, "model.blocks": 2},
    "dqmemnn": {"model.width": 6, "model.positions": 20},
    "hhcn": {"model.width": 6, "model.character_width": 3, "model.utterance_width": 4, "model.dialogue_width": 5},
}


@pytest.fixture(scope="session")
def hotels():
    return read_selection_data(load_config("sentnet:demo").data)


@pytest.fixture(scope="session")
def model():
    """A small model by name, with random values in all its parameters, slopes and positions too."""

    @functools.cache
    def build(name):
        task = set_up(override(load_config(f"{name}:demo"), SMALL.get(name, {}) | {"dtype": "float32"}), None).task
        rng = np.random.default_rng(0)
        return task, jax.tree.map(lambda x: rng.normal(0, 0.4, x.shape).astype(np.float32), task.param_shapes)

    return build
