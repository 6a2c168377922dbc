"""A workdir from one of the DukeNet authors' checkpoints."""

from pathlib import Path

from kgc_jax.config.files import load_config
from kgc_jax.config.keys import override
from kgc_jax.errors import UserError
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.pretrained.dukenet import convert_dukenet, decoder_size
from kgc_jax.pretrained.encoder import Encoder
from kgc_jax.pretrained.tensors import StateDict
from kgc_jax.tasks.generation.task import GenerationTask
from kgc_jax.training.checkpoints import Checkpoints
from kgc_jax.training.phases import Progress


def import_checkpoint(file: Path, encoder_name: str, folder: str) -> None:
    """The encoder gives the architecture and the tokenizer; all weights come from the file."""
    workdir = Workdir(folder)
    workdir.check_is_ours()
    weights, encoder = StateDict.read(file), Encoder.from_pretrained(encoder_name)
    layers, feed_forward = decoder_size(weights)
    settings = {
        "model.encoder": encoder_name,
        "model.decoder_layers": layers,
        "model.decoder_feed_forward": feed_forward,
        "data.titles": False,
        "dtype": "float32",
    }
    config, params = override(load_config("dukenet"), settings), convert_dukenet(weights)
    task = GenerationTask(config, encoder)
    weights.check(params, task.param_shapes)
    with workdir.locked():
        if workdir.has_checkpoints():
            raise UserError(f"{folder} already holds a model. Choose another --workdir.")
        workdir.create(task, data=None)
        checkpoints = Checkpoints(workdir.checkpoints)
        checkpoints.save(Progress(), params, optimizers={})
        checkpoints.wait()
