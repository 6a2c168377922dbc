"""The official layout of Wizard of Wikipedia (Dinan et al., 2019)."""

from msgspec import Struct

from kgc_jax.data.dialogue import NO_KNOWLEDGE, Dialogue, Passage, Turn, sentences_of, tidy

CONVERSIONS = ("all_turns", "parlai")
SPLIT_FILES = {
    "valid": ("valid_random_split", "valid_topic_split"),
    "test_seen": ("test_random_split",),
    "test_unseen": ("test_topic_split",),
}


class Utterance(Struct):
    speaker: str
    text: str
    retrieved_passages: list[dict[str, list[str]]] = []
    checked_sentence: dict[str, str] = {}


class WizardDialogue(Struct):
    chosen_topic: str
    chosen_topic_passage: list[str]
    dialog: list[Utterance]

    def convert(self, position: int, conversion: str) -> Dialogue | None:
        """A turn for each of the wizard's utterances. ParlAI's default loses the last if the wizard opens."""
        spoken = [index for index, utterance in enumerate(self.dialog) if "wizard" in utterance.speaker.lower()]
        if conversion == "parlai" and spoken[:1] == [0]:
            spoken.pop()
        turns = [self._turn(index) for index in spoken]
        return Dialogue(id=str(position), topic=self.chosen_topic, turns=turns) if turns else None

    def _turn(self, index: int) -> Turn:
        # The utterance's own passages were retrieved with its text, so they would give the response away.
        earlier = self.dialog[max(index - 2, 0) : index][::-1]
        by_title = {self.chosen_topic: self.chosen_topic_passage}
        for utterance in earlier:
            for passage in utterance.retrieved_passages:
                for title, sentences in passage.items():
                    by_title.setdefault(title, sentences)
        pool = [Passage(title=title, sentences=sentences) for title, sentences in by_title.items()]
        checked = tidy(next(iter(self.dialog[index].checked_sentence.values()), NO_KNOWLEDGE))
        # Adding a gold sentence that the pool lacks would leak the label, so such a turn is unlabelled.
        offered = checked == NO_KNOWLEDGE or checked in sentences_of(pool)
        return Turn(
            query=earlier[0].text if earlier else "",
            response=self.dialog[index].text,
            gold=[checked] if offered else None,
            knowledge=pool,
        )
