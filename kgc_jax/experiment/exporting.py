"""A workdir for inference alone, which is fit to be shared."""

from pathlib import Path

from kgc_jax.config.keys import flatten, override
from kgc_jax.config.schema import Config
from kgc_jax.data.json_file import read_json
from kgc_jax.data.text_file import children, write_whole
from kgc_jax.errors import UserError
from kgc_jax.experiment.figures import render
from kgc_jax.experiment.weights import ExportedWeights
from kgc_jax.experiment.workdir import Workdir
from kgc_jax.metrics.summary import Scores
from kgc_jax.tasks.task import family_of

_PATHS = ("data.path", "init_from", "model.encoder", "model.vectors")
_CARD = """---
library_name: kgc_jax
tags: [dialogue, knowledge-grounded, jax]
---

# {name}

A model that {job}, trained with kgc_jax on {data}. These are the weights of step {step:,}.

```python
import kgc_jax

model = kgc_jax.load("FOLDER_OR_HUB_NAME")
print(model.reply("Hello"{knowledge}).response)
```

## Results

{results}

## Limits

`config.json` holds every setting. No dialogue is included, but weights can repeat their training text{assets}.
"""


def export(folder: str, out: str, checkpoint: str = "best") -> None:
    source, target = Workdir.find(folder), Workdir(out)
    config = _without_paths(source.config())
    if target.path.is_file() or children(target.path):
        raise UserError(f"{target.path} is not an empty folder; choose another --out.")
    task = family_of(config).load(config, source.assets)
    step, params = source.weights().params(checkpoint, task.param_shapes)
    target.path.mkdir(parents=True, exist_ok=True)
    ExportedWeights(target.path).write(params)
    write_whole(target.path / "README.md", [_card(source, step).encode()])
    target.create(task, data=None)


def _without_paths(config: Config) -> Config:
    """They would tell of the author's machine, and inference needs none of them. A hub's name stays."""
    local = {key: Path(value) for key, value in flatten(config).items() if key in _PATHS and value}
    named = {key: path.name for key, path in local.items() if path.exists() or len(path.parts) != 2}
    return override(config, named | {"data.path": "", "init_from": ""})


def _card(source: Workdir, step: int) -> str:
    config, results = source.config(), {}
    settings = flatten(config)
    for split in source.manifest().results:
        if (file := source.results(split) / "settings.json").exists() and read_json(file, dict)["step"] == step:
            results[split] = read_json(source.results(split) / "metrics.json", Scores)
    names = dict.fromkeys(name for scores in results.values() for name, value in scores.items() if value is not None)
    rows = [[name, *(f"{scores.get(name) or 0:.4g}" for scores in results.values())] for name in names]
    writes = settings["family"] == "generation"
    return _CARD.format(
        name=settings["model.name"],
        job="answers from a pool of sentences" if writes else "chooses its reply from a list",
        data="its author's data" if config.data.path or source.manifest().data is None else config.data.name,
        step=step,
        knowledge=', knowledge="my_documents"' * writes,
        results=render(["metric", *results], rows, "markdown") if results else "These weights have not been evaluated.",
        assets="" if writes else ", and `assets/` holds words, lines or facts of the training data",
    )
