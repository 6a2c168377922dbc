"""Q2A: the response that most often followed the same user utterance in training."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import Self

from msgspec import Struct

from kgc_jax.data.selection import Reply, SelectionDialogue


class Q2A(Struct, tag=True):
    """Letter case is ignored. The response seen first wins a tie, and a new utterance gets the commonest of all."""

    answers: dict[str, Reply]
    fallback: Reply

    @classmethod
    def fit(cls, train: Iterable[SelectionDialogue]) -> Self:
        pairs = [(turn.query.lower(), turn.response) for own in train for turn in own.turns if turn.response]
        by_query = defaultdict(list)
        for query, response in pairs:
            by_query[query].append(response)
        return cls({query: _commonest(own) for query, own in by_query.items()}, _commonest([r for _, r in pairs]))

    def predict(self, dialogues: Iterable[SelectionDialogue]) -> list[Reply]:
        return [self.answers.get(turn.query.lower(), self.fallback) for own in dialogues for turn in own.turns]


def _commonest(responses: Sequence[str]) -> Reply:
    ((response, count),) = Counter(responses).most_common(1)
    return Reply(response, count / len(responses))
