"""JSON files of grounded dialogues, told apart by their fields: ours, Wizard of Wikipedia's and Holl-E's."""

import functools
from pathlib import Path

import msgspec

from kgc_jax.data.dialogue import Dialogue
from kgc_jax.data.json_file import JsonRecord
from kgc_jax.data.readers import holle, wizard
from kgc_jax.data.readers.conversions import DEFAULT, choose_conversion
from kgc_jax.data.readers.records import collect


def read_dialogues(*paths: Path, conversion: str = DEFAULT) -> list[Dialogue]:
    references = functools.cache(holle.references_for)

    def convert(record: JsonRecord, position: int) -> Dialogue | None:
        fields = record.decode(dict[str, msgspec.Raw])
        if fields.keys() & {"chosen_topic", "chosen_topic_passage"}:
            chosen = choose_conversion(conversion, wizard.CONVERSIONS, "Wizard of Wikipedia")
            return record.decode(wizard.WizardDialogue).convert(position, chosen)
        if "example_id" in fields:
            raise ValueError("this is Holl-E's raw_data; take the file of the same name from its folder main_data.")
        if "chat" in fields:
            chosen = choose_conversion(conversion, holle.CONVERSIONS, "Holl-E")
            return record.decode(holle.Chat).convert(position, chosen, references(record.path))
        choose_conversion(conversion, [DEFAULT], str(record.path))
        return record.decode(Dialogue)

    return collect(paths, convert)
