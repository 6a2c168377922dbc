"""TF-IDF: the candidate with the highest cosine to what has been said."""

from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal, Self, get_args

import numpy as np
import scipy.sparse
from msgspec import Struct

from kgc_jax.data.selection import Reply, SelectionDialogue
from kgc_jax.data.vocabulary import words_of
from kgc_jax.metrics.accuracy import score

Reading = Literal["utterance", "history", "history_and_results"]


class TfIdf(Struct, tag=True):
    """IDF is log(candidates / candidates with the word). The first candidate wins a tie."""

    candidates: list[str]
    reading: Reading

    @classmethod
    def fit(cls, candidates: list[str], valid: Sequence[SelectionDialogue]) -> Self:
        """With the reading that does best on `valid`."""
        models = (cls(candidates, reading) for reading in get_args(Reading))
        return max(models, key=lambda model: score(valid, model.predict(valid)).get("accuracy") or 0)

    def predict(self, dialogues: Iterable[SelectionDialogue]) -> list[Reply]:
        frequency = Counter(word for text in self.candidates for word in set(words_of(text)))
        columns = {word: column for column, word in enumerate(sorted(frequency))}
        idf = np.log(len(self.candidates) / np.array([frequency[word] for word in columns]))

        def bags(texts: Sequence[str]) -> scipy.sparse.csr_array:
            cells = [(row, columns[w]) for row, text in enumerate(texts) for w in words_of(text) if w in columns]
            rows, words = np.array(cells, int).reshape(-1, 2).T
            return scipy.sparse.csr_array((idf[words], (rows, words)), (len(texts), len(columns)))

        replies = bags(self.candidates)
        replies = (replies / np.maximum(np.sqrt((replies**2).sum(axis=1)), 1e-12)[:, None]).T.tocsr()
        predictions = []
        for dialogue in dialogues:
            scores = (bags(self._new_text(dialogue)) @ replies).toarray()
            if self.reading != "utterance":
                scores = scores.cumsum(axis=0)
            # The input's own length scales all scores alike. Rounding keeps ties from turning on the order of sums.
            predictions += [Reply(self.candidates[best]) for best in scores.round(9).argmax(axis=1)]
        return predictions

    def _new_text(self, dialogue: SelectionDialogue) -> list[str]:
        """What each turn adds to the input."""
        if self.reading == "utterance":
            return [turn.query for turn in dialogue.turns]
        before = ["", *(turn.response or "" for turn in dialogue.turns[:-1])]
        return [
            " ".join([response, *(turn.results if self.reading == "history_and_results" else ()), turn.query])
            for response, turn in zip(before, dialogue.turns, strict=True)
        ]
