"""The DukeNet paper's tables. They share their runs, and each shows the two rows that need no training."""

from kgc_jax.experiment.comparing import compare, table
from kgc_jax.experiment.studies import Study

_REFERENCES = ("bm25", "cosine")
_BASELINES = ("seq2seq", "transformer", "memnet", "postks", "tmemnet", "postks:bert", "tmemnet:bert", "skt")
TABLES = {
    "baselines": (*_BASELINES, "dukenet"),
    "ablations": ("dukenet", "dukenet:no_prior", "dukenet:no_dual", "dukenet:no_tracking"),
    "dual": ("dukenet:no_dual", "dukenet"),
}


def paper_table(study: Study, name: str) -> str:
    """All of the study's variants apply to every run."""
    folders = []
    for choice in (*_REFERENCES, *TABLES[name]):
        model, *own = choice.split(":")
        folders += [str(run.folder) for run in study.runs(model, ",".join([*own, *study.variants]))]
    figures = [own for own in compare(folders) if name != "dual" or own.metric.endswith("hit@1")]
    return study.write(name, table(figures, "markdown"))
