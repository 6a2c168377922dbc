"""Counts that describe a data set, split by split."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean

import msgspec

from kgc_jax.config.generation import GroundedDataConfig
from kgc_jax.data.dialogue import Dialogue, Splits, tidy
from kgc_jax.data.selection import SelectionData, SelectionDialogue
from kgc_jax.data.table import build_table
from kgc_jax.data.tokenizer import Tokenizer

Counts = dict[str, float | None]


def describe_grounded(splits: Splits, config: GroundedDataConfig, tokenizer: Tokenizer | None) -> dict[str, Counts]:
    """Without a tokenizer, the texts that would be cut are not counted."""
    described = _describe_dialogues(splits)
    for name, dialogues in splits.items():
        turns = [turn for dialogue in dialogues for turn in dialogue.turns]
        pools = [sum(len(p.sentences) for p in d.pool(turn)) for d in dialogues for turn in d.turns]
        labels = [turn.gold for turn in turns if turn.gold is not None]
        described[name] |= {
            "unlabelled turns": len(turns) - len(labels),
            "turns with further references": sum(bool(turn.references) for turn in turns),
            "no-knowledge share of labels, %": 100 * fmean(not gold for gold in labels) if labels else None,
            "smallest pool": min(pools),
            "mean pool": fmean(pools),
            "largest pool": max(pools),
        }
        if tokenizer:
            described[name] |= _cut_texts(dialogues, config, tokenizer)
    return described


def describe_selection(data: SelectionData) -> dict[str, Counts]:
    described = _describe_dialogues(data.splits)
    for name, dialogues in data.splits.items():
        results = [sum(len(turn.results) for turn in dialogue.turns) for dialogue in dialogues]
        described[name] |= {
            "mean result lines in a dialogue": fmean(results),
            "most result lines in a dialogue": max(results),
            "candidates": len(data.candidates),
            "facts": len(data.facts),
        }
    return described


def _describe_dialogues(splits: Mapping[str, Sequence[Dialogue | SelectionDialogue]]) -> dict[str, Counts]:
    """Two dialogues are the same if the same is said in them, whatever their ids."""
    said = {
        name: [tuple((tidy(turn.query), tidy(turn.response or "")) for turn in own.turns) for own in dialogues]
        for name, dialogues in splits.items()
    }
    splits_holding = Counter(talk for talks in said.values() for talk in set(talks))
    return {
        name: {
            "dialogues": len(talks),
            "dialogues shared with another split": sum(splits_holding[talk] > 1 for talk in talks),
            "turns": sum(map(len, talks)),
            "turns without a response": sum(not response for talk in talks for _, response in talk),
        }
        for name, talks in said.items()
    }


def _cut_texts(dialogues: Sequence[Dialogue], config: GroundedDataConfig, tokenizer: Tokenizer) -> Counts:
    """A text is cut if it would use one more token when allowed to."""
    limits = {key: getattr(config, key) + 1 for key in ("query_length", "knowledge_length", "response_length")}
    table = build_table(dialogues, tokenizer, msgspec.structs.replace(config, **limits))
    lengths = table.texts.lengths
    return {
        "distinct sentences": len(table.sentences) - 1,
        "sentences that will be cut": int((lengths[table.sentence_rows] > config.knowledge_length).sum()),
        "queries that will be cut": int((lengths[table.query_rows] > config.query_length).sum()),
        "responses that will be cut": int((table.targets.lengths > config.response_length).sum()),
    }
